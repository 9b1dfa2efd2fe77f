/* The compiled search. It reads the arrays of cbr/index, and gives the answers that
 * cbr/retrieval/scoring/scorer.py gives with NumPy. What faces Python is in binding.h. */

#ifndef CBR_NATIVE_H
#define CBR_NATIVE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* As in cbr/index/quantised_codes.py and cbr/retrieval/scoring/scan.py. */
enum { CELLS = 16, MISSING_CELL = 15, BLOCK = 64, UNITS = 32000 };
/* The loss of a case that takes no part. */
enum { EXCLUDED = UINT16_MAX };

typedef ptrdiff_t Row;

/* Four bits for each value: a row of `codes` holds two columns, the even one in its low bits. */
typedef struct {
    uint8_t *codes;
    Row width;            /* A multiple of BLOCK. */
    double *lows, *highs; /* By column and cell, the ends of the values in it. */
} Quantised;

typedef enum { RAMP, EQUAL, LINE, LISTED } Kind;

/* One feature of a query. */
typedef struct {
    Kind kind;
    Row column;
    const double *stored;
    const uint8_t
        *cells; /* Its row of the quantised codes, if each cell holds one label at most. */
    double weight, share;
    double missing;               /* NaN for "ignore". */
    double centre;                /* The queried number, its place on a LINE, or a label's code. */
    double reach;                 /* Of a RAMP. */
    double smooth;                /* Of a LINE. */
    const double *knots, *places; /* Of a LINE. */
    const double *listed;         /* Of a LISTED feature, the similarity of each code. */
    Row count;                    /* Of the knots, or of the listed codes. */
} Feature;

typedef struct {
    const Feature *features; /* In the order of their columns. */
    Row count;
} Query;

typedef struct {
    Row row;
    double score;
} Hit;

/* cells.c */
bool encode(Quantised quantised, Row column, const double *edges, const double *stored, Row start,
            Row stop);

/* scores.c */
double place_of(const Feature *feature, double number);
void similarities(const Feature *feature, const Row *rows, Row count, double *found);
void score(Query query, const Row *rows, Row count, double *scores);
void cell_losses(const Feature *feature, Quantised quantised, double *losses);

/* groups.c */
typedef struct {
    const uint8_t *codes[2];
    uint8_t costs[4][CELLS];
    uint8_t factor;
} Group;

Row make_groups(Quantised quantised, const Row *columns, const double *losses, Row count,
                Group *groups);

/* scan.c */
typedef struct {
    const Group *groups;
    Row count;
    const uint8_t *mask; /* NULL for all the cases. */
    Row size;
} Scan;

/* The first pass, in one set of the processor's instructions. */
typedef struct {
    const char *name;
    /* The least loss of each block. */
    void (*minima)(const Scan *scan, uint16_t *minima);
    /* The losses of the block that starts at a row. */
    void (*block)(const Scan *scan, Row first, uint16_t *losses);
    /* A bit for each of BLOCK entries that lies between two limits, or at either. */
    uint64_t (*between)(const uint16_t *entries, int least, int most);
} Scanner;

/* The scanners that this processor can run, the fastest first, and then NULL. */
const Scanner *const *scanners(void);
extern const Scanner *scanner;

/* search.c */
Hit *search(Query query, const Quantised *quantised, const uint8_t *mask, Row size, Row k,
            Row *found);
double rounded(double score);

static inline Row blocks_of(Row count) { return (count + BLOCK - 1) / BLOCK; }

#endif
