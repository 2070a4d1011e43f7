/* Vector intrinsics and the few compiler builtins that Cython cannot spell.
   The portable twin of each vector kernel is in _cpu.pxd. */
#ifndef FPCORE_CPU_H
#define FPCORE_CPU_H

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { FP_PORTABLE, FP_AVX2 };
/* A byte counts up to 8 bits for each vector of 4 words, so it cannot overflow within a bitset of this length. */
enum { FP_BITSET_WORDS = 120 };

#if defined(_MSC_VER) && !defined(__clang__)
#include <intrin.h>
#define FP_TARGET(features)
#define FP_MAYBE_UNUSED
#define fp_prefetch(address) _mm_prefetch((const char *)(address), _MM_HINT_T0)
#define fp_fetch_add(cell, amount) _InterlockedExchangeAdd64(cell, amount)
#define fp_load(cell) (*(volatile int64_t *)(cell))
#define fp_store(cell, value) (*(volatile int64_t *)(cell) = (value))
static inline int fp_lowest_bit(uint64_t x) { unsigned long i; _BitScanForward64(&i, x); return (int)i; }
static inline int fp_highest_bit(uint64_t x) { unsigned long i; _BitScanReverse64(&i, x); return (int)i; }
#else
#define FP_TARGET(features) __attribute__((target(features)))
#define FP_MAYBE_UNUSED __attribute__((unused))
/* The empty statement keeps GCC from dropping, as idle, a function that only prefetches. */
#define fp_prefetch(address) do { __builtin_prefetch(address); __asm__ volatile(""); } while (0)
#define fp_fetch_add(cell, amount) __atomic_fetch_add(cell, amount, __ATOMIC_RELAXED)
#define fp_load(cell) __atomic_load_n(cell, __ATOMIC_RELAXED)
#define fp_store(cell, value) __atomic_store_n(cell, value, __ATOMIC_RELAXED)
#define fp_lowest_bit(x) __builtin_ctzll(x)
#define fp_highest_bit(x) (63 - __builtin_clzll(x))
#endif

#if defined(__x86_64__) || defined(_M_X64)
#include <immintrin.h>
#define FP_AVX2_FN FP_TARGET("avx2,bmi2,popcnt") static inline
#define FP_LOAD8(address) _mm256_loadu_si256((const __m256i *)(address))
#define FP_STORE8(address, vector) _mm256_storeu_si256((__m256i *)(address), vector)

#ifdef _MSC_VER
#define fp_cpuid(leaf, r) __cpuidex((int *)(r), leaf, 0)
#else
#include <cpuid.h>
#define fp_cpuid(leaf, r) __cpuid_count(leaf, 0, r[0], r[1], r[2], r[3])
#endif

FP_TARGET("xsave") static inline int fp_best_level(void) {
    unsigned r[4];
    fp_cpuid(0, r);
    if (r[0] < 7) return FP_PORTABLE;
    fp_cpuid(1, r);
    if (!(r[2] >> 27 & 1) || !(r[2] >> 23 & 1)) return FP_PORTABLE; /* OSXSAVE, POPCNT */
    uint64_t saved = _xgetbv(0); /* the registers that the system saves */
    fp_cpuid(7, r);
    if ((saved & 6) != 6) return FP_PORTABLE; /* The system does not save the vector registers. */
    return (r[1] >> 5 & 1) && (r[1] >> 8 & 1) ? FP_AVX2 : FP_PORTABLE; /* AVX2, BMI2 */
}

/* Shifting a lane's bit up to the sign and back spreads it into a mask for the weight. */
FP_AVX2_FN void fp_count_bits_avx2(const uint64_t *words, const int32_t *weights, int64_t n, int width,
                                   int32_t *counts) {
    const __m256i to_sign = _mm256_setr_epi32(31, 30, 29, 28, 27, 26, 25, 24);
#define FP_ADD_BYTE(sum, byte) \
    sum = _mm256_add_epi32( \
        sum, _mm256_and_si256(weight, _mm256_srai_epi32(_mm256_sllv_epi32(bits, _mm256_sub_epi32( \
            to_sign, _mm256_set1_epi32(8 * byte + low % 32))), 31)))
    for (int low = 0; low < width; low += 16) {
        __m256i a = _mm256_setzero_si256(), b = a;
        for (int64_t i = 0; i < n; i++) {
            int32_t half;
            memcpy(&half, (const char *)(words + i) + low / 32 * 4, 4);
            __m256i bits = _mm256_set1_epi32(half), weight = _mm256_set1_epi32(weights[i]);
            FP_ADD_BYTE(a, 0);
            FP_ADD_BYTE(b, 1);
        }
        FP_STORE8(counts + low, a);
        FP_STORE8(counts + low + 8, b);
    }
}

