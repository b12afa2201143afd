cimport cython
from libc.stdint cimport int64_t

from capture.connection cimport Connection
from capture.flows.flow cimport DnsLookup, Endpoint, Flow
from capture.zones cimport is_loopback

cdef int ICMP, ICMPV6, TCP, UDP
cdef Py_ssize_t START_TIME, END_TIME, PACKET_COUNT, BYTES_SENT, INT64_ROW_SIZE
cdef Py_ssize_t PROTOCOL, IS_OPEN, HELLO_HOST, HELLO_SOURCE, FINGERPRINT, ACTIVITY, LOOKUP_OFFSET, LOOKUP_COUNT
cdef Py_ssize_t PORT, IP, RESOLVED_NAME, PROCESS, IS_SOLICITED, INT32_ROW_SIZE, INTERN_TABLE_SIZE


@cython.final
cdef class FlowBatch:
    cdef readonly Py_ssize_t flow_count
    cdef tuple _buffers
    cdef int64_t[::1] _int64s
    cdef int[::1] _int32s, _intern_table
    cdef list _objects

    @cython.locals(
        is_local=bytearray, object_index=Py_ssize_t, index=Py_ssize_t, is_opener_local=bint, is_responder_local=bint
    )
    cpdef list build_connections(self, frozenset local_addresses, bint all_hosts)
    @cython.locals(connection=Connection, row64=Py_ssize_t, row32=Py_ssize_t, local=Py_ssize_t, remote=Py_ssize_t)
    cpdef Connection build_connection(self, Py_ssize_t index, bint is_opener, bint is_peer_local)
    cdef object _get_object(self, Py_ssize_t offset)
    @cython.locals(index=Py_ssize_t)
    cdef tuple _read_lookups(self, Py_ssize_t offset, Py_ssize_t count)
    cdef tuple _read_lookup(self, Py_ssize_t offset)
    @cython.locals(
        flow=Flow,
        endpoint=Endpoint,
        lookup=DnsLookup,
        index=Py_ssize_t,
        row64=Py_ssize_t,
        row32=Py_ssize_t,
        side=Py_ssize_t,
        lookup_offset=Py_ssize_t,
    )
    cdef void _write_flows(self, list flows)
    @cython.locals(slot=Py_ssize_t)
    cdef int _intern_object(self, object value) except -1


@cython.locals(batch=FlowBatch, flow=Flow, flow_count=Py_ssize_t, lookup_count=Py_ssize_t)
cpdef FlowBatch pack_flows(list flows)
@cython.locals(connection=Connection)
cpdef void assign_zones(list connections, object get_zone, bint is_empty)
cpdef void assign_zone(Connection connection, str zone)
cdef str _get_protocol_name(int protocol)
cdef tuple _swap_directions(tuple activity)
