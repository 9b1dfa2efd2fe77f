/* NumPy's arrays as pointers, with their sizes checked. */

#include "binding.h"

bool need(bool condition, const char *message) {
    if (!condition && !PyErr_Occurred()) PyErr_SetString(PyExc_ValueError, message);
    return condition;
}

bool make_room(Holds *holds, Row room) {
    *holds = (Holds){PyMem_New(Py_buffer, room), 0, room};
    return holds->views || PyErr_NoMemory();
}

/* The entries of an array that lies in one piece, and how many they are. */
void *hold(Holds *holds, PyObject *array, Row item_size, Row *count) {
    Py_buffer *view = holds->views + holds->count;
    if (!need(holds->count < holds->room, "too many arrays") ||
        PyObject_GetBuffer(array, view, PyBUF_C_CONTIGUOUS) < 0)
        return NULL;
    holds->count++;
    *count = view->len / item_size;
    return need(view->itemsize == item_size, "an array has the wrong type") ? view->buf : NULL;
}

/* `arrays` has the quantised codes, lows and highs. */
bool hold_quantised(Holds *holds, PyObject *arrays, Quantised *quantised, Row *columns) {
    PyObject *codes, *lows, *highs;
    Row bytes, low_count, high_count;
    if (!PyArg_ParseTuple(arrays, "OOO", &codes, &lows, &highs) ||
        !(quantised->codes = hold(holds, codes, 1, &bytes)) ||
        !(quantised->lows = hold(holds, lows, sizeof(double), &low_count)) ||
        !(quantised->highs = hold(holds, highs, sizeof(double), &high_count)))
        return false;
    *columns = low_count / CELLS;
    quantised->width = *columns ? bytes / ((*columns + 1) / 2) : 0;
    return need(low_count == high_count && quantised->width % BLOCK == 0,
                "the quantised codes are misshapen");
}

void let_go(Holds *holds) {
    while (holds->count) PyBuffer_Release(holds->views + --holds->count);
    PyMem_Free(holds->views);
    *holds = (Holds){0};
}
