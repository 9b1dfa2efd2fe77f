/* The module cbr._native. cbr/_native.pyi says what its calls take and give. */

#include "binding.h"

static PyObject *encode_rows(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *arrays, *all_edges, *array;
    Row start, stop, columns, edge_count, cells;
    const double *edges, *values;
    Quantised quantised;
    Holds holds;
    if (!PyArg_ParseTuple(args, "OOOnn", &arrays, &all_edges, &array, &start, &stop) ||
        !make_room(&holds, 5))
        return NULL;
    const Py_buffer *view = holds.views;
    bool widened = false;
    bool ready =
        (values = hold(&holds, array, sizeof(double), &cells)) &&
        (edges = hold(&holds, all_edges, sizeof(double), &edge_count)) &&
        hold_quantised(&holds, arrays, &quantised, &columns) &&
        need(view->ndim == 2 && view->shape[0] >= columns && start >= 0 && stop <= view->shape[1] &&
                 stop <= quantised.width && edge_count == columns * (MISSING_CELL - 1),
             "the rows do not fit the quantised codes");
    for (Row at = 0; ready && at < columns; at++, edges += MISSING_CELL - 1)
        widened |= encode(quantised, at, isnan(*edges) ? NULL : edges, values + at * view->shape[1],
                          start, stop);
    let_go(&holds);
    return ready ? PyBool_FromLong(widened) : NULL;
}

static PyObject *scan_all(Quantised quantised, const Row *columns, const double *lower_bounds,
                          Row count, Row size) {
    Group *groups = PyMem_New(Group, count / 2 + 1);
    if (!groups) return PyErr_NoMemory();
    const Scan scan = {groups, make_groups(quantised, columns, lower_bounds, count, groups), NULL,
                       size};
    PyObject *losses =
        PyByteArray_FromStringAndSize(NULL, blocks_of(size) * BLOCK * sizeof(uint16_t));
    for (Row first = 0; losses && first < size; first += BLOCK)
        scanner->block(&scan, first, (uint16_t *)PyByteArray_AS_STRING(losses) + first);
    PyMem_Free(groups);
    return losses;
}

static PyObject *losses(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *arrays, *chosen, *tables;
    Row size, coded_columns, count, cells;
    const Row *columns;
    const double *lower_bounds;
    Quantised quantised;
    Holds holds;
    if (!PyArg_ParseTuple(args, "OnOO", &arrays, &size, &chosen, &tables) || !make_room(&holds, 5))
        return NULL;
    bool ready =
        hold_quantised(&holds, arrays, &quantised, &coded_columns) &&
        (columns = hold(&holds, chosen, sizeof(Row), &count)) &&
        (lower_bounds = hold(&holds, tables, sizeof(double), &cells)) &&
        need(cells == count * CELLS && 0 <= size && size <= quantised.width, "a wrong size");
    for (Row at = 0; ready && at < count; at++)
        ready = need(columns[at] > (at ? columns[at - 1] : -1) && columns[at] < coded_columns,
                     "a column is out of order");
    PyObject *result = ready ? scan_all(quantised, columns, lower_bounds, count, size) : NULL;
    let_go(&holds);
    return result;
}

static PyObject *use_scanner(PyObject *Py_UNUSED(module), PyObject *name) {
    for (const Scanner *const *each = scanners(); *each; each++)
        if (name == Py_None ||
            (PyUnicode_Check(name) && !PyUnicode_CompareWithASCIIString(name, (*each)->name))) {
            scanner = *each;
            Py_RETURN_TRUE;
        }
    Py_RETURN_FALSE;
}

static PyMethodDef functions[] = {
    {"encode", encode_rows, METH_VARARGS, NULL},    {"losses", losses, METH_VARARGS, NULL},
    {"read_query", read_query, METH_VARARGS, NULL}, {"is_plain", is_plain, METH_VARARGS, NULL},
    {"chances", chances, METH_VARARGS, NULL},       {"describe", describe, METH_VARARGS, NULL},
    {"use_scanner", use_scanner, METH_O, NULL},     {NULL},
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "cbr._native", NULL, -1, functions};

PyMODINIT_FUNC PyInit__native(void) {
    PyObject *module = learn_words() ? PyModule_Create(&definition) : NULL;
    if (module && PyModule_AddType(module, &SearchType) < 0) Py_CLEAR(module);
    scanner = scanners()[0];
    return module;
}
