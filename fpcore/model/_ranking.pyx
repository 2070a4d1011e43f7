"""Turns baskets of item codes into baskets of ranks, as `RankedBaskets` in ranked.py holds them.

A tally is one item's count in one segment. The first pass finds the tallies. Python then sorts them, which gives each
its rank, and the second pass writes those ranks into the baskets.
"""

import numpy as np

from libc.stdint cimport int32_t, int64_t, uint32_t

from fpcore.columnar._arrays cimport sort_distinct
from fpcore.runtime._buffer cimport Buffer, release, reserve, reserve_cleared, to_numpy
from fpcore.runtime._cpu cimport prefetch

cdef enum:
    AHEAD = 32  # Memory is fetched this many cells before it is needed.
    # Tables with more entries than these outgrow the cache, so fetching ahead pays.
    CACHED_SIGHTINGS = 50_000
    CACHED_RANKS = 100_000


# What is known of one item code. All zero means that it has not been seen.
cdef struct Sighting:
    int32_t tally   # 1 + the item's tally, in the last segment that had it
    int32_t basket  # 1 + the last basket that had it
    int32_t count   # its count in that segment


cdef struct Tally:
    int32_t item
    int32_t count


def tally_items(int32_t[::1] paths, uint32_t[::1] starts, const int64_t[::1] segment_baskets, int64_t n_items):
    """Drop the repeats within each basket, and count the items of each segment.

    Each item in `paths` is replaced by its tally's number. Returns the tallies' items, their counts, and where each
    segment's tallies start. A lone segment has a tally for every item, even if its count is zero.
    """
    cdef int64_t n_segments = segment_baskets.shape[0] - 1, last_cell = paths.shape[0] - 1
    cdef int64_t[::1] segment_tallies = np.zeros(n_segments + 1, np.int64)
    cdef Buffer sighting_buffer = Buffer(NULL, 0), tally_buffer = Buffer(NULL, 0)
    cdef Sighting* sightings
    cdef Sighting* seen
    cdef Tally* tallies = NULL
    cdef int64_t segment, basket, at, first, written = 1, n_tallies = 0
    cdef bint is_first_in_basket
    try:
        with nogil:
            sightings = <Sighting*>reserve_cleared(&sighting_buffer, n_items, sizeof(Sighting))
            if n_segments == 1:
                # Making every tally now spares the loop below a mispredicted branch for each new item.
                tallies = <Tally*>reserve(&tally_buffer, n_items, sizeof(Tally))
                for at in range(n_items):
                    tallies[at].item = <int32_t>at
                    sightings[at].tally = <int32_t>at + 1
                n_tallies = n_items
            for segment in range(n_segments):
                for basket in range(segment_baskets[segment], segment_baskets[segment + 1]):
                    first = starts[basket]
                    starts[basket] = <uint32_t>written
                    for at in range(first, starts[basket + 1] - 1):
                        if n_items > CACHED_SIGHTINGS:
                            prefetch(sightings + max(paths[min(at + AHEAD, last_cell)], 0))
                        seen = sightings + paths[at]
                        if seen.tally <= segment_tallies[segment]:  # This segment has not had the item before.
                            tallies = <Tally*>reserve(&tally_buffer, n_tallies + 1, sizeof(Tally))
                            tallies[n_tallies] = Tally(item=paths[at], count=0)
                            n_tallies += 1
                            seen.tally, seen.count = <int32_t>n_tallies, 0
                        # A repeat is written too, and the next cell overwrites it. That spares a branch.
                        is_first_in_basket = seen.basket != basket + 1
                        seen.basket = <int32_t>basket + 1
                        seen.count += is_first_in_basket
                        paths[written] = seen.tally - 1
                        written += is_first_in_basket
                    paths[written] = -1
                    written += 1
                for at in range(segment_tallies[segment], n_tallies):
                    tallies[at].count = sightings[tallies[at].item].count
                segment_tallies[segment + 1] = n_tallies
            starts[starts.shape[0] - 1] = <uint32_t>written
        found = to_numpy(&tally_buffer, n_tallies, [("item", np.int32), ("count", np.int32)])
        return found["item"].copy(), found["count"].copy(), np.asarray(segment_tallies)
    finally:
        release(&sighting_buffer)
        release(&tally_buffer)


def rank_baskets(int32_t[::1] paths, const uint32_t[::1] starts, const int32_t[::1] ranks):
    """Replace each entry of these baskets by its rank, and sort each basket."""
    cdef int64_t basket, at, first, end, last_cell = starts[starts.shape[0] - 1] - 1
    cdef Buffer scratch = Buffer(NULL, 0)
    try:
        with nogil:
            for basket in range(starts.shape[0] - 1):
                first, end = starts[basket], starts[basket + 1] - 1
                for at in range(first, end):
                    if ranks.shape[0] > CACHED_RANKS:
                        prefetch(&ranks[max(paths[min(at + AHEAD, last_cell)], 0)])
                    paths[at] = ranks[paths[at]]
                sort_distinct(&paths[first], end - first, ranks.shape[0], &scratch)
    finally:
        release(&scratch)


def find_cells(
    const int32_t[::1] paths, const uint32_t[::1] starts, const int32_t[::1] baskets, const int32_t[::1] ranks
):
    """The cell in which each basket holds the rank beside it, as it must. If either is -1, the cell is 0."""
    cdef int64_t i, first, size, half, n = baskets.shape[0]
    cdef uint32_t[::1] cells = np.zeros(n, np.uint32)
    with nogil:
        for i in range(n):
            prefetch(&starts[max(baskets[min(i + AHEAD, n - 1)], 0)])
            prefetch(&paths[0] + starts[max(baskets[min(i + AHEAD // 2, n - 1)], 0)])
            if baskets[i] < 0 or ranks[i] < 0:
                continue
            first = starts[baskets[i]]
            size = starts[baskets[i] + 1] - 1 - first
            while size > 1:  # This is a binary search whose only branch is the loop's own.
                half = size // 2
                first += half * (paths[first + half] <= ranks[i])
                size -= half
            cells[i] = <uint32_t>first
    return np.asarray(cells)
