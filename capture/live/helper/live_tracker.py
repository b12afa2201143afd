"""Feed live packets to the flow tracker, and add what only the running system knows.

That is which endpoints are local, which processes own them, and which packets are duplicates. A packet is
captured again on each interface that it crosses, so each endpoint's packets are counted on one interface only.
After network address translation (NAT) a packet starts a second flow, which is recognized by its first packet
and hidden.
"""

from capture.bounded_cache import BoundedCache
from capture.constants import INBOUND, OUTBOUND, SECOND, TCP
from capture.decode.packet import Packet
from capture.flows import flow_table
from capture.flows.flow import Endpoint, Flow
from capture.flows.flow_batch import assign_zone, pack_flows
from capture.flows.tracker import FlowTracker
from capture.live.helper.recorder import LiveRecorder
from capture.live.helper.tunnel_detector import TunnelDetector
from capture.live.interfaces import NetworkInterfaces
from capture.live.messages import ConnectionUpdate
from capture.live.socket_owners.resolver import OwnerResolver
from capture.live.sources.live_source import LiveSource
from capture.process import Process
from capture.zones import is_loopback

MAX_BATCH_PACKET_COUNT = 20_000
REROUTE_IDLE_TIME = SECOND // 2
"""An endpoint is counted on another interface only after its current one has been idle for this long."""
MAX_NAT_DELAY = SECOND
"""The maximum time between a flow's first packet and its translated copy."""
MAX_SIGNATURE_COUNT = 512
SIGNATURE_PAYLOAD_SIZE = 16
EAGER_LOOKUP_PACKET_COUNT = 4
"""An unknown owner is looked up again at each of this many packets, and then whenever the packet count doubles."""


