/* The type Search: one table's arrays, made ready for queries of one feature set. */

#include "binding.h"

/* Below this many values, the search is over before another thread could start. */
enum { SHARED_FROM = 4000000 };
/* Up to so many cases come in order even with their ties, and with their local similarities. */
enum { FEW = 256 };

typedef struct {
    PyObject_HEAD
    Holds holds;
    PyObject *settings; /* Keeps alive the vocabularies, and the lists below. */
    PyObject *ids, *partitions;
    PyObject **vocabularies;
    Feature *features;
    Row count, capacity;
    Quantised quantised; /* Its codes are NULL if the table has none. */
} Search;

static void release(Search *self) {
    let_go(&self->holds);
    Py_XDECREF(self->settings);
    PyMem_Free(self->features), PyMem_Free(self->vocabularies);
    Py_TYPE(self)->tp_free(self);
}

static bool read_feature(Search *self, Row at, PyObject *given, const double *values, Row columns) {
    Feature *feature = self->features + at;
    PyObject *detail, *knots, *places;
    int kind;
    Row count;
    if (!PyArg_ParseTuple(given, "indddO", &kind, &feature->column, &feature->weight,
                          &feature->share, &feature->missing, &detail) ||
        !need(feature->column > (at ? feature[-1].column : -1) && feature->column < columns,
              "a column is out of order"))
        return false;
    feature->stored = values + feature->column * self->capacity;
    switch (feature->kind = kind) {
    case RAMP: return PyArg_Parse(detail, "d", &feature->reach);
    case EQUAL: return PyArg_Parse(detail, "O!", &PyDict_Type, self->vocabularies + at);
    case LINE:
        return PyArg_ParseTuple(detail, "OOd", &knots, &places, &feature->smooth) &&
               (feature->knots = hold(&self->holds, knots, sizeof(double), &feature->count)) &&
               (feature->places = hold(&self->holds, places, sizeof(double), &count)) &&
               need(count == feature->count && count > 1, "a line is misshapen");
    default: return need(kind == LISTED, "a feature is of no known kind");
    }
}

static bool prepare(Search *self, PyObject *args) {
    PyObject *features, *array, *quantised;
    const double *values;
    Row cells, columns, coded_columns;
    if (!PyArg_ParseTuple(args, "O!OOO!O!", &PyTuple_Type, &features, &array, &quantised,
                          &PyList_Type, &self->ids, &PyList_Type, &self->partitions))
        return false;
    self->settings = Py_NewRef(args);
    self->count = PyTuple_GET_SIZE(features);
    self->features = PyMem_Calloc(self->count, sizeof(Feature));
    self->vocabularies = PyMem_Calloc(self->count, sizeof(PyObject *));
    if (!self->features || !self->vocabularies) return PyErr_NoMemory();
    if (!make_room(&self->holds, 4 + 2 * self->count) ||
        !(values = hold(&self->holds, array, sizeof(double), &cells)) ||
        !need(self->holds.views->ndim == 2 && self->count, "there is nothing to search"))
        return false;
    coded_columns = columns = self->holds.views->shape[0];
    self->capacity = self->holds.views->shape[1];
    if (quantised != Py_None &&
        !(hold_quantised(&self->holds, quantised, &self->quantised, &coded_columns) &&
          need(self->quantised.width >= self->capacity && coded_columns <= columns,
               "the quantised codes are too few")))
        return false;
    for (Row at = 0; at < self->count; at++)
        if (!read_feature(self, at, PyTuple_GET_ITEM(features, at), values, coded_columns))
            return false;
    return true;
}

static PyObject *create(PyTypeObject *type, PyObject *args, PyObject *Py_UNUSED(keywords)) {
    Search *self = (Search *)type->tp_alloc(type, 0);
    if (self && !prepare(self, args)) Py_CLEAR(self);
    return (PyObject *)self;
}

/* Give a feature its queried value: a number, a label, or the similarity of each code. */
static bool ask(Feature *feature, PyObject *value, PyObject *vocabulary, Holds *holds) {
    if (feature->kind == LISTED)
        return (feature->listed = hold(holds, value, sizeof(double), &feature->count));
    if (feature->kind == EQUAL) {
        PyObject *code = PyDict_GetItemWithError(vocabulary, value);
        feature->centre = code ? PyLong_AsDouble(code) : -1;
    } else {
        feature->centre = PyFloat_AsDouble(value);
        if (feature->kind == LINE) feature->centre = place_of(feature, feature->centre);
    }
    return !PyErr_Occurred();
}

static PyObject *entries(Row count, size_t size) {
    return PyByteArray_FromStringAndSize(NULL, count * size);
}

static PyObject *answer(Query query, const Hit *hits, Row count, Row left_out, bool ordered) {
    PyObject *rows = entries(count, sizeof(Row)), *scores = entries(count, sizeof(double));
    PyObject *local = ordered ? entries(count * query.count, sizeof(double)) : Py_NewRef(Py_None);
    if (rows && scores && local) {
        Row *found = (Row *)PyByteArray_AS_STRING(rows);
        for (Row at = 0; at < count; at++) {
            found[at] = hits[at].row;
            ((double *)PyByteArray_AS_STRING(scores))[at] = hits[at].score;
        }
        double *alike = ordered ? (double *)PyByteArray_AS_STRING(local) : NULL;
        for (Row at = 0; alike && at < query.count; at++)
            similarities(query.features + at, found, count, alike + at * count);
    }
    return Py_BuildValue("NNNn", rows, scores, local, left_out);
}

/* One query on its way through the search. */
typedef struct {
    Holds holds;
    Feature *features;
    Hit *hits;
    Row found;
} Job;

