cimport cython
from libc.stdint cimport int64_t

from capture.decode.packet cimport Packet

cdef int64_t SLOT_COUNT, MAX_DUPLICATE_DELAY, MAX_BRIDGE_DELAY, UNNAMED_INTERFACE


@cython.final
cdef class DuplicateFilter:
    cdef readonly int64_t duplicate_count
    cdef int64_t[::1] _slots

    @cython.locals(hash_code=int64_t, index=Py_ssize_t, max_delay=int64_t)
    cpdef bint is_duplicate(self, Packet packet, Py_ssize_t ip_offset) except -1


@cython.locals(hash_code=int64_t, word=int64_t, offset=Py_ssize_t)
cdef int64_t _hash_headers(Packet packet, Py_ssize_t ip_offset) except -1
