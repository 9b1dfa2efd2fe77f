/* Each option's chance to be the best. See `_chances` in cbr/reuse/calibration.py for the model. */

#include <math.h>

#include "binding.h"

enum { MOST = 64 };

typedef struct {
    double precision, offset, copies;
} Option;

/* Add each option's chance under one spread of the true rewards. Gives the log of its evidence. */
static double weigh(const Option *options, Row count, double spread, double mean_variance,
                    const double *nodes, Row node_count, double *best) {
    double kept[MOST], means[MOST], deviations[MOST];
    double certainty = 1 / mean_variance, pulled = 0, evidence = 0;
    for (Row at = 0; at < count; at++) {
        const Option each = options[at];
        kept[at] = 1 / (1 + spread * spread * each.precision);
        const double pull = each.copies * each.precision * kept[at];
        certainty += pull, pulled += pull * each.offset;
        evidence += log(kept[at]) * each.copies - pull * each.offset * each.offset;
    }
    for (Row at = 0; at < count; at++) {
        means[at] = options[at].offset + kept[at] * (pulled / certainty - options[at].offset);
        deviations[at] = spread * sqrt(kept[at]);
    }
    for (Row own = 0; own < count; own++)
        for (const double *node = nodes; node < nodes + node_count; node++) {
            double against = 1, draw = means[own] + deviations[own] * *node;
            for (Row other = 0; other < count; other++) {
                const double rivals = options[other].copies - (other == own);
                if (!rivals) continue;
                const double lead = (draw - means[other]) * (-1.702 / deviations[other]);
                const double odds = 1 + exp(lead < 50 ? lead : 50);
                against *= rivals == 1 ? odds : pow(odds, rivals);
            }
            best[own] += 1 / against;
        }
    return evidence - log(certainty) + pulled * pulled / certainty;
}

static bool read_options(PyObject *listed, double variance, Option *options) {
    for (Row at = 0; at < PyList_GET_SIZE(listed); at++) {
        double wins, count, copies;
        if (!PyArg_Parse(PyList_GET_ITEM(listed, at), "(ddd)", &wins, &count, &copies))
            return false;
        options[at] = (Option){count / variance, wins / fmax(count, 1e-300) - 0.5, copies};
    }
    return true;
}

PyObject *chances(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *listed, *all_spreads, *all_nodes, *result = NULL;
    double variance, mean_variance, best[MOST][MOST], evidence[MOST], most = -INFINITY;
    const double *spreads, *nodes;
    Row spread_count, node_count;
    Option options[MOST];
    Holds holds;
    if (!PyArg_ParseTuple(args, "O!ddOO", &PyList_Type, &listed, &variance, &mean_variance,
                          &all_spreads, &all_nodes) ||
        !make_room(&holds, 2))
        return NULL;
    const Row count = PyList_GET_SIZE(listed);
    if ((spreads = hold(&holds, all_spreads, sizeof(double), &spread_count)) &&
        (nodes = hold(&holds, all_nodes, sizeof(double), &node_count)) &&
        need(count <= MOST && spread_count <= MOST, "too many options") &&
        read_options(listed, variance, options) && (result = PyList_New(count))) {
        for (Row at = 0; at < spread_count; at++) {
            memset(best[at], 0, count * sizeof(double));
            evidence[at] =
                weigh(options, count, spreads[at], mean_variance, nodes, node_count, best[at]);
            most = fmax(most, evidence[at]);
        }
        for (Row own = 0; result && own < count; own++) {
            double chance = 0;
            for (Row at = 0; at < spread_count; at++)
                chance += exp((evidence[at] - most) / 2) * best[at][own];
            PyObject *item = PyFloat_FromDouble(chance);
            PyList_SET_ITEM(result, own, item);
            if (!item) Py_CLEAR(result);
        }
    }
    let_go(&holds);
    return result;
}
