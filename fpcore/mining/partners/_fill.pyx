"""Makes each list of its pins, then its partners, then best sellers. `fill.py` says what a pool is."""

import numpy as np

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.string cimport memcpy

from fpcore.mining.partners._heap cimport Candidate, push, replace_worst, scored
from fpcore.mining.partners._limits cimport ListLimits
from fpcore.runtime._buffer cimport release, reserve_cleared


@cython.final
cdef class SellerPools:
    def __cinit__(self, *, starts, sellers, places, next_alike, next_heads):
        self.places = places
        self.starts, self.sellers, self.next_alike, self.next_heads = starts, sellers, next_alike, next_heads


@cython.final
cdef class Filler:
    """The working memory for drawing on pools within some limits. One thread at a time may use it."""

    def __cinit__(self, SellerPools pools, ListLimits limits):
        cdef int64_t length = np.max(limits.categories, initial=0) + 1
        self.pools, self.limits = pools, limits
        self.cursors = <Candidate*>reserve_cleared(&self.by_category, length, sizeof(Candidate) + sizeof(int32_t))
        self.n_listed = <int32_t*>(self.cursors + length)

    def __dealloc__(self):
        release(&self.by_category)

    cdef inline bint has_room(self, int32_t item) noexcept nogil:
        if not self.limits.has_cap or self.limits.categories[item] < 0:
            return True
        return self.n_listed[self.limits.categories[item]] < self.limits.cap

    cdef void count(self, int32_t item, int32_t change) noexcept nogil:
        """Count an item towards its category's cap, or with a change of -1 take that back."""
        if self.limits.has_cap and self.limits.categories[item] >= 0:
            self.n_listed[self.limits.categories[item]] += change

    cdef int64_t take(
        self, int64_t pool, int32_t barred_category, const uint8_t* is_taken, int64_t wanted, int32_t* taken
    ) noexcept nogil:
        """List up to `wanted` of the pool's best sellers that are not marked as taken, and return how many.

        It merges the pool's chains, and drops one as soon as its category is full or barred. So a list that cannot be
        filled does not cost a walk through the whole pool. A negative `barred_category` bars none.
        """
        cdef int64_t at, n_taken = 0, n_cursors = 0, head = self.pools.starts[pool]
        cdef int32_t seller, following
        while n_taken < wanted:
            if n_cursors and self.cursors[0].item < head:
                at, n_cursors = self.cursors[0].item, n_cursors - 1
                replace_worst(self.cursors, n_cursors, self.cursors[n_cursors])
            elif head < self.pools.starts[pool + 1]:
                at, head = head, self.pools.next_heads[head]
            else:
                break
            seller, following = self.pools.sellers[at], self.pools.next_alike[at]
            if not self.has_room(seller) or 0 <= barred_category == self.limits.categories[seller]:
                continue
            if not is_taken[seller]:
                taken[n_taken] = seller
                n_taken += 1
                self.count(seller, 1)
            if following >= 0:
                push(self.cursors, n_cursors, scored(following, following))
                n_cursors += 1
        for at in range(n_taken):
            self.count(taken[at], -1)
        return n_taken

    cdef void mark_blocked(self, int64_t left, uint8_t* is_taken, bint mark) noexcept nogil:
        cdef int64_t at
        if self.limits.has_blocks:
            for at in range(self.limits.block_starts[left], self.limits.block_starts[left + 1]):
                is_taken[self.limits.blocked[at]] = mark

    def make_lists(
        self, *, const int32_t[::1] lefts, const int64_t[::1] pin_starts, const int32_t[::1] pins,
        const int32_t[::1] found_lists, const int64_t[::1] found_starts, const Candidate[::1] found,
        const int32_t[::1] pools, const int32_t[::1] barred_categories, int64_t n, Candidate[::1] lists,
    ):
        """Write the lists end to end, and return each one's size. Pins and best sellers have a count of 0.

        `found_starts` goes by the numbers in `found_lists`, and all else, the blocks too, by the lists' own order.
        It stops once `lists` has no room for `n` more.
        """
        cdef int64_t n_items = self.limits.categories.shape[0]
        cdef int64_t[::1] sizes = np.zeros(lefts.shape[0], np.int64)
        cdef uint8_t[::1] is_taken = np.zeros(n_items, np.uint8)
        cdef int32_t[::1] sellers = np.empty(n_items, np.int32)
        cdef bint has_limits = self.limits.has_cap or self.limits.has_blocks or pins.shape[0] > 0
        cdef Candidate* own
        cdef int64_t i, at, first, end, size, n_filled, n_rows = 0
        with nogil:
            for i in range(lefts.shape[0]):
                if n_rows + n > lists.shape[0]:
                    break
                own = &lists[n_rows]
                first, end = found_starts[found_lists[i]], found_starts[found_lists[i] + 1]
                # A list that is lent to many items may hold this one itself.
                if not has_limits and end - first >= n and found_lists[i] == lefts[i]:
                    memcpy(own, &found[first], n * sizeof(Candidate))
                    sizes[i] = n
                    n_rows += n
                    continue

                is_taken[lefts[i]], size = True, 0
                self.mark_blocked(i, &is_taken[0], True)
                for at in range(pin_starts[i], pin_starts[i + 1]):
                    own[size], is_taken[pins[at]] = scored(pins[at], 0), True
                    self.count(pins[at], 1)
                    size += 1
                for at in range(first, end):
                    if size < n and not is_taken[found[at].item] and self.has_room(found[at].item):
                        own[size], is_taken[found[at].item] = found[at], True
                        self.count(found[at].item, 1)
                        size += 1
                n_filled = self.take(pools[i], barred_categories[i], &is_taken[0], n - size, &sellers[0])
                for at in range(n_filled):
                    own[size + at] = scored(sellers[at], 0)
                sizes[i] = size + n_filled
                n_rows += size + n_filled

                is_taken[lefts[i]] = False
                self.mark_blocked(i, &is_taken[0], False)
                for at in range(size):
                    is_taken[own[at].item] = False
                    self.count(own[at].item, -1)
        return np.asarray(sizes)
