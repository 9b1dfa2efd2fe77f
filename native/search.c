/* The exact best k: score the cases that lose least in the scan, and then any other that could
 * still reach the k-th of those scores. */

#include <math.h>
#include <stdlib.h>

#include "native.h"

/* Far more than the rounding of a lower bound, and than the twelve decimals of a tie. */
#define SLACK 1e-9

double rounded(double score) { return rint(score * 1e12); }

/* The largest k numbers so far, as a heap with the least of them first. */
typedef struct {
    double *heap;
    Row k;
} TopK;

static void clear(TopK top_k) {
    for (Row at = 0; at < top_k.k; at++) top_k.heap[at] = -INFINITY;
}

static void offer(TopK top_k, double number) {
    double *heap = top_k.heap;
    if (!(number > heap[0])) return;
    Row at = 0;
    for (Row child; (child = 2 * at + 1) < top_k.k; at = child) {
        child += child + 1 < top_k.k && heap[child + 1] < heap[child];
        if (heap[child] >= number) break;
        heap[at] = heap[child];
    }
    heap[at] = number;
}

typedef struct {
    Query query;
    TopK top_k;
    Hit *hits; /* The cases that were among the best k, or tied with them, when scored. */
    Row count, room;
    Row waiting[BLOCK], waits;
} Race;

/* Score the rows that wait. False if memory ran out. */
static bool settle(Race *race) {
    double scores[BLOCK];
    if (race->count + race->waits > race->room) {
        Hit *more = realloc(race->hits, (race->room *= 2) * sizeof *more);
        if (!more) return false;
        race->hits = more;
    }
    score(race->query, race->waiting, race->waits, scores);
    for (Row at = 0; at < race->waits; at++)
        if (scores[at] >= race->top_k.heap[0] - SLACK) {
            offer(race->top_k, scores[at]);
            race->hits[race->count++] = (Hit){race->waiting[at], scores[at]};
        }
    race->waits = 0;
    return true;
}

static bool enter(Race *race, Row row) {
    race->waiting[race->waits++] = row;
    return race->waits < BLOCK || settle(race);
}

static bool race_all(Race *race, const uint8_t *mask, Row size) {
    for (Row row = 0; row < size; row++)
        if ((!mask || mask[row]) && !enter(race, row)) return false;
    return settle(race);
}

/* The most that a case may lose in the scan, and still reach the best k so far. */
static int most_loss(const Race *race) {
    double most = (1 - race->top_k.heap[0] + SLACK) * UNITS;
    return most < EXCLUDED ? (int)most : EXCLUDED - 1;
}

/* A case's values lie far apart in memory. Prefetching them overlaps the waits. */
static void send_for(Query query, Row row) {
    for (const Feature *each = query.features; each < query.features + query.count; each++)
        if (!each->cells) __builtin_prefetch(each->stored + row);
}

/* Score the cases whose losses lie between two limits, as long as they have a chance. */
static bool race_between(Race *race, const Scan *scan, const uint16_t *minima, int least,
                         int most) {
    uint16_t losses[BLOCK];
    for (Row first = 0; first < blocks_of(scan->size); first += BLOCK) {
        if (most_loss(race) < most) most = most_loss(race);
        for (uint64_t some = scanner->between(minima + first, 0, most); some; some &= some - 1) {
            const Row start = (first + __builtin_ctzll(some)) * BLOCK;
            scanner->block(scan, start, losses);
            for (uint64_t rows = scanner->between(losses, least, most); rows; rows &= rows - 1) {
                send_for(race->query, start + __builtin_ctzll(rows));
                if (!enter(race, start + __builtin_ctzll(rows))) return false;
            }
        }
    }
    return settle(race);
}

/* A loss such that at least `top_k.k` cases lose no more than it, and not many more cases do. */
static int cut_of(const Scan *scan, const uint16_t *minima, TopK top_k) {
    const bool many = blocks_of(scan->size) >= top_k.k + top_k.k / 2;
    uint16_t losses[BLOCK];
    int cut = EXCLUDED;
    clear(top_k);
    for (Row first = 0; first < (many ? blocks_of(scan->size) : scan->size); first += BLOCK) {
        if (!many) scanner->block(scan, first, losses);
        const uint16_t *entries = many ? minima + first : losses;
        for (uint64_t some = scanner->between(entries, 0, cut - 1); some; some &= some - 1)
            offer(top_k, -entries[__builtin_ctzll(some)]);
        if (top_k.heap[0] > -INFINITY) cut = (int)-top_k.heap[0];
    }
    return cut < EXCLUDED ? cut : EXCLUDED - 1;
}

static bool race_scanned(Race *race, Quantised quantised, const uint8_t *mask, Row size) {
    const Row count = race->query.count, blocks = blocks_of(size), room = blocks_of(blocks) * BLOCK;
    double *lower_bounds = malloc(count * CELLS * sizeof *lower_bounds);
    Row *columns = malloc(count * sizeof *columns);
    Group *groups = malloc((count + 1) / 2 * sizeof *groups);
    uint16_t *minima = malloc(room * sizeof *minima);
    /* With twice k seeds, the k-th of their scores is close to the final k-th score. */
    TopK seeds = {malloc(2 * race->top_k.k * sizeof(double)), 2 * race->top_k.k};
    bool done = lower_bounds && columns && groups && minima && seeds.heap;
    if (done) {
        for (Row at = 0; at < count; at++) {
            columns[at] = race->query.features[at].column;
            cell_losses(race->query.features + at, quantised, lower_bounds + at * CELLS);
        }
        const Scan scan = {groups, make_groups(quantised, columns, lower_bounds, count, groups),
                           mask, size};
        scanner->minima(&scan, minima);
        for (Row at = blocks; at < room; at++) minima[at] = EXCLUDED;
        const int cut = cut_of(&scan, minima, seeds);
        done = race_between(race, &scan, minima, 0, cut) &&
               (most_loss(race) <= cut || race_between(race, &scan, minima, cut + 1, EXCLUDED - 1));
    }
    free(lower_bounds), free(columns), free(groups), free(minima), free(seeds.heap);
    return done;
}

/* The best k and all that tie with the last, in no order. The caller frees them. NULL if memory
 * ran out. */
Hit *search(Query query, const Quantised *quantised, const uint8_t *mask, Row size, Row k,
            Row *found) {
    k = k <= size ? k : size + 1;
    Race race = {query, {malloc(k * sizeof(double)), k}, malloc(BLOCK * sizeof(Hit)), 0, BLOCK};
    bool done = race.top_k.heap && race.hits;
    if (done) {
        clear(race.top_k);
        done = quantised && k < size ? race_scanned(&race, *quantised, mask, size)
                                     : race_all(&race, mask, size);
    }
    *found = 0;
    for (Row at = 0; done && at < race.count; at++)
        if (rounded(race.hits[at].score) >= rounded(race.top_k.heap[0]))
            race.hits[(*found)++] = race.hits[at];
    free(race.top_k.heap);
    if (!done) free(race.hits);
    return done ? race.hits : NULL;
}
