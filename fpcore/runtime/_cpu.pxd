"""The innermost loops. Each picks its vector form at run time, or runs the portable one written here."""

from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t


cdef extern from "_cpu.h" nogil:
    enum:
        FP_PORTABLE
        FP_AVX2
    enum:
        BITSET_WORDS "FP_BITSET_WORDS"  # How far apart the bitsets of `add_common_bits` lie.
    int fp_level
    int fp_best_level()

    void prefetch "fp_prefetch" (const void* address)
    int64_t fetch_add "fp_fetch_add" (int64_t* cell, int64_t amount)
    int64_t load "fp_load" (const int64_t* cell)
    void store "fp_store" (int64_t* cell, int64_t value)
    int lowest_bit "fp_lowest_bit" (uint64_t word)
    int highest_bit "fp_highest_bit" (uint64_t word)

    void fp_count_bits_avx2(const uint64_t*, const int32_t*, int64_t, int, int32_t*)
    void fp_squeeze_avx2(uint64_t*, int64_t, uint64_t)
    uint64_t fp_at_least_avx2(const int32_t*, int32_t)
    void fp_superset_sums_avx2(int32_t*, int64_t)
    void fp_sort_few_avx2(int32_t*, int)
    int fp_covers_avx2(const uint64_t*, const uint64_t*, const int32_t*, int64_t, int64_t)
    int64_t fp_drain_counters_avx2(int32_t*, int64_t, int64_t, int32_t, int32_t*, int32_t*)
    int64_t fp_places_reaching_avx2(const float*, int64_t, float, int32_t*)
    void fp_add_common_bits_avx2(const uint64_t*, const uint64_t*, int64_t, int64_t, int32_t*)

cdef enum:
    WORD_BITS = 64
    LANES = 8  # How many 32-bit values a vector holds. Some loops read or write this far past an array's end.


cdef inline int choose_level() except -1:
    """Call once on import, in each extension that uses the kernels below."""
    from fpcore.runtime.cpu import chosen_level
    (&fp_level)[0] = chosen_level(fp_best_level())
    return fp_level


cdef inline uint64_t bit_at(int64_t place) noexcept nogil:
    return (<uint64_t>1) << place


cdef inline uint64_t fibonacci_hash(uint64_t key) noexcept nogil:
    """Multiply by 2**64 over the golden ratio, which spreads even consecutive keys evenly over the high bits."""
    return key * 0x9E3779B97F4A7C15ULL


cdef inline int popcount(uint64_t word) noexcept nogil:
    word -= (word >> 1) & 0x5555555555555555ULL
    word = (word & 0x3333333333333333ULL) + ((word >> 2) & 0x3333333333333333ULL)
    return (((word + (word >> 4)) & 0x0F0F0F0F0F0F0F0FULL) * 0x0101010101010101ULL) >> 56


cdef inline void count_bits(
    const uint64_t* words, const int32_t* weights, int64_t n, int width, int32_t* counts
) noexcept nogil:
    """For each of the lowest `width` bits, total the weights of the words that have it. `counts` holds 64."""
    cdef int64_t i
    cdef int low = 0, lane
    cdef uint32_t bits
    cdef uint32_t lane_bits[16]
    cdef int32_t sums[16]
    if fp_level == FP_AVX2:
        fp_count_bits_avx2(words, weights, n, width, counts)
    else:
        while low < width:
            for lane in range(16):
                lane_bits[lane] = 1 << lane
                sums[lane] = 0
            for i in range(n):
                bits = <uint32_t>(words[i] >> low)
                for lane in range(16):
                    sums[lane] += weights[i] & -<int32_t>(bits & lane_bits[lane] == lane_bits[lane])
            for lane in range(16):
                counts[low + lane] = sums[lane]
            low += 16


cdef inline int64_t select_words(
    const uint64_t* words, const int32_t* weights, int64_t n, uint64_t bit,
    uint64_t* out_words, int32_t* out_weights,
) noexcept nogil:
    """Copy the words that have `bit`, and return how many. The outputs need room for n."""
    cdef int64_t i, kept = 0
    for i in range(n):
        out_words[kept] = words[i]
        out_weights[kept] = weights[i]
        kept += words[i] & bit != 0
    return kept


