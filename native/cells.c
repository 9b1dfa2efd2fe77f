/* From values to the cells of a sketch. */

#include "native.h"

static int cell_of(double value, const double *edges) {
    if (value != value) return MISSING_CELL;
    if (!edges) return (int)((int64_t)value % MISSING_CELL);
    int cell = 0;
    for (int at = 0; at < MISSING_CELL - 1; at++) cell += value > edges[at];
    return cell;
}

/* Without edges, the values are a vocabulary's codes. Tells whether a cell had to widen. */
bool encode(Sketch sketch, Row column, const double *edges, const double *stored, Row start,
            Row stop) {
    uint8_t *codes = sketch.codes + column / 2 * sketch.width;
    double *lows = sketch.lows + column * CELLS, *highs = sketch.highs + column * CELLS;
    int shift = column % 2 * 4;
    bool widened = false;
    for (Row row = start; row < stop; row++) {
        double value = stored[row];
        int cell = cell_of(value, edges);
        codes[row] = (uint8_t)((codes[row] & (0xF0 >> shift)) | cell << shift);
        if (value < lows[cell]) lows[cell] = value, widened = true;
        if (value > highs[cell]) highs[cell] = value, widened = true;
    }
    return widened;
}
