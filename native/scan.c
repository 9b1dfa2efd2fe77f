/* The first pass, for each kind of processor. The sixteen costs of a column fit in one register,
 * where one instruction looks up as many cases as a register has bytes. */

#include "native.h"

#define INLINE static inline __attribute__((always_inline))

typedef uint16_t Loss __attribute__((may_alias)); /* One lane of a register. */

INLINE uint64_t plain_bits(const uint16_t *entries, int least, int most) {
    uint64_t bits = 0;
    for (int at = 0; at < BLOCK; at++)
        bits |= (uint64_t)(entries[at] >= least && entries[at] <= most) << at;
    return bits;
}

#define OWN(name) plain_##name
#define NAME "plain"
#define TARGET
#define WIDTH 2
#define LOOKUP(costs, cells) {(costs)[(cells)[0] & 15], (costs)[(cells)[1] & 15]}
#define BITS plain_bits
#include "scanner.h"

#if defined(__x86_64__)
#include <immintrin.h>

#define OWN(name) avx2_##name
#define NAME "avx2"
#define TARGET __attribute__((target("avx2")))
#define WIDTH 32
#define LOOKUP(costs, cells)                                                                       \
    _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(_mm_loadu_si128((const void *)(costs))),       \
                        (__m256i)((cells) & 15))
#define SCALED(bytes, factors) _mm256_maddubs_epi16((__m256i)(bytes), _mm256_set1_epi16(factors))
#define BITS avx2_bits

TARGET INLINE uint64_t avx2_bits(const uint16_t *entries, int least, int most) {
    const __m256i low = _mm256_set1_epi16(least), span = _mm256_set1_epi16(most - least);
    __m256i chosen[4];
    for (int at = 0; at < 4; at++) {
        __m256i above = _mm256_sub_epi16(_mm256_loadu_si256((const __m256i *)entries + at), low);
        chosen[at] = _mm256_cmpeq_epi16(_mm256_min_epu16(above, span), above);
    }
    uint64_t bits = 0;
    for (int at = 0; at < 4; at += 2) { /* Packing swaps the two middle quarters. */
        __m256i bytes =
            _mm256_permute4x64_epi64(_mm256_packs_epi16(chosen[at], chosen[at + 1]), 0xD8);
        bits |= (uint64_t)(uint32_t)_mm256_movemask_epi8(bytes) << 16 * at;
    }
    return bits;
}

#include "scanner.h"

/* This lookup reads six bits of a cell. With the costs there four times, it needs no mask. */
#define OWN(name) avx512_##name
#define NAME "avx512"
#define TARGET __attribute__((target("avx2,avx512f,avx512bw,avx512vbmi")))
#define WIDTH 64
#define LOOKUP(costs, cells)                                                                       \
    _mm512_permutexvar_epi8((__m512i)(cells),                                                      \
                            _mm512_broadcast_i32x4(_mm_loadu_si128((const void *)(costs))))
#define SCALED(bytes, factors) _mm512_maddubs_epi16((__m512i)(bytes), _mm512_set1_epi16(factors))
#define BITS avx2_bits
#include "scanner.h"

#elif defined(__aarch64__)
#include <arm_neon.h>

#define OWN(name) neon_##name
#define NAME "neon"
#define TARGET
#define WIDTH 16
#define LOOKUP(costs, cells) vqtbl1q_u8(vld1q_u8(costs), (uint8x16_t)((cells) & 15))
#define BITS plain_bits
#include "scanner.h"

#endif

const Scanner *scanner = &plain_scanner;

const Scanner *const *scanners(void) {
    static const Scanner *found[4];
    const Scanner **next = found;
#if defined(__x86_64__)
    if (__builtin_cpu_supports("avx512vbmi") && __builtin_cpu_supports("avx512bw"))
        *next++ = &avx512_scanner;
    if (__builtin_cpu_supports("avx2")) *next++ = &avx2_scanner;
#elif defined(__aarch64__)
    *next++ = &neon_scanner;
#endif
    *next = &plain_scanner;
    return found;
}
