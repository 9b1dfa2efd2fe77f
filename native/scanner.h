/* One Scanner. scan.c includes this once for each set of instructions, after defining:
 *
 *   OWN(name), NAME   what to call its functions, and itself
 *   TARGET            the attribute that allows those instructions
 *   WIDTH             the bytes of a register
 *   LOOKUP            the costs of the cells in the low four bits of each byte
 *   BITS              as Scanner.between
 *   SCALED            if there is such an instruction: each two bytes times two factors, summed */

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

TARGET INLINE Bytes OWN(pair)(const uint8_t *codes, const uint8_t (*costs)[CELLS]) {
    const Bytes low = *(const Bytes *)codes, high = (Bytes)((Words)low >> 4);
    return (Bytes)LOOKUP(costs[0], low) + (Bytes)LOOKUP(costs[1], high);
}

/* The losses of some whole registers of cases, those in even and in odd rows apart. */
TARGET INLINE void OWN(sum)(const Scan *scan, const uint8_t *mask, Row first, int registers,
                            Words *evens, Words *odds) {
    for (int at = 0; at < registers; at++) evens[at] = odds[at] = (Words){0};
    for (const Group *each = scan->groups; each < scan->groups + scan->count; each++)
        for (int at = 0; at < registers; at++) {
            const Bytes sum = OWN(pair)(each->codes[0] + first + at * WIDTH, each->costs) +
                              OWN(pair)(each->codes[1] + first + at * WIDTH, each->costs + 2);
            evens[at] += (Words)SCALED(sum, each->factor);
            odds[at] += (Words)SCALED(sum, each->factor << 8);
        }
    for (int at = 0; mask && at < registers; at++) {
        const Words both = (Words)((const Bytes *)(mask + first))[at];
        evens[at] |= (Words)(both << 8 == 0);
        odds[at] |= (Words)(both >> 8 == 0);
    }
}

TARGET static void OWN(block)(const Scan *scan, Row first, uint16_t *restrict losses) {
    const Row count = scan->size - first;
    Words evens[BLOCK / WIDTH], odds[BLOCK / WIDTH];
    const Loss *even = (Loss *)evens, *odd = (Loss *)odds;
    OWN(sum)(scan, count < BLOCK ? NULL : scan->mask, first, BLOCK / WIDTH, evens, odds);
    for (int at = 0; at < BLOCK / 2; at++) losses[2 * at] = even[at], losses[2 * at + 1] = odd[at];
    for (int at = 0; count < BLOCK && at < BLOCK; at++)
        if (at >= count || (scan->mask && !scan->mask[first + at])) losses[at] = EXCLUDED;
}

TARGET INLINE uint16_t OWN(least)(const void *one, const void *other) {
    const Loss *ones = one, *others = other;
    uint16_t least = EXCLUDED;
    for (int at = 0; at < BLOCK / 2; at++) {
        const uint16_t lower = ones[at] < others[at] ? ones[at] : others[at];
        least = lower < least ? lower : least;
    }
    return least;
}

TARGET static void OWN(minima)(const Scan *given, uint16_t *restrict minima) {
    enum {
        EACH = BLOCK / WIDTH,
        STRIDE = EACH > 4 ? 1 : 4 / EACH
    }; /* As many blocks as registers hold. */
    const Scan scan = *given;
    Row first = 0;
    for (; first + STRIDE * BLOCK <= scan.size; first += STRIDE * BLOCK) {
        Words evens[STRIDE * EACH], odds[STRIDE * EACH];
        OWN(sum)(&scan, scan.mask, first, STRIDE * EACH, evens, odds);
        for (int at = 0; at < STRIDE; at++)
            *minima++ = OWN(least)(evens + at * EACH, odds + at * EACH);
    }
    for (uint16_t losses[BLOCK]; first < scan.size; first += BLOCK) {
        OWN(block)(&scan, first, losses);
        *minima++ = OWN(least)(losses, losses + BLOCK / 2);
    }
}

TARGET static uint64_t OWN(between)(const uint16_t *entries, int least, int most) {
    return least <= most ? BITS(entries, least, most) : 0;
}

static const Scanner OWN(scanner) = {NAME, OWN(minima), OWN(block), OWN(between)};

#undef Bytes
#undef Words
#undef OWN
#undef NAME
#undef TARGET
#undef WIDTH
#undef LOOKUP
#undef BITS
#undef SCALED
