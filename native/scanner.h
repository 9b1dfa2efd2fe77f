/* One scanner. simd.c includes this once for each set of instructions, after defining:
 *
 *   OWN(name)   what to call its functions
 *   TARGET      the attribute that allows those instructions
 *   WIDTH       the bytes of a register
 *   LOOKUP      the costs of the cells in the low four bits of each byte
 *   SCALED      if there is such an instruction: each two bytes times two factors, summed */

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "The even case of each two is taken to be the low byte of their word."
#endif

#define Bytes OWN(Bytes)
#define Words OWN(Words)
#ifndef SCALED
#define SCALED(bytes, factors)                                                                     \
    (((Words)(bytes) & 255) * (uint16_t)((factors) & 255) +                                        \
     ((Words)(bytes) >> 8) * (uint16_t)((factors) >> 8))
#endif

typedef uint8_t Bytes __attribute__((vector_size(WIDTH), aligned(1), may_alias));
typedef uint16_t Words __attribute__((vector_size(WIDTH)));

TARGET INLINE Bytes OWN(pair)(const uint8_t *codes, const uint8_t *costs) {
    const Bytes low = *(const Bytes *)codes, high = (Bytes)((Words)low >> 4);
    return (Bytes)LOOKUP(costs, low) + (Bytes)LOOKUP(costs + CELLS, high);
}

/* The losses of some whole registers of cases, those in even and in odd rows apart. */
TARGET INLINE void OWN(sum)(const Scan *scan, ptrdiff_t first, int registers, Words *evens,
                            Words *odds) {
    for (int at = 0; at < registers; at++) evens[at] = odds[at] = (Words){0};
    for (ptrdiff_t number = 0; number < scan->count; number++) {
        const ptrdiff_t *group = scan->groups + 3 * number;
        const uint8_t *costs = scan->costs + 4 * CELLS * number;
        for (int at = 0; at < registers; at++) {
            const uint8_t *codes = scan->codes + first + at * WIDTH;
            const Bytes sum =
                OWN(pair)(codes + group[0], costs) + OWN(pair)(codes + group[1], costs + 2 * CELLS);
            evens[at] += (Words)SCALED(sum, group[2]);
            odds[at] += (Words)SCALED(sum, group[2] << 8);
        }
    }
}

/* Put a block's losses in the order of its rows, and give the least. */
TARGET INLINE uint16_t OWN(store)(const void *evens, const void *odds, uint16_t *restrict losses) {
    const Loss *even = evens, *odd = odds;
    uint16_t least = EXCLUDED;
    for (int at = 0; at < BLOCK / 2; at++) {
        const uint16_t lower = even[at] < odd[at] ? even[at] : odd[at];
        least = lower < least ? lower : least;
        losses[2 * at] = even[at], losses[2 * at + 1] = odd[at];
    }
    return least;
}

TARGET static void OWN(scan)(Scan scan, uint16_t *restrict losses, uint16_t *restrict minima) {
    /* STRIDE blocks at a time fill the registers. */
    enum { EACH = BLOCK / WIDTH, STRIDE = EACH > 4 ? 1 : 4 / EACH };
    Words evens[STRIDE * EACH], odds[STRIDE * EACH];
    ptrdiff_t first = 0;
    for (; first + STRIDE * BLOCK <= scan.size; first += STRIDE * BLOCK) {
        OWN(sum)(&scan, first, STRIDE * EACH, evens, odds);
        for (int at = 0; at < STRIDE; at++)
            *minima++ = OWN(store)(evens + at * EACH, odds + at * EACH, losses + first + at * BLOCK);
    }
    for (; first < scan.size; first += BLOCK, minima++) { /* The cases end within these. */
        OWN(sum)(&scan, first, EACH, evens, odds);
        OWN(store)(evens, odds, losses + first);
        *minima = EXCLUDED;
        for (ptrdiff_t row = first; row < first + BLOCK; row++) {
            if (row >= scan.size) losses[row] = EXCLUDED;
            if (losses[row] < *minima) *minima = losses[row];
        }
    }
}

#undef Bytes
#undef Words
#undef OWN
#undef TARGET
#undef WIDTH
#undef LOOKUP
#undef SCALED
