cimport cython
from libc.stdint cimport int64_t

from capture.flows.flow cimport Endpoint, Flow
from capture.zones cimport is_loopback

cdef int SEEN_LOCAL, SEEN_REMOTE, TCP


@cython.final
cdef class AddressStats:
    cdef public int64_t flow_count, owned_count, opened_count, local_count, remote_count, mac
    cdef public bint is_unicast, has_unanswered_datagram, is_link_broadcast, is_on_link


@cython.final
cdef class AddressStatsCollector:
    cdef readonly dict stats_by_ip

    @cython.locals(flow=Flow, stats=AddressStats)
    cpdef void add_flows(self, list flows)
    @cython.locals(stats=AddressStats)
    cdef AddressStats _count_endpoint(self, Endpoint endpoint, bint has_owner, int locality)


cdef bint _is_link_scope(Endpoint endpoint) noexcept
