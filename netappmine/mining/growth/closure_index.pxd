cimport cython
from libc.stdint cimport uint64_t

from netappmine.mining.arrays cimport IntArray, WordArray

cdef uint64_t LOW_HALF_MASK


@cython.final
cdef class ClosureIndex:
    cdef readonly Py_ssize_t size
    cdef list _itemsets
    cdef IntArray _supports
    cdef WordArray _slots
    cdef int _hash_shift

    cdef bint may_contain(self, uint64_t tid_hash) noexcept
    @cython.locals(index=Py_ssize_t, entry=Py_ssize_t)
    cdef bint has_closure(self, tuple prefix, tuple suffix, int support, uint64_t tid_hash) except -1
    cdef int add_closure(self, tuple itemset, int support, uint64_t tid_hash) except -1
    @cython.locals(index=Py_ssize_t)
    cdef inline void _insert_slot(self, uint64_t value) noexcept


@cython.locals(index=Py_ssize_t, size=Py_ssize_t)
cdef bint _is_superset(tuple superset, tuple subset) except -1
