/* The order of cases: by score to 12 decimals, then id, then identity values. */

#include "binding.h"

typedef struct {
    PyObject *ids, *partitions;
} Keys;

static bool behind(Hit a, Hit b, Keys keys) {
    if (a.score != b.score && rounded(a.score) != rounded(b.score)) return a.score < b.score;
    int sign =
        PyUnicode_Compare(PyList_GET_ITEM(keys.ids, a.row), PyList_GET_ITEM(keys.ids, b.row));
    if (sign) return sign > 0;
    return PyObject_RichCompareBool(PyList_GET_ITEM(keys.partitions, a.row),
                                    PyList_GET_ITEM(keys.partitions, b.row), Py_GT) > 0;
}

static void swap(Hit *a, Hit *b) {
    Hit was = *a;
    *a = *b, *b = was;
}

/* Mend a heap that has the last in order on top. */
static void sink(Hit *heap, Row count, Row at, Keys keys) {
    for (Row child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && behind(heap[child + 1], heap[child], keys);
        if (!behind(heap[child], heap[at], keys)) return;
        swap(heap + at, heap + child);
    }
}

/* Bring the `first` best to the front, in order. */
bool put_in_order(Hit *hits, Row count, Row first, PyObject *ids, PyObject *partitions) {
    const Keys keys = {ids, partitions};
    for (Row at = first / 2; at--;) sink(hits, first, at, keys);
    for (Row at = first; first && at < count; at++)
        if (behind(hits[0], hits[at], keys)) swap(hits, hits + at), sink(hits, first, 0, keys);
    while (first > 1) swap(hits, hits + --first), sink(hits, first, 0, keys);
    return !PyErr_Occurred();
}
