cimport cython
from libc.stdint cimport int64_t, uint64_t

from capture.decode.decoder cimport PacketDecoder
from capture.decode.packet cimport Packet, PacketSource
from capture.flows.client_sockets cimport ClientSocketTable
from capture.flows.flow cimport Endpoint, Flow
from capture.flows.flow_table cimport FlowTable, is_packet_source
from capture.hostnames.extractor cimport HostNameExtractor
from capture.hostnames.normalization cimport format_packed_address

cdef int ACK, FIN, RST, SYN, ICMP, ICMPV6, TCP, UDP, ICMP_ECHO_REPLY, ICMPV6_ECHO_REPLY
cdef int INBOUND, OUTBOUND, SEEN_LOCAL, SEEN_REMOTE, PAYLOAD_PRIVATE, EAGER_OWNER_QUERY_COUNT, ADDRESS_CACHE_SIZE
cdef int MAX_COMMON_SERVICE_PORT, FIRST_UNPRIVILEGED_PORT, PRIVILEGED_PORT_RANK, UNPRIVILEGED_PORT_RANK
cdef int64_t SLOT_DURATION, EXPIRY_SCAN_INTERVAL, NAMING_INTERVAL
cdef Py_ssize_t MAX_OPEN_FLOWS, CLOSED_FLOW_EVICTION_THRESHOLD
cdef frozenset COMMON_SERVICE_PORTS


@cython.final
cdef class FlowTracker:
    cdef readonly PacketDecoder decoder
    cdef readonly HostNameExtractor hostname_extractor
    cdef readonly int64_t evicted_count
    cdef FlowTable _table
    cdef ClientSocketTable _client_sockets
    cdef list _open_flows, _ended_flows
    cdef int64_t _last_scan_time, _packets_since_scan
    cdef list _address_cache

    cpdef bint consume_packets(self, PacketSource source, int64_t until, Py_ssize_t max_count) except -1
    cpdef int track_packet(self, PacketSource source) except -1
    cpdef Flow get_or_create_flow(self, Packet packet)
    cpdef int process_packet(self, Packet packet, Flow flow) except -1
    cpdef Endpoint count_packet(self, Packet packet, Flow flow)
    @cython.locals(flow=Flow)
    cpdef void expire_flows(self, int64_t now)
    @cython.locals(flow=Flow)
    cpdef void evict_closed_flows(self, int64_t before)
    @cython.locals(flow=Flow)
    cpdef void end_all_flows(self, int64_t now)
    @cython.locals(flow=Flow)
    cdef Flow _create_flow(self, Packet packet)
    @cython.locals(endpoint=Endpoint, cached=Endpoint, index=Py_ssize_t)
    cdef Endpoint _create_endpoint(self, int ip_version, uint64_t address_high, uint64_t address_low, int port)
    cdef int _assign_names(self, Flow flow, int64_t now) except -1
    cdef int _end_flow(self, Flow flow) except -1
    @cython.locals(flow=Flow)
    cdef void _evict_excess_flows(self, int64_t now)


cdef int _update_flow(Packet packet, Flow flow, Endpoint sender, Endpoint receiver) except -1
cdef bint _has_new_process(Flow flow) noexcept
@cython.locals(endpoint=Endpoint)
cdef void _assign_owners(PacketSource source, Packet packet, Flow flow)
cdef bint _is_new_handshake(Packet packet, Flow flow) noexcept
cdef bint _is_from_responder(Packet packet, Endpoint receiver) except -1
cdef int _rank_port(int port) except -1
cdef bint _can_be_broadcast(Endpoint endpoint) noexcept
cdef bint _is_to_group(Packet packet, Endpoint receiver) except -1
