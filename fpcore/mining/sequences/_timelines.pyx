"""The loops that lay baskets out as `Timelines`. Baskets come in their histories' order, and so step by step."""

import numpy as np

from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t

from fpcore.runtime._cpu cimport prefetch

cdef enum:
    AHEAD = 8  # What lies scattered in memory is fetched this many turns of a loop before it is needed.


cdef inline void fetch_basket(
    const int32_t* paths, const uint32_t* starts, const int32_t* baskets, int64_t i, int64_t last
) noexcept nogil:
    prefetch(starts + baskets[min(i + 2 * AHEAD, last)])
    prefetch(paths + starts[baskets[min(i + AHEAD, last)]])


def count_ranks(
    const int32_t[::1] paths, const uint32_t[::1] starts, const int32_t[::1] baskets, const int32_t[::1] steps,
    const int32_t[::1] histories, int64_t n_ranks,
):
    """How many steps hold each rank, and how many histories. `steps` has each basket's, and `histories` each step's."""
    n_steps, n_histories = np.zeros((2, n_ranks), np.int32)
    cdef int32_t[::1] step_counts = n_steps, history_counts = n_histories
    cdef int32_t[::1] last_steps = np.full(n_ranks, -1, np.int32), last_histories = np.full(n_ranks, -1, np.int32)
    cdef int64_t i, cell
    cdef int32_t rank, step, history
    with nogil:
        for i in range(baskets.shape[0]):
            fetch_basket(&paths[0], &starts[0], &baskets[0], i, baskets.shape[0] - 1)
            step, history = steps[i], histories[steps[i]]
            for cell in range(starts[baskets[i]], starts[baskets[i] + 1] - 1):
                rank = paths[cell]
                step_counts[rank] += last_steps[rank] != step
                history_counts[rank] += last_histories[rank] != history
                last_steps[rank], last_histories[rank] = step, history
    return n_steps, n_histories


def list_steps(
    const int32_t[::1] paths, const uint32_t[::1] starts, const int32_t[::1] baskets, const int32_t[::1] steps,
    const int32_t[::1] rank_items, const int64_t[::1] item_starts, int32_t[::1] step_sizes,
):
    """The steps that hold each item, item by item. A rank's item is -1 to leave it out. This fills `step_sizes` too."""
    listed = np.empty(item_starts[item_starts.shape[0] - 1], np.int32)
    cdef int32_t[::1] item_steps = listed, last_steps = np.full(item_starts.shape[0], -1, np.int32)
    cdef int64_t[::1] ends = np.array(item_starts)
    cdef int64_t i, cell
    cdef int32_t item, step
    with nogil:
        for i in range(baskets.shape[0]):
            fetch_basket(&paths[0], &starts[0], &baskets[0], i, baskets.shape[0] - 1)
            step = steps[i]
            for cell in range(starts[baskets[i]], starts[baskets[i] + 1] - 1):
                item = rank_items[paths[cell]]
                if item >= 0 and last_steps[item] != step:
                    prefetch(&item_steps[0] + ends[item] + 2 * AHEAD)
                    item_steps[ends[item]] = last_steps[item] = step
                    ends[item] += 1
                    step_sizes[step] += 1
    return listed


def list_items(const int32_t[::1] item_steps, const int64_t[::1] item_starts, const int32_t[::1] step_starts):
    """Each step's items, step by step, and the cell that each entry of `item_steps` has among them."""
    listed, placed = np.empty((2, item_steps.shape[0]), np.int32)
    cdef int32_t[::1] items = listed, cells = placed, ends = np.array(step_starts)
    cdef int64_t i, last = item_steps.shape[0] - 1
    cdef int32_t item
    with nogil:
        for item in range(<int32_t>item_starts.shape[0] - 1):
            for i in range(item_starts[item], item_starts[item + 1]):
                prefetch(&ends[item_steps[min(i + 4 * AHEAD, last)]])
                prefetch(&items[ends[item_steps[min(i + 2 * AHEAD, last)]]])
                cells[i] = ends[item_steps[i]]
                ends[item_steps[i]] += 1
                items[cells[i]] = item
    return listed, placed


def window_ends(const int32_t[::1] histories, const int64_t[::1] times, uint64_t within):
    """For each step, the first later one that is another history's, or more than `within` after it."""
    ends = np.empty(histories.shape[0], np.int32)
    cdef int32_t[::1] found = ends
    cdef int32_t step, end = 0, n = <int32_t>histories.shape[0]
    with nogil:
        for step in range(n):
            while end < n and histories[end] == histories[step] and <uint64_t>times[end] - times[step] <= within:
                end += 1
            found[step] = end
    return ends
