/* The commonest values of a query, read as cbr/retrieval/parser.py would read them. */

#include <math.h>

#include "binding.h"

/* A new reference to the value as its measure takes it, or to None for a gap. NULL, without an
 * error, if it takes more than a glance. */
static PyObject *glance(PyObject *value, PyObject *reader) {
    if (!value || value == Py_None) return Py_NewRef(Py_None);
    if (PyFloat_CheckExact(value) && isnan(PyFloat_AS_DOUBLE(value))) return Py_NewRef(Py_None);
    if (PyDict_CheckExact(reader) && PyUnicode_CheckExact(value))
        return Py_XNewRef(PyDict_GetItem(reader, value));
    if (reader != (PyObject *)&PyFloat_Type) return NULL;
    if (PyFloat_CheckExact(value)) return isinf(PyFloat_AS_DOUBLE(value)) ? NULL : Py_NewRef(value);
    int overflow = 1;
    long long whole = PyLong_CheckExact(value) ? PyLong_AsLongLongAndOverflow(value, &overflow) : 0;
    return overflow ? NULL : PyFloat_FromDouble((double)whole);
}

PyObject *read_query(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *query, *readers, *name, *reader;
    if (!PyArg_ParseTuple(args, "O!O!", &PyDict_Type, &query, &PyDict_Type, &readers)) return NULL;
    PyObject *asked = PyList_New(0), *given = PyDict_New();
    bool plain = asked && given;
    for (Py_ssize_t at = 0; plain && PyDict_Next(readers, &at, &name, &reader);) {
        PyObject *value = Py_XNewRef(PyDict_GetItem(query, name)), *read = glance(value, reader);
        plain = read && (read == Py_None ||
                         (PyList_Append(asked, read) == 0 && PyDict_SetItem(given, name, value) == 0));
        Py_XDECREF(read);
        Py_XDECREF(value);
    }
    PyObject *result = plain ? PyTuple_Pack(2, asked, given) : PyErr_Occurred() ? NULL : Py_NewRef(Py_None);
    Py_XDECREF(asked);
    Py_XDECREF(given);
    return result;
}