static void end_job(Job *job) {
    PyMem_Free(job->features), free(job->hits);
    let_go(&job->holds);
}

/* Touches no Python object, so it may run without the GIL. */
static void run(const Search *self, Job *job, const uint8_t *mask, Row size, Row k) {
    const Quantised *quantised = self->quantised.codes ? &self->quantised : NULL;
    job->hits = search((Query){job->features, self->count}, quantised, mask, size, k, &job->found);
}

static PyObject *report(const Search *self, const Job *job, Row size, Row k, bool ties) {
    const Row found = job->found, kept = ties || found < k ? found : k;
    const bool ordered = !ties || found <= FEW;
    if (!job->hits) return PyErr_NoMemory();
    if (!need(size == PyList_GET_SIZE(self->ids) && size == PyList_GET_SIZE(self->partitions),
              "the table changed during a search") ||
        !put_in_order(job->hits, found, ordered ? kept : 0, self->ids, self->partitions))
        return NULL;
    return answer((Query){job->features, self->count}, job->hits, kept, found - kept, ordered);
}

/* The features with a query's values. The caller frees them, and lets go of `holds`. */
static Feature *ask_all(Search *self, PyObject *asked, Holds *holds) {
    if (!need(PyList_Check(asked) && PyList_GET_SIZE(asked) == self->count,
              "the query does not fit") ||
        !make_room(holds, self->count + 1))
        return NULL;
    Feature *features = PyMem_New(Feature, self->count);
    if (!features) return (void *)PyErr_NoMemory();
    for (Row at = 0; at < self->count; at++) {
        PyObject *vocabulary = self->vocabularies[at];
        features[at] = self->features[at];
        if (self->quantised.codes && vocabulary && PyDict_GET_SIZE(vocabulary) <= MISSING_CELL)
            features[at].cells =
                self->quantised.codes + features[at].column / 2 * self->quantised.width;
        if (!ask(features + at, PyList_GET_ITEM(asked, at), vocabulary, holds)) {
            PyMem_Free(features);
            return NULL;
        }
    }
    return features;
}

static PyObject *top(Search *self, PyObject *args) {
    PyObject *asked, *within, *result = NULL;
    Row k, masked, size = PyList_GET_SIZE(self->ids);
    int ties;
    if (!PyArg_ParseTuple(args, "OnOp", &asked, &k, &within, &ties) ||
        !need(k > 0 && size <= self->capacity, "the table has outgrown the search"))
        return NULL;
    Job job = {0};
    const uint8_t *mask = NULL;
    if ((job.features = ask_all(self, asked, &job.holds)) &&
        (within == Py_None || ((mask = hold(&job.holds, within, 1, &masked)) &&
                               need(masked == size, "the mask does not fit")))) {
        PyThreadState *thread = size * self->count >= SHARED_FROM ? PyEval_SaveThread() : NULL;
        run(self, &job, mask, size, k);
        if (thread) PyEval_RestoreThread(thread);
        result = report(self, &job, size, k, ties);
    }
    end_job(&job);
    return result;
}

static PyObject *tops(Search *self, PyObject *args) {
    PyObject *batch;
    Row k, size = PyList_GET_SIZE(self->ids);
    int ties;
    if (!PyArg_ParseTuple(args, "O!np", &PyTuple_Type, &batch, &k, &ties) ||
        !need(k > 0 && size <= self->capacity, "the table has outgrown the search"))
        return NULL;
    const Row count = PyTuple_GET_SIZE(batch);
    Job *jobs = PyMem_Calloc(count, sizeof *jobs);
    PyObject *results = jobs ? PyList_New(count) : PyErr_NoMemory();
    for (Row at = 0; results && at < count; at++)
        if (!(jobs[at].features = ask_all(self, PyTuple_GET_ITEM(batch, at), &jobs[at].holds)))
            Py_CLEAR(results);
    PyThreadState *thread = PyEval_SaveThread();
    for (Job *each = jobs; results && each < jobs + count; each++) {
        run(self, each, NULL, size, k);
        if (each->found > k + FEW) free(each->hits), each->hits = NULL; /* Too many to keep. */
    }
    PyEval_RestoreThread(thread);
    for (Row at = 0; results && at < count; at++) {
        PyList_SET_ITEM(results, at,
                        jobs[at].hits ? report(self, jobs + at, size, k, ties)
                                      : Py_NewRef(Py_None));
        if (!PyList_GET_ITEM(results, at)) Py_CLEAR(results);
    }
    for (Row at = 0; jobs && at < count; at++) end_job(jobs + at);
    PyMem_Free(jobs);
    return results;
}

static PyObject *score_all(Search *self, PyObject *asked) {
    Holds holds = {0};
    Feature *features = ask_all(self, asked, &holds);
    PyObject *scores = features ? entries(self->capacity, sizeof(double)) : NULL;
    for (Row first = 0, rows[BLOCK]; scores && first < self->capacity; first += BLOCK) {
        for (Row at = 0; at < BLOCK; at++) rows[at] = first + at;
        score((Query){features, self->count}, rows, Py_MIN(BLOCK, self->capacity - first),
              (double *)PyByteArray_AS_STRING(scores) + first);
    }
    PyMem_Free(features);
    let_go(&holds);
    return scores;
}

static PyMethodDef methods[] = {
    {"top", (PyCFunction)top, METH_VARARGS, NULL},
    {"tops", (PyCFunction)tops, METH_VARARGS, NULL},
    {"scores", (PyCFunction)score_all, METH_O, NULL},
    {NULL},
};

PyTypeObject SearchType = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "cbr._native.Search",
    .tp_basicsize = sizeof(Search),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_new = create,
    .tp_dealloc = (destructor)release,
    .tp_methods = methods,
};