class LiveTracker:
    def __init__(self, source: LiveSource, resolver: OwnerResolver, interfaces: NetworkInterfaces) -> None:
        self.tracker = FlowTracker()
        self.recorder: LiveRecorder | None = None
        self._source = source
        self._resolver = resolver
        self._interfaces = interfaces
        self._tunnel_detector = TunnelDetector()
        self._flows_by_signature: BoundedCache[object, Flow] = BoundedCache(MAX_SIGNATURE_COUNT)
        self._changed_flows: list[Flow] = []
        self._handovers = resolver.handovers
        self._last_serial = 0

    def drain_source(self) -> bool:
        """Track one batch of packets. Return whether the source has no more packets for now."""
        self._resolver.process_events()
        self._handovers = self._resolver.handovers
        self._source.packet.prefixes = self._interfaces.prefixes
        for _ in range(MAX_BATCH_PACKET_COUNT):
            if not self._source.advance():
                return True
            packet = self.tracker.decoder.decode(self._source.packet)
            if packet is not None:
                self._track_packet(packet)
        return False

    def count_changed_flows(self) -> int:
        return len(self._changed_flows)

    def pop_updates(self) -> list[ConnectionUpdate]:
        """Return the connections that have changed since the last call: one for each local endpoint of a flow.

        The responder's connection has the flow's serial number, and the opener's has the preceding number.
        """
        updates: list[ConnectionUpdate] = []
        batch = pack_flows(self._changed_flows)
        for index, flow in enumerate(self._changed_flows):
            flow.is_changed = False
            if not flow.serial:
                self._last_serial += 2
                flow.serial = self._last_serial
            if flow.opener.is_local:
                connection = batch.build_connection(index, True, True)
                assign_zone(connection, flow.responder.zone)
                updates.append((flow.serial - 1, None if flow.is_hidden else connection))
            if flow.responder.is_local:
                connection = batch.build_connection(index, False, True)
                assign_zone(connection, flow.opener.zone)
                updates.append((flow.serial, None if flow.is_hidden else connection))
        self._changed_flows = []
        return updates

    def pop_ended_serials(self) -> list[int]:
        """Return the serial numbers of the connections that have ended since the last call.

        Call `pop_updates` first, because that assigns the serial numbers.
        """
        serials = []
        for flow in self.tracker.pop_ended_flows():
            if flow.serial and flow.opener.is_local:
                serials.append(flow.serial - 1)
            if flow.serial and flow.responder.is_local:
                serials.append(flow.serial)
        return serials

    def _track_packet(self, packet: Packet) -> None:
        flow = self.tracker.get_or_create_flow(packet)
        sender = flow.opener
        receiver = flow.responder
        if not flow_table.is_packet_source(sender, packet):
            sender, receiver = receiver, sender
        if sender.interface_index != packet.interface_index:
            if sender.interface_index and packet.timestamp - sender.last_sent_at < REROUTE_IDLE_TIME:
                return
            sender.interface_index = packet.interface_index
        sender.last_sent_at = packet.timestamp
        if not flow.packet_count:
            self._initialize_flow(packet, flow, sender, receiver)
        elif flow.packet_count <= EAGER_LOOKUP_PACKET_COUNT or flow.packet_count & (flow.packet_count - 1) == 0:
            self._resolve_owner(flow, sender, receiver)
            self._resolve_owner(flow, receiver, sender)
        if self._handovers:
            self._apply_handover(flow, sender, receiver)
            self._apply_handover(flow, receiver, sender)
        if flow.is_hidden:
            self.tracker.count_packet(packet, flow)
            return
        if sender.is_local and not receiver.is_local:
            self._detect_tunnel(packet, flow, sender)
        packet.direction = OUTBOUND if sender.is_local else INBOUND if receiver.is_local else 0
        payload_class = self.tracker.process_packet(packet, flow)
        if sender.is_local or receiver.is_local:
            self._mark_changed(flow)
        if self.recorder is not None:
            self.recorder.write_packet(packet, flow, sender, receiver, payload_class)
        flow.has_new_owner = False

    def _initialize_flow(self, packet: Packet, flow: Flow, sender: Endpoint, receiver: Endpoint) -> None:
        """Determine the zone, locality and owner of both endpoints from the flow's first packet."""
        receiver.zone = self._interfaces.get_zone(receiver.ip)
        is_to_group = receiver.zone in ("multicast", "broadcast")
        if not (self._has_local_address(sender) or is_to_group or self._has_local_address(receiver)):
            self._interfaces.refresh(is_urgent=True)  # one of the addresses may have just been assigned
            self._source.packet.prefixes = self._interfaces.prefixes
            packet.prefixes = self._interfaces.prefixes
            receiver.zone = self._interfaces.get_zone(receiver.ip)
        sender.zone = self._interfaces.get_zone(sender.ip)
        sender.is_local = self._has_local_address(sender) or (
            packet.direction == OUTBOUND and sender.ip in ("0.0.0.0", "::")
        )
        receiver.is_local = self._has_local_address(receiver)
        self._resolve_owner(flow, sender, receiver)
        if receiver.is_local or not is_to_group:
            self._resolve_owner(flow, receiver, sender)
        if (sender.is_local or receiver.is_local) and not is_loopback(sender.ip):
            self._hide_nat_duplicate(packet, flow)

    def _has_local_address(self, endpoint: Endpoint) -> bool:
        return endpoint.ip in self._interfaces.addresses or is_loopback(endpoint.ip)

    def _resolve_owner(self, flow: Flow, endpoint: Endpoint, peer: Endpoint) -> None:
        """Look up the process that owns `endpoint`, unless it is already identified.

        A container's address is on no interface of this namespace. Its endpoint becomes local if it has an owner.
        """
        current_owner = endpoint.process
        if current_owner is not None and (current_owner.pid is not None or current_owner.is_tunnel):
            return
        if flow.packet_count and not endpoint.is_local:
            return
        flow_key = flow.protocol, endpoint.ip, endpoint.port or flow.echo_id, peer.ip, peer.port
        owner = self._resolver.find_owner(flow_key, endpoint is flow.opener, endpoint.is_local)
        if owner.pid is not None or (endpoint.is_local and current_owner is None):
            _assign_owner(flow, endpoint, owner)

    def _apply_handover(self, flow: Flow, endpoint: Endpoint, peer: Endpoint) -> None:
        """Credit `endpoint` to a process that has begun to use a socket that another process created."""
        new_owner = self._handovers.pop((flow.protocol, endpoint.ip, endpoint.port, peer.ip, peer.port), None)
        if new_owner is not None and not (endpoint.process is not None and endpoint.process.is_tunnel):
            _assign_owner(flow, endpoint, new_owner)

    def _hide_nat_duplicate(self, packet: Packet, flow: Flow) -> None:
        """If `flow` is an earlier flow after NAT, hide one of the two. A flow with an owner is never hidden."""
        if not (packet.ip_id or packet.protocol == TCP):
            return
        payload_prefix = packet.read_bytes(packet.payload_offset, packet.end)[:SIGNATURE_PAYLOAD_SIZE]
        # NAT changes addresses and ports, but none of these values.
        signature = packet.protocol, packet.ip_length, packet.ip_id, packet.sequence, payload_prefix
        earlier_flow = self._flows_by_signature.get(signature)
        if (
            earlier_flow is None
            or packet.interface_index in (earlier_flow.opener.interface_index, earlier_flow.responder.interface_index)
            or packet.timestamp - earlier_flow.start_time > MAX_NAT_DELAY
        ):
            self._flows_by_signature.put(signature, flow)
        elif not _has_owner(flow):
            flow.is_hidden = True
        elif not _has_owner(earlier_flow):
            earlier_flow.is_hidden = True
            self._mark_changed(earlier_flow)

    def _detect_tunnel(self, packet: Packet, flow: Flow, sender: Endpoint) -> None:
        """Mark the owner of `sender` as a tunnel once its outbound packets show that `flow` carries a VPN."""
        if self._source.is_tunnel_interface:
            self._tunnel_detector.add_inner_packet(packet)
        elif self._tunnel_detector.is_carrier(packet, flow):
            owner = sender.process or Process()
            if not owner.is_tunnel:
                _assign_owner(flow, sender, owner._replace(is_tunnel=True, unknown_because=""))

    def _mark_changed(self, flow: Flow) -> None:
        if not flow.is_changed:
            flow.is_changed = True
            self._changed_flows.append(flow)


def _assign_owner(flow: Flow, endpoint: Endpoint, owner: Process) -> None:
    endpoint.process = owner
    endpoint.is_local = True
    flow.has_new_owner = True


def _has_owner(flow: Flow) -> bool:
    opener = flow.opener.process
    responder = flow.responder.process
    return (opener is not None and opener.pid is not None) or (responder is not None and responder.pid is not None)
