cimport cython
from libc.stdint cimport int64_t, uint64_t

from capture.decode.packet cimport Packet
from capture.flows.flow cimport Endpoint, Flow

cdef uint64_t LOW_32_BITS


@cython.final
cdef class FlowTable:
    cdef list _buckets
    cdef int64_t _seed, _flow_count
    cdef Flow _last_match

    cpdef int64_t hash_packet(self, Packet packet) except -1
    @cython.locals(flow=Flow)
    cpdef Flow find_flow(self, Packet packet)
    @cython.locals(chained_flow=Flow, next_flow=Flow)
    cpdef int add(self, Flow flow) except -1
    @cython.locals(previous=Flow)
    cpdef int remove(self, Flow flow) except -1
    cdef void _link_flow(self, Flow flow)
    cdef int64_t _hash_endpoint(self, uint64_t address_high, uint64_t address_low, int port) except -1


cdef bint _matches_packet(Flow flow, Packet packet) noexcept
cpdef bint is_packet_source(Endpoint endpoint, Packet packet) noexcept
cdef bint _is_packet_destination(Endpoint endpoint, Packet packet) noexcept
cdef int64_t _combine_hash(int64_t hash_code, int64_t word) noexcept
