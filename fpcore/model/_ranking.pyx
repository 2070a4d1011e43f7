"""From baskets of item codes to baskets of ranks: see `RankedBaskets` in ranked.py."""

import numpy as np

from libc.stdint cimport int32_t, int64_t, uint32_t

from fpcore.runtime._buffer cimport Buffer, release, reserve, reserve_cleared, to_numpy
from fpcore.runtime._cpu cimport prefetch
from fpcore.columnar._sort cimport sort_distinct

cdef enum:
    AHEAD = 32


cdef struct Sighting:
    int32_t tally   # 1 + the item's place among the tallies, as of the last segment that had it
    int32_t basket  # 1 + the last basket that had it
    int32_t count   # in the current segment


cdef struct Tally:
    int32_t item
    int32_t count


def tally_items(int32_t[::1] paths, uint32_t[::1] starts, const int64_t[::1] segment_baskets, int64_t n_items):
    """Drop repeats within each basket, and count the items of each segment.

    Each item in `paths` becomes its place among the tallies. Returns the tallies' items and counts,
    and where each segment's tallies start. A lone segment may have tallies of zero.
    """
    cdef int64_t[::1] segment_tallies = np.zeros(segment_baskets.shape[0], np.int64)
    cdef Buffer sightings = Buffer(NULL, 0), tallies = Buffer(NULL, 0)
    cdef Sighting* seen
    cdef Tally* tally = NULL
    cdef int64_t segment, basket, at, first, written = 1, n_tallies = 0, last_path = paths.shape[0] - 1
    cdef bint fresh
    try:
        with nogil:
            reserve_cleared(&sightings, n_items, sizeof(Sighting))
            if segment_baskets.shape[0] == 2:  # a lone segment has all items or nearly, so spare it the guessing
                tally = <Tally*>reserve(&tallies, n_items, sizeof(Tally))
                for at in range(n_items):
                    tally[at].item, (<Sighting*>sightings.data)[at].tally = <int32_t>at, <int32_t>at + 1
                n_tallies = n_items
            for segment in range(segment_baskets.shape[0] - 1):
                for basket in range(segment_baskets[segment], segment_baskets[segment + 1]):
                    first, starts[basket] = starts[basket], <uint32_t>written
                    for at in range(first, starts[basket + 1] - 1):
                        if n_items > 50_000:
                            prefetch(<Sighting*>sightings.data + max(paths[min(at + AHEAD, last_path)], 0))
                        seen = <Sighting*>sightings.data + paths[at]
                        if seen.tally <= segment_tallies[segment]:
                            tally = <Tally*>reserve(&tallies, n_tallies + 1, sizeof(Tally))
                            tally[n_tallies] = Tally(paths[at], 0)
                            seen.count = 0
                            n_tallies += 1
                            seen.tally = <int32_t>n_tallies
                        fresh = seen.basket != basket + 1
                        seen.basket = <int32_t>basket + 1
                        seen.count += fresh
                        paths[written] = seen.tally - 1
                        written += fresh
                    paths[written] = -1
                    written += 1
                for at in range(segment_tallies[segment], n_tallies):
                    tally[at].count = (<Sighting*>sightings.data)[tally[at].item].count
                segment_tallies[segment + 1] = n_tallies
            starts[starts.shape[0] - 1] = <uint32_t>written
        both = to_numpy(&tallies, 2 * n_tallies, np.int32)
        return both[0::2].copy(), both[1::2].copy(), np.asarray(segment_tallies)
    finally:
        release(&sightings)
        release(&tallies)


def rank_baskets(int32_t[::1] paths, const uint32_t[::1] starts, const int32_t[::1] ranks):
    """Replace each entry of these baskets by its rank, and sort each basket."""
    cdef int64_t basket, at, last = starts[starts.shape[0] - 1] - 1
    cdef Buffer scratch = Buffer(NULL, 0)
    try:
        with nogil:
            for basket in range(starts.shape[0] - 1):
                for at in range(starts[basket], starts[basket + 1] - 1):
                    if ranks.shape[0] > 100_000:
                        prefetch(&ranks[max(paths[min(at + AHEAD, last)], 0)])
                    paths[at] = ranks[paths[at]]
                sort_distinct(&paths[starts[basket]], starts[basket + 1] - 1 - starts[basket], ranks.shape[0], &scratch)
    finally:
        release(&scratch)