FP_AVX2_FN void fp_squeeze_avx2(uint64_t *words, int64_t n, uint64_t keep) {
    for (int64_t i = 0; i < n; i++) words[i] = _pext_u64(words[i], keep);
}

FP_AVX2_FN uint64_t fp_at_least_avx2(const int32_t *counts, int32_t least) {
    uint64_t found = 0;
    for (int i = 0; i < 64; i += 8) {
        __m256i passes = _mm256_cmpgt_epi32(FP_LOAD8(counts + i), _mm256_set1_epi32(least - 1));
        found |= (uint64_t)_mm256_movemask_ps(_mm256_castsi256_ps(passes)) << i;
    }
    return found;
}

FP_AVX2_FN void fp_superset_sums_avx2(int32_t *table, int64_t size) {
    for (int64_t i = 0; i < size; i += 8) { /* the three lowest bits stay within one vector */
        __m256i v = FP_LOAD8(table + i);
        v = _mm256_add_epi32(v, _mm256_srli_epi64(v, 32));
        v = _mm256_add_epi32(v, _mm256_srli_si256(v, 8));
        v = _mm256_add_epi32(v, _mm256_permute2x128_si256(v, v, 0x81));
        FP_STORE8(table + i, v);
    }
    for (int64_t bit = 8; bit < size; bit *= 2)
        for (int64_t i = 0; i < size; i = (i + 8 + bit) & ~bit)
            FP_STORE8(table + i, _mm256_add_epi32(FP_LOAD8(table + i), FP_LOAD8(table + i + bit)));
}

FP_AVX2_FN int fp_covers_avx2(const uint64_t *column, const uint64_t *words, const int32_t *places, int64_t n,
                              int64_t slack) {
    for (int64_t i = 0; i < n && slack >= 0; i++) slack -= _mm_popcnt_u64(words[i] & ~column[places[i]]);
    return slack >= 0;
}

/* A value's place is the number of smaller ones. For n up to 64. */
FP_AVX2_FN void fp_sort_few_avx2(int32_t *values, int n) {
    const __m256i lanes = _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7);
    int32_t copy[64], places[64];
    for (int low = 0; low < n; low += 16) {
#define FP_LOAD_FROM(at) _mm256_maskload_epi32(values + at, _mm256_cmpgt_epi32(_mm256_set1_epi32(n - (at)), lanes))
        __m256i one = FP_LOAD_FROM(low), two = FP_LOAD_FROM(low + 8);
        __m256i a = _mm256_setzero_si256(), b = a;
        for (int i = 0; i < n; i++) {
            __m256i value = _mm256_set1_epi32(values[i]);
            a = _mm256_sub_epi32(a, _mm256_cmpgt_epi32(one, value));
            b = _mm256_sub_epi32(b, _mm256_cmpgt_epi32(two, value));
        }
        FP_STORE8(copy + low, one), FP_STORE8(copy + low + 8, two);
        FP_STORE8(places + low, a), FP_STORE8(places + low + 8, b);
    }
    for (int i = 0; i < n; i++) values[places[i]] = copy[i];
}

/* The permutation that moves the lanes under a mask of eight bits to the front. */
FP_AVX2_FN __m256i fp_front_lanes(unsigned mask) {
    uint64_t lanes = _pext_u64(0x0706050403020100ULL, _pdep_u64(mask, 0x0101010101010101ULL) * 255);
    return _mm256_cvtepu8_epi32(_mm_cvtsi64_si128((int64_t)lanes));
}

