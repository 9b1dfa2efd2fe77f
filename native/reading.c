/* The commonest values, as cbr/query/parser.py and cbr/schema/record_check.py would read them. */

#include <math.h>

#include "binding.h"

/* A new reference to the value as its measure takes it, or to None for a missing value. NULL,
 * without an error, if the value is not plain and Python must read it. */
static PyObject *read_plain(PyObject *value, PyObject *reader) {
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
        PyObject *value = Py_XNewRef(PyDict_GetItem(query, name)),
                 *read = read_plain(value, reader);
        plain = read && (read == Py_None || (PyList_Append(asked, read) == 0 &&
                                             PyDict_SetItem(given, name, value) == 0));
        Py_XDECREF(read);
        Py_XDECREF(value);
    }
    PyObject *result = plain              ? PyTuple_Pack(2, asked, given)
                       : PyErr_Occurred() ? NULL
                                          : Py_NewRef(Py_None);
    Py_XDECREF(asked);
    Py_XDECREF(given);
    return result;
}

enum { NUMBERS = 1, WORDS = 2, SHORT = 99 };

static bool is_word(PyObject *value) {
    return PyUnicode_CheckExact(value) && PyUnicode_IS_ASCII(value) &&
           PyUnicode_GET_LENGTH(value) < SHORT;
}

/* Which of the kinds a value is, or 0 for neither. */
static long kind_of(PyObject *value) {
    int overflow = 0;
    if (PyFloat_CheckExact(value)) return isfinite(PyFloat_AS_DOUBLE(value)) ? NUMBERS : 0;
    if (!PyLong_CheckExact(value)) return is_word(value) || PyBool_Check(value) ? WORDS : 0;
    PyLong_AsLongLongAndOverflow(value, &overflow);
    return overflow ? 0 : NUMBERS;
}

PyObject *is_plain(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *record, *kinds, *name, *value;
    if (!PyArg_ParseTuple(args, "OO!", &record, &PyDict_Type, &kinds)) return NULL;
    if (!PyDict_CheckExact(record)) Py_RETURN_FALSE;
    for (Py_ssize_t at = 0; PyDict_Next(record, &at, &name, &value);) {
        if (!is_word(name)) Py_RETURN_FALSE;
        PyObject *taken = PyDict_GetItem(kinds, name);
        long sure = taken && PyLong_Check(taken) ? PyLong_AsLong(taken) : NUMBERS | WORDS;
        if (value == Py_None ? !sure : !(kind_of(value) & sure)) Py_RETURN_FALSE;
    }
    Py_RETURN_TRUE;
}
