/* The scan of the quantised codes: for each case, the sum of what its cells cost. It knows no
 * measure. cbr/retrieval/scoring/scan.py makes its tables, and says what they mean. */

#ifndef CBR_SIMD_H
#define CBR_SIMD_H

#include <stddef.h>
#include <stdint.h>

enum { CELLS = 16, BLOCK = 64, EXCLUDED = UINT16_MAX };

typedef struct {
    const uint8_t *codes;    /* Rows of whole blocks. A byte holds the cells of two columns. */
    const ptrdiff_t *groups; /* For each group: where its two rows start, and its factor. */
    const uint8_t *costs;    /* For each group, CELLS costs for each of its four columns. */
    ptrdiff_t count;         /* Of the groups. */
    ptrdiff_t size;          /* Of the cases. */
} Scan;

/* Write each case's loss, filled up to a whole block with EXCLUDED, and each block's least loss. */
void scan_cases(Scan scan, uint16_t *losses, uint16_t *minima);

/* Add a block's rows whose losses lie between two limits to `count` others. Gives the new count. */
ptrdiff_t collect_rows(const uint16_t *losses, ptrdiff_t first, uint16_t least, uint16_t most,
                       ptrdiff_t *rows, ptrdiff_t count);

/* Scan with "avx512", "avx2", "neon" or "plain" if this processor can; for "", the fastest. */
int choose_scanner(const char *name);

#endif