cdef inline void squeeze(uint64_t* words, int64_t n, uint64_t keep) noexcept nogil:
    """Move the bits under `keep` to the low end of each word, and drop the rest."""
    cdef uint64_t below, run, dropped = ~keep & (bit_at(highest_bit(keep)) - 1)
    cdef int64_t i
    cdef int top, gap
    if fp_level == FP_AVX2:
        fp_squeeze_avx2(words, n, keep)
        return
    for i in range(n):
        words[i] &= keep
    while dropped:  # close one gap at a time, from the top
        top = highest_bit(dropped)
        run = keep & (bit_at(top) - 1)
        gap = top - highest_bit(run) if run else top + 1
        below = bit_at(top + 1 - gap) - 1
        for i in range(n):
            words[i] = (words[i] & below) | ((words[i] >> gap) & ~below)
        dropped &= below


cdef inline uint64_t at_least(const int32_t* counts, int32_t least) noexcept nogil:
    """Bit i says whether counts[i] reaches `least`, for 64 counts."""
    cdef int i
    cdef int32_t passing = 0
    cdef uint64_t found = 0
    if fp_level == FP_AVX2:
        return fp_at_least_avx2(counts, least)
    for i in range(64):
        passing |= -<int32_t>(counts[i] >= least)
    if passing:
        for i in range(64):
            found |= <uint64_t>(counts[i] >= least) << i
    return found


cdef inline void superset_sums(int32_t* table, int64_t size) noexcept nogil:
    """Add to each entry those whose index has all of its index's bits. `size` is a power of two, 8 or more."""
    cdef int64_t i, block, bit = 1
    if fp_level == FP_AVX2:
        fp_superset_sums_avx2(table, size)
        return
    while bit < size:
        block = 0
        while block < size:
            for i in range(block, block + bit):
                table[i] += table[i + bit]
            block += 2 * bit
        bit *= 2


cdef inline void sort_few(int32_t* values, int64_t n) noexcept nogil:
    """Sort up to 64 values that all differ. A value's place is the number of smaller ones."""
    cdef int32_t copy[64]
    cdef int32_t place
    cdef int64_t i, j
    if fp_level == FP_AVX2:
        fp_sort_few_avx2(values, <int>n)
        return
    for i in range(n):
        copy[i] = values[i]
    for i in range(n):
        place = 0
        for j in range(n):
            place += copy[j] < copy[i]
        values[place] = copy[i]


cdef inline bint covers(
    const uint64_t* column, const uint64_t* words, const int32_t* places, int64_t n, int64_t slack
) noexcept nogil:
    """Whether `column` lacks at most `slack` of the bits in `words`, which sit at `places` in it."""
    cdef int64_t i
    if fp_level == FP_AVX2:
        return fp_covers_avx2(column, words, places, n, slack)
    for i in range(n):
        slack -= popcount(words[i] & ~column[places[i]])
        if slack < 0:
            return False
    return True


cdef inline int64_t drain_counters(
    int32_t* counters, int64_t first, int64_t limit, int32_t least, int32_t* places, int32_t* counts
) noexcept nogil:
    """List the counters in [first, limit) that reach `least`, zero them all, and return how many were listed.

    Each array needs LANES entries to spare, and the counters past `limit` must be zero.
    """
    cdef int64_t i, n = 0
    if fp_level == FP_AVX2:
        return fp_drain_counters_avx2(counters, first, limit, least, places, counts)
    for i in range(first, limit):
        places[n], counts[n] = <int32_t>i, counters[i]
        n += counters[i] >= least
        counters[i] = 0
    return n


cdef inline int64_t places_reaching(const float* values, int64_t n, float least, int32_t* places) noexcept nogil:
    """List the places of the values that reach `least`, and return how many. Both arrays need LANES to spare."""
    cdef int64_t i, found = 0
    if fp_level == FP_AVX2:
        return fp_places_reaching_avx2(values, n, least, places)
    for i in range(n):
        places[found] = <int32_t>i
        found += values[i] >= least
    return found


cdef inline void add_common_bits(
    const uint64_t* one, const uint64_t* others, int64_t n_others, int64_t n_words, int32_t* counts
) noexcept nogil:
    """Add to `counts[i]` the number of bits that `one` shares with bitset i of `others`, in their first `n_words`."""
    cdef int64_t other, i
    cdef int32_t count
    if fp_level == FP_AVX2:
        fp_add_common_bits_avx2(one, others, n_others, n_words, counts)
        return
    for other in range(n_others):
        count = 0
        for i in range(n_words):
            count += popcount(one[i] & others[other * BITSET_WORDS + i])
        counts[other] += count
