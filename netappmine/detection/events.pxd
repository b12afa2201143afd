cimport cython
from libc.stdint cimport int64_t

cdef int MAX_REFUSAL_BYTES


@cython.final
@cython.no_gc
cdef class EventTarget:
    cdef object _contact
    cdef readonly object actor
    cdef readonly str threat_list, actor_key, ip, proto, host, name, zone, network_group, company, named_network
    cdef readonly tuple service
    cdef readonly int64_t port, burst_key
    cdef readonly bint is_inbound, is_public, is_group_address, is_infrastructure_service, is_dns, is_external, is_stun
    cdef readonly bint is_abusable_service, has_known_operator, is_named_tcp_server, is_local_service, is_generic_service
    cdef public object latest_program
    cdef public int detector_mask


@cython.final
@cython.no_gc
cdef class TrafficEvent:
    cdef readonly EventTarget target
    cdef readonly object program
    cdef public int64_t time, connection_age, bytes_sent, bytes_received
    cdef public bint is_opening, is_listening, is_blocked, is_nxdomain
    cdef public object local_address_hash, blocking_lock, queried_name

    cpdef bint is_answered_by_named_server(self) except -1
