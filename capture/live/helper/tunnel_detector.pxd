cimport cython
from libc.stdint cimport int64_t

from capture.decode.packet cimport Packet
from capture.flows.flow cimport Flow

cdef int INNER_SIZE_COUNT, MAX_DELAY, MIN_OVERHEAD, MAX_OVERHEAD, CARRIER_SCORE, MIN_SCORE


@cython.final
cdef class TunnelDetector:
    cdef int64_t[::1] _inner_sizes
    cdef int _next_index
    cdef int64_t _last_inner_time

    cpdef void add_inner_packet(self, Packet packet)
    @cython.locals(inner_size=int64_t)
    cpdef bint is_carrier(self, Packet packet, Flow flow) except -1
