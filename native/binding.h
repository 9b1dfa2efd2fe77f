/* What the files that face Python share. */

#ifndef CBR_BINDING_H
#define CBR_BINDING_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "native.h"

/* Arrays that are kept in place, to be let go together. */
typedef struct {
    Py_buffer *views;
    Row count, room;
} Holds;

/* arrays.c. Each sets Python's error if it fails. */
bool make_room(Holds *holds, Row room);
void *hold(Holds *holds, PyObject *array, Row item_size, Row *count);
bool hold_quantised(Holds *holds, PyObject *arrays, Quantised *quantised, Row *columns);
void let_go(Holds *holds);
bool need(bool condition, const char *message);

/* order.c */
bool put_in_order(Hit *hits, Row count, Row first, PyObject *ids, PyObject *partitions);

/* reading.c */
PyObject *read_query(PyObject *module, PyObject *args);
PyObject *is_plain(PyObject *module, PyObject *args);

/* describing.c */
bool learn_words(void);
PyObject *describe(PyObject *module, PyObject *args);

/* chances.c */
PyObject *chances(PyObject *module, PyObject *args);

/* prepared.c */
extern PyTypeObject SearchType;

#endif
