cimport cython
from libc.stdint cimport int64_t


cdef class StreamBuffer:
    cdef readonly int64_t first_sequence, segment_count
    cdef readonly bytes data
    cdef dict _out_of_order
    cdef Py_ssize_t _out_of_order_size

    @cython.locals(offset=int64_t)
    cpdef bint add_segment(self, int64_t sequence, bytes segment) except -1
    cpdef bint is_full(self) except -1
