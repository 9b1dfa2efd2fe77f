/* Local similarities and their weighted mean, step for step as cbr/similarity works them out. */

#include <math.h>

#include "native.h"

/* As numpy.interp. */
double place_of(const Feature *feature, double number) {
    const double *knots = feature->knots, *places = feature->places;
    Row low = 0, high = feature->count - 1;
    if (number <= knots[low]) return places[low];
    if (number >= knots[high]) return places[high];
    for (Row span = high; span > 1; span -= span / 2)
        low += knots[low + span / 2] <= number ? span / 2 : 0;
    double slope = (places[low + 1] - places[low]) / (knots[low + 1] - knots[low]);
    return number == knots[low] ? places[low] : slope * (number - knots[low]) + places[low];
}

/* on_ramp and on_line both give NaN for NaN. */
static inline double on_ramp(double apart, double reach) {
    double alike = 1 - apart / reach;
    return alike < 0 ? 0 : alike;
}

static inline double on_line(double apart, double smooth) {
    apart = apart > 1 ? 1 : apart;
    return 1 - apart * (1 - smooth * (1 - apart));
}

static void gather(const Feature *feature, const Row *rows, Row count, double *restrict found) {
    static const double IN_CELL[CELLS] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, NAN};
    if (feature->cells) { /* The scan has left these in the cache. */
        const int shift = feature->column % 2 * 4;
        for (Row at = 0; at < count; at++)
            found[at] = IN_CELL[feature->cells[rows[at]] >> shift & 15];
    } else {
        for (Row at = 0; at < count; at++) found[at] = feature->stored[rows[at]];
    }
}

/* NaN where a case lacks the feature. */
void similarities(const Feature *feature, const Row *rows, Row count, double *restrict found) {
    const double centre = feature->centre, reach = feature->reach;
    gather(feature, rows, count, found);
    switch (feature->kind) {
    case RAMP:
        for (Row at = 0; at < count; at++) found[at] = on_ramp(fabs(found[at] - centre), reach);
        break;
    case EQUAL:
        for (Row at = 0; at < count; at++) found[at] = on_ramp(fabs(found[at] - centre), 1);
        break;
    case LINE:
        for (Row at = 0; at < count; at++)
            if (!isnan(found[at]))
                found[at] = on_line(fabs(place_of(feature, found[at]) - centre), feature->smooth);
        break;
    case LISTED:
        for (Row at = 0; at < count; at++)
            found[at] = found[at] < feature->count ? feature->listed[(Row)found[at]] : NAN;
    }
}

/* The scores of at most BLOCK rows. */
void score(Query query, const Row *rows, Row count, double *scores) {
    double local[BLOCK], gained[BLOCK] = {0}, lost[BLOCK] = {0};
    for (const Feature *each = query.features; each < query.features + query.count; each++) {
        const double weight = each->weight;
        const double missing_weight = isnan(each->missing) ? 0 : weight;
        const double stand_in = isnan(each->missing) ? 0 : each->missing;
        similarities(each, rows, count, local);
        for (Row at = 0; at < count; at++) {
            double counted = local[at] == local[at] ? weight : missing_weight;
            double weighted = (local[at] == local[at] ? local[at] : stand_in) * counted;
            gained[at] += weighted;
            lost[at] += counted - weighted;
        }
    }
    for (Row at = 0; at < count; at++) {
        double possible = gained[at] + lost[at];
        scores[at] = gained[at] / (possible ? possible : 1);
    }
}

static double distance(double centre, double low, double high) {
    double below = low - centre, above = centre - high, apart = below > above ? below : above;
    return apart > 0 ? apart : 0;
}

/* For each cell, the least that a case in it loses of the whole score. */
void cell_losses(const Feature *feature, Quantised quantised, double *losses) {
    const double *lows = quantised.lows + feature->column * CELLS, centre = feature->centre;
    const double *highs = quantised.highs + feature->column * CELLS;
    double best[CELLS] = {0};
    switch (feature->kind) {
    case RAMP:
        for (int cell = 0; cell < CELLS; cell++)
            best[cell] = on_ramp(distance(centre, lows[cell], highs[cell]), feature->reach);
        break;
    case EQUAL:
        if (centre >= 0) best[(Row)centre % MISSING_CELL] = 1;
        break;
    case LINE:
        for (int cell = 0; cell < MISSING_CELL; cell++) {
            double low = place_of(feature, lows[cell]), high = place_of(feature, highs[cell]);
            best[cell] = on_line(distance(centre, low, high), feature->smooth);
        }
        break;
    case LISTED:
        for (Row code = 0; code < feature->count; code++) {
            double alike = isnan(feature->listed[code]) ? 1 : feature->listed[code];
            if (alike > best[code % MISSING_CELL]) best[code % MISSING_CELL] = alike;
        }
    }
    /* An ignored missing value loses nothing here, and the true divisor is only smaller. */
    best[MISSING_CELL] = isnan(feature->missing) ? 1 : feature->missing;
    for (int cell = 0; cell < CELLS; cell++) losses[cell] = (1 - best[cell]) * feature->share;
}
