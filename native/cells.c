/* From values to quantised codes. */

#include "native.h"

/* How many of the fourteen rising edges lie below a value. */
static int cell_of(double value, const double *edges) {
    int cell = 7 * (value > edges[6]);
    cell += 4 * (value > edges[cell + 3]);
    cell += 2 * (value > edges[cell + 1]);
    return cell + (value > edges[cell]);
}

/* Without edges, the values are a vocabulary's codes. Tells whether a cell had to widen. */
bool encode(Quantised quantised, Row column, const double *edges, const double *stored, Row start,
            Row stop) {
    uint8_t *codes = quantised.codes + column / 2 * quantised.width;
    double *lows = quantised.lows + column * CELLS, *highs = quantised.highs + column * CELLS;
    const int shift = column % 2 * 4;
    bool widened = false;
    for (Row row = start; row < stop; row++) {
        const double value = stored[row];
        int cell = value != value ? MISSING_CELL
                   : edges        ? cell_of(value, edges)
                                  : (int)value % MISSING_CELL;
        codes[row] = (uint8_t)((codes[row] & (0xF0 >> shift)) | cell << shift);
        if (value < lows[cell]) lows[cell] = value, widened = true;
        if (value > highs[cell]) highs[cell] = value, widened = true;
    }
    return widened;
}
