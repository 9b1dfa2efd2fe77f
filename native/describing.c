/* A match's breakdown and reasons as plain values, as cbr/retrieval/explain gives them. */

#include <math.h>
#include <stdlib.h>

#include "binding.h"

/* In the order of their names, which settles a tie. */
enum { CLOSE, EXACT, RELATED, CODES, NO_CODE = CODES };
enum { SIMILARITY = CODES, WEIGHT, VALUE, CODE, CONTEXT, FIELDS, WORDS };
static PyObject *words[WORDS];

bool learn_words(void) {
    const char *names[WORDS] = {"close_value", "exact_match", "related_category",
                                "similarity",  "weight",      "value",
                                "code",        "context",     "fields"};
    for (int at = 0; at < WORDS; at++)
        if (!(words[at] = PyUnicode_InternFromString(names[at]))) return false;
    return true;
}

typedef struct {
    PyObject *name;
    double value;
    int code;
} Part;

/* Takes over the reference to the value, which may be NULL after a failure. */
static bool set(PyObject *dict, int word, PyObject *value) {
    bool done = dict && value && PyDict_SetItem(dict, words[word], value) == 0;
    Py_XDECREF(value);
    return done;
}

static bool append(PyObject *list, PyObject *item, bool whole) {
    bool done = whole && PyList_Append(list, item) == 0;
    Py_XDECREF(item);
    return done;
}

static bool add_row(PyObject *rows, PyObject *blank, double counted, double weight) {
    PyObject *row = PyDict_Copy(blank);
    return append(rows, row,
                  set(row, SIMILARITY, PyFloat_FromDouble(counted)) &&
                      set(row, WEIGHT, PyFloat_FromDouble(weight)) &&
                      set(row, VALUE, PyFloat_FromDouble(counted * weight)));
}

static PyObject *context_of(int code, const Part *parts, Row count) {
    PyObject *fields = PyList_New(0), *context = PyDict_New();
    for (Row at = 0; fields && at < count; at++)
        if (parts[at].code == code && PyList_Append(fields, parts[at].name) < 0) Py_CLEAR(fields);
    if (!set(context, FIELDS, fields)) Py_CLEAR(context);
    return context;
}

/* `parts` are those that add to the score, the largest first. */
static bool add_reasons(PyObject *reasons, const Part *parts, Row count, double least) {
    double total = 0, sums[CODES + 1] = {0};
    for (Row at = 0; at < count; at++)
        total += parts[at].value, sums[parts[at].code] += parts[at].value;
    while (count) {
        int best = 0;
        for (int code = 1; code < CODES; code++)
            if (rounded(sums[code] / total) > rounded(sums[best] / total)) best = code;
        if (rounded(sums[best] / total) < rounded(least)) break;
        PyObject *reason = PyDict_New();
        if (!append(reasons, reason,
                    set(reason, CODE, Py_NewRef(words[best])) &&
                        set(reason, WEIGHT, PyFloat_FromDouble(sums[best] / total)) &&
                        set(reason, CONTEXT, context_of(best, parts, count))))
            return false;
        sums[best] = 0;
    }
    return true;
}

/* Equal values keep their order. */
static void insert(Part *parts, Row count, Part part) {
    for (; count && parts[count - 1].value < part.value; count--) parts[count] = parts[count - 1];
    parts[count] = part;
}

/* `features` holds a RowTemplate of cbr/query/query.py for each feature. */
PyObject *describe(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *features, *array;
    Row column, cells, listed = 0;
    double least;
    Holds holds;
    if (!PyArg_ParseTuple(args, "O!Ond", &PyTuple_Type, &features, &array, &column, &least) ||
        !make_room(&holds, 1))
        return NULL;
    const Row count = PyTuple_GET_SIZE(features);
    const double *figures = hold(&holds, array, sizeof(double), &cells);
    const Row width = figures && count ? cells / 3 / count : 0;
    Part *parts = PyMem_New(Part, count);
    PyObject *rows = PyList_New(0), *reasons = PyList_New(0);
    bool done = rows && reasons && (parts || PyErr_NoMemory()) &&
                need(0 <= column && column < width && least > 0, "there is no such match");
    for (Row at = 0; done && at < count; at++) {
        const double *own = figures + at * width + column;
        const double local = own[0], counted = own[cells / 3], weight = own[2 * (cells / 3)];
        PyObject *feature = PyTuple_GET_ITEM(features, at);
        if (!(done = need(PyTuple_Check(feature) && PyTuple_GET_SIZE(feature) == 4,
                          "a wrong feature")))
            break;
        if (isnan(local) && PyTuple_GET_ITEM(feature, 3) == Py_True) continue;
        const int near = PyTuple_GET_ITEM(feature, 2) == Py_True ? RELATED : CLOSE;
        const int code = local >= 1 ? EXACT : local >= 0.5 - 1e-12 ? near : NO_CODE;
        if (counted * weight > 0)
            insert(parts, listed++, (Part){PyTuple_GET_ITEM(feature, 0), counted * weight, code});
        done = add_row(rows, PyTuple_GET_ITEM(feature, 1), counted, weight);
    }
    PyObject *result =
        done && add_reasons(reasons, parts, listed, least) ? PyTuple_Pack(2, rows, reasons) : NULL;
    Py_XDECREF(rows);
    Py_XDECREF(reasons);
    PyMem_Free(parts);
    let_go(&holds);
    return result;
}
