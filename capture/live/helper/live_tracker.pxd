cimport cython
from libc.stdint cimport int64_t

from capture.connection cimport Connection
from capture.decode.packet cimport Packet
from capture.flows cimport flow_table
from capture.flows.flow cimport Endpoint, Flow
from capture.flows.flow_batch cimport FlowBatch, assign_zone, pack_flows
from capture.flows.tracker cimport FlowTracker
from capture.live.helper.tunnel_detector cimport TunnelDetector
from capture.live.sources.live_source cimport LiveSource

cdef int INBOUND, OUTBOUND, TCP, MAX_BATCH_PACKET_COUNT, EAGER_LOOKUP_PACKET_COUNT, SIGNATURE_PAYLOAD_SIZE
cdef int64_t REROUTE_IDLE_TIME, MAX_NAT_DELAY


@cython.final
cdef class LiveTracker:
    cdef readonly FlowTracker tracker
    cdef public object recorder
    cdef LiveSource _source
    cdef object _resolver, _interfaces, _flows_by_signature
    cdef TunnelDetector _tunnel_detector
    cdef dict _handovers
    cdef list _changed_flows
    cdef int64_t _last_serial

    cpdef bint drain_source(self) except -1
    @cython.locals(flow=Flow, batch=FlowBatch, connection=Connection)
    cpdef list pop_updates(self)
    @cython.locals(flow=Flow)
    cpdef list pop_ended_serials(self)
    cdef void _track_packet(self, Packet packet)
    cdef void _initialize_flow(self, Packet packet, Flow flow, Endpoint sender, Endpoint receiver)
    cdef bint _has_local_address(self, Endpoint endpoint) except -1
    cdef void _resolve_owner(self, Flow flow, Endpoint endpoint, Endpoint peer)
    cdef void _apply_handover(self, Flow flow, Endpoint endpoint, Endpoint peer)
    @cython.locals(earlier_flow=Flow, signature=tuple)
    cdef void _hide_nat_duplicate(self, Packet packet, Flow flow)
    cdef void _detect_tunnel(self, Packet packet, Flow flow, Endpoint sender)
    cdef void _mark_changed(self, Flow flow)


cdef void _assign_owner(Flow flow, Endpoint endpoint, object owner)
cdef bint _has_owner(Flow flow) except -1
