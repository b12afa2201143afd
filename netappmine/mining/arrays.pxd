cimport cython
from libc.stdint cimport uint64_t

cdef Py_ssize_t MAX_SIZE, MAX_RANK_SORT_SIZE


@cython.final
cdef class IntArray:
    cdef int[::1] data
    cdef public Py_ssize_t size
    cdef Py_ssize_t capacity
    cdef object _view

    cpdef int push(self, int value) except -1
    cpdef int reserve_space(self, Py_ssize_t extra_count) except -1
    cpdef int resize(self, Py_ssize_t size) except -1
    cpdef int reset_values(self, Py_ssize_t size, int value) except -1
    cpdef int sort(self, Py_ssize_t start, Py_ssize_t end) except -1
    cpdef list to_list(self)
    @cython.locals(rank=int)
    cdef int _sort_by_rank(self, Py_ssize_t start, Py_ssize_t end) except -1
    @cython.locals(gap=Py_ssize_t)
    cdef void _sort_by_gaps(self, Py_ssize_t start, Py_ssize_t end) noexcept


@cython.final
cdef class WordArray:
    cdef uint64_t[::1] data
    cdef readonly Py_ssize_t size
    cdef Py_ssize_t capacity
    cdef object _view

    cpdef int push(self, uint64_t value) except -1
    cdef int reserve_space(self, Py_ssize_t extra_count) except -1