FP_AVX2_FN int64_t fp_drain_counters_avx2(int32_t *counters, int64_t first, int64_t limit, int32_t least,
                                          int32_t *places, int32_t *counts) {
    const __m256i below = _mm256_set1_epi32(least - 1), eight = _mm256_set1_epi32(8);
    __m256i at = _mm256_add_epi32(_mm256_set1_epi32((int32_t)first), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
    int64_t n = 0;
    for (int64_t i = first; i < limit; i += 8, at = _mm256_add_epi32(at, eight)) {
        __m256i values = FP_LOAD8(counters + i);
        unsigned passing = (unsigned)_mm256_movemask_ps(_mm256_castsi256_ps(_mm256_cmpgt_epi32(values, below)));
        __m256i to_front = fp_front_lanes(passing);
        FP_STORE8(counters + i, _mm256_setzero_si256());
        FP_STORE8(places + n, _mm256_permutevar8x32_epi32(at, to_front));
        FP_STORE8(counts + n, _mm256_permutevar8x32_epi32(values, to_front));
        n += _mm_popcnt_u32(passing);
    }
    return n;
}

FP_AVX2_FN int64_t fp_places_reaching_avx2(const float *values, int64_t n, float least, int32_t *places) {
    const __m256i eight = _mm256_set1_epi32(8);
    __m256i at = _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7);
    int64_t found = 0;
    for (int64_t i = 0; i < n; i += 8, at = _mm256_add_epi32(at, eight)) {
        __m256 passes = _mm256_cmp_ps(_mm256_loadu_ps(values + i), _mm256_set1_ps(least), _CMP_GE_OQ);
        unsigned passing = (unsigned)_mm256_movemask_ps(passes) & (n - i < 8 ? (1u << (n - i)) - 1 : 255);
        FP_STORE8(places + found, _mm256_permutevar8x32_epi32(at, fp_front_lanes(passing)));
        found += _mm_popcnt_u32(passing);
    }
    return found;
}

/* Each half of a byte looks its number of bits up in a table (Mula, Kurz and Lemire, 2018). */
FP_AVX2_FN void fp_add_common_bits_avx2(const uint64_t *one, const uint64_t *others, int64_t n_others, int64_t n_words,
                                        int32_t *counts) {
    const __m256i table = _mm256_broadcastsi128_si256(_mm_setr_epi8(0, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4));
    const __m256i low_halves = _mm256_set1_epi8(15);
    for (int64_t other = 0; other < n_others; other++, others += FP_BITSET_WORDS) {
        __m256i sums = _mm256_setzero_si256();
        int64_t i = 0, count = 0;
        for (; i + 4 <= n_words; i += 4) {
            __m256i both = _mm256_and_si256(FP_LOAD8(one + i), FP_LOAD8(others + i));
            __m256i low = _mm256_shuffle_epi8(table, _mm256_and_si256(both, low_halves));
            __m256i high = _mm256_shuffle_epi8(table, _mm256_and_si256(_mm256_srli_epi16(both, 4), low_halves));
            sums = _mm256_add_epi8(sums, _mm256_add_epi8(low, high));
        }
        for (; i < n_words; i++) count += _mm_popcnt_u64(one[i] & others[i]);
        sums = _mm256_sad_epu8(sums, _mm256_setzero_si256());
        __m128i halves = _mm_add_epi64(_mm256_castsi256_si128(sums), _mm256_extracti128_si256(sums, 1));
        counts[other] += (int32_t)(count + _mm_cvtsi128_si64(halves) + _mm_extract_epi64(halves, 1));
    }
}

#else /* Never called: the level is always FP_PORTABLE. */
#define fp_best_level() FP_PORTABLE
#define fp_count_bits_avx2(...) abort()
#define fp_squeeze_avx2(...) abort()
#define fp_at_least_avx2(...) (abort(), 0)
#define fp_superset_sums_avx2(...) abort()
#define fp_sort_few_avx2(...) abort()
#define fp_covers_avx2(...) (abort(), 0)
#define fp_drain_counters_avx2(...) (abort(), 0)
#define fp_places_reaching_avx2(...) (abort(), 0)
#define fp_add_common_bits_avx2(...) abort()
#endif

/* Each extension that uses the vector kernels sets its own copy when it is imported. */
static FP_MAYBE_UNUSED int fp_level = FP_PORTABLE;

#endif
