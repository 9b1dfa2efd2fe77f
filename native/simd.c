/* The scan, for each kind of processor. The sixteen costs of a column fit in one register, where
 * one instruction looks up as many cases as a register has bytes. */

#include "simd.h"

#include <string.h>

#define INLINE static inline __attribute__((always_inline))

typedef uint16_t Loss __attribute__((may_alias)); /* One lane of a register. */

#define OWN(name) plain_##name
#define TARGET
#define WIDTH 2
#define LOOKUP(costs, cells) {(costs)[(cells)[0] & 15], (costs)[(cells)[1] & 15]}
#include "scanner.h"

#if defined(__x86_64__)
#include <cpuid.h>
#include <immintrin.h>

#define OWN(name) avx2_##name
#define TARGET __attribute__((target("avx2")))
#define WIDTH 32
#define LOOKUP(costs, cells)                                                                       \
    _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(_mm_loadu_si128((const void *)(costs))),       \
                        (__m256i)((cells) & 15))
#define SCALED(bytes, factors) _mm256_maddubs_epi16((__m256i)(bytes), _mm256_set1_epi16(factors))
#include "scanner.h"

/* This lookup reads six bits of a cell. With the costs there four times, it needs no mask. */
#define OWN(name) avx512_##name
#define TARGET __attribute__((target("avx2,avx512f,avx512bw,avx512vbmi")))
#define WIDTH 64
#define LOOKUP(costs, cells)                                                                       \
    _mm512_permutexvar_epi8((__m512i)(cells),                                                      \
                            _mm512_broadcast_i32x4(_mm_loadu_si128((const void *)(costs))))
#define SCALED(bytes, factors) _mm512_maddubs_epi16((__m512i)(bytes), _mm512_set1_epi16(factors))
#include "scanner.h"

enum { YMM_STATE = 0x06, ZMM_STATE = 0xE6 }; /* The registers that the system must save. */

/* The flags are those of CPUID's leaf 7. Under Zig, __builtin_cpu_supports misses AVX2. */
static int supports(unsigned state, unsigned ebx_flags, unsigned ecx_flags) {
    unsigned a, b, c, d;
    if (!__get_cpuid(1, &a, &b, &c, &d) || !(c & bit_OSXSAVE)) return 0;
    __asm__ volatile("xgetbv" : "=a"(a), "=d"(d) : "c"(0));
    if ((a & state) != state || !__get_cpuid_count(7, 0, &a, &b, &c, &d)) return 0;
    return (b & ebx_flags) == ebx_flags && (c & ecx_flags) == ecx_flags;
}

#elif defined(__aarch64__)
#include <arm_neon.h>

#define OWN(name) neon_##name
#define TARGET
#define WIDTH 16
#define LOOKUP(costs, cells) vqtbl1q_u8(vld1q_u8(costs), (uint8x16_t)((cells) & 15))
#include "scanner.h"

#endif

typedef void Scanner(Scan scan, uint16_t *losses, uint16_t *minima);

static Scanner *scanner = plain_scan;

void scan_cases(Scan scan, uint16_t *losses, uint16_t *minima) { scanner(scan, losses, minima); }

typedef uint16_t Eight __attribute__((vector_size(16), aligned(2), may_alias));
typedef int8_t Flags __attribute__((vector_size(8)));

ptrdiff_t collect_rows(const uint16_t *losses, ptrdiff_t first, uint16_t least, uint16_t most,
                       ptrdiff_t *rows, ptrdiff_t count) {
    uint64_t bits = 0;
    for (int at = 0; at < BLOCK; at += 8) {
        const Eight above = *(const Eight *)(losses + first + at) - least;
        const Flags within = __builtin_convertvector(above <= (uint16_t)(most - least), Flags);
        /* The product gathers one bit of each byte in the highest. */
        bits |= (((uint64_t)within & 0x0101010101010101) * 0x0102040810204080 >> 56) << at;
    }
    for (; bits; bits &= bits - 1) rows[count++] = first + __builtin_ctzll(bits);
    return count;
}

static int take(const char *wanted, const char *name, Scanner *offered) {
    if (*wanted && strcmp(wanted, name)) return 0;
    scanner = offered;
    return 1;
}

int choose_scanner(const char *name) {
#if defined(__x86_64__)
    if (supports(ZMM_STATE, bit_AVX512F | bit_AVX512BW, bit_AVX512VBMI) &&
        take(name, "avx512", avx512_scan))
        return 1;
    if (supports(YMM_STATE, bit_AVX2, 0) && take(name, "avx2", avx2_scan)) return 1;
#elif defined(__aarch64__)
    if (take(name, "neon", neon_scan)) return 1;
#endif
    return take(name, "plain", plain_scan);
}
