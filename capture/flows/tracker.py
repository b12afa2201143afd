"""Group packets into flows.

Each packet is decoded, looked up in the table of open flows, and counted. A flow starts with its first packet, which
also determines the opener. It ends when it has been idle for longer than the timeout of its state, or when a new SYN
reuses its ports.

The tracker never reads a clock. Whether a packet continues a flow depends only on packet timestamps, and the
periodic expiry scan removes only the flows that no packet could continue. Replaying a recording therefore gives the
same flows as the live capture.
"""

from capture.constants import (
    ACK,
    FIN,
    ICMP,
    ICMP_ECHO_REPLY,
    ICMPV6,
    ICMPV6_ECHO_REPLY,
    INBOUND,
    OUTBOUND,
    PAYLOAD_PRIVATE,
    RST,
    SECOND,
    SEEN_LOCAL,
    SEEN_REMOTE,
    SLOT_DURATION,
    SYN,
    TCP,
    UDP,
)
from capture.decode.decoder import PacketDecoder
from capture.decode.packet import Packet, PacketSource
from capture.flows.client_sockets import ClientSocketTable
from capture.flows.flow import Endpoint, Flow
from capture.flows.flow_table import FlowTable, is_packet_source
from capture.hostnames.extractor import HostNameExtractor
from capture.hostnames.normalization import format_packed_address

MAX_OPEN_FLOWS = 100_000
CLOSED_FLOW_EVICTION_THRESHOLD = 1000
ADDRESS_CACHE_SIZE = 4093
EXPIRY_SCAN_INTERVAL = 10 * SECOND
NAMING_INTERVAL = 10 * SECOND
"""Minimum interval between two searches of the resolved names for one flow, unless its owner changes."""
EAGER_OWNER_QUERY_COUNT = 8

COMMON_SERVICE_PORTS = frozenset(
    {22, 25, 53, 67, 80, 123, 443, 445, 993, 1194, 1900, 2049, 3306, 3389, 3478}
    | {5222, 5223, 5228, 5353, 5355, 5432, 8080, 8443}
)
"""Ports that identify the server of a flow whose first packet was not captured."""
MAX_COMMON_SERVICE_PORT = max(COMMON_SERVICE_PORTS)
FIRST_UNPRIVILEGED_PORT = 1024

# What `_rank_port` adds to the ports that are not in `COMMON_SERVICE_PORTS`.
PRIVILEGED_PORT_RANK = 0x10000
UNPRIVILEGED_PORT_RANK = 0x20000


class FlowTracker:
    def __init__(self) -> None:
        self.decoder = PacketDecoder()
        self.hostname_extractor = HostNameExtractor()
        self.evicted_count = 0
        """Number of flows that were ended early to stay within `MAX_OPEN_FLOWS`."""
        self._table = FlowTable()
        self._client_sockets = ClientSocketTable()
        self._open_flows: list[Flow] = []
        """Also holds the flows that have ended since the last expiry scan."""
        self._ended_flows: list[Flow] = []
        self._last_scan_time = 0
        self._packets_since_scan = 0
        self._address_cache: list[Endpoint | None] = [None] * ADDRESS_CACHE_SIZE
        """Direct-mapped by address: an endpoint whose formatted `ip` can be reused without allocating a key."""

    def consume_packets(self, source: PacketSource, until: int, max_count: int) -> bool:
        """Track the current packet of `source` and its successors, up to the timestamp `until` or `max_count` packets.

        Return False if `source` is exhausted. Otherwise its current packet is the first one that was not tracked.
        """
        for _ in range(max_count):
            self.track_packet(source)
            if not source.advance():
                return False
            if source.packet.timestamp > until:
                break
        return True

    def track_packet(self, source: PacketSource) -> None:
        """Decode the current packet of `source`, and add it to its flow."""
        packet = self.decoder.decode(source.packet)
        if packet is not None:
            flow = self.get_or_create_flow(packet)
            if packet.is_annotated:
                _assign_owners(source, packet, flow)
            self.process_packet(packet, flow)

    def get_or_create_flow(self, packet: Packet) -> Flow:
        """Return the flow that `packet` continues, or else a new one. The packet is not counted."""
        self._packets_since_scan += 1
        # A scan visits every open flow. Requiring one packet for every 8 of them bounds its cost per packet.
        is_scan_recent = -EXPIRY_SCAN_INTERVAL <= packet.timestamp - self._last_scan_time <= EXPIRY_SCAN_INTERVAL
        if not is_scan_recent and self._packets_since_scan * 8 > len(self._open_flows):
            self.expire_flows(packet.timestamp)
        flow = self._table.find_flow(packet)
        if flow is not None:
            if not flow.is_expired(packet.timestamp) and not _is_new_handshake(packet, flow):
                return flow
            self._end_flow(flow)
        return self._create_flow(packet)

    def process_packet(self, packet: Packet, flow: Flow) -> int:
        """Count `packet` in `flow`, and search its payload for host names. Return its `PAYLOAD_` class."""
        sender = self.count_packet(packet, flow)
        if packet.timestamp - flow.named_at > NAMING_INTERVAL or _has_new_process(flow):
            self._assign_names(flow, packet.timestamp)
        if packet.payload_offset >= packet.end:
            return PAYLOAD_PRIVATE
        return self.hostname_extractor.inspect_payload(packet, flow, sender)

    def count_packet(self, packet: Packet, flow: Flow) -> Endpoint:
        """Count `packet` in `flow` without reading its payload. Return the endpoint that sent it."""
        sender = flow.opener
        receiver = flow.responder
        if not is_packet_source(sender, packet):
            sender, receiver = receiver, sender
        _update_flow(packet, flow, sender, receiver)
        if packet.protocol == UDP:
            self._client_sockets.record_datagram(flow, sender, packet.timestamp)
        return sender

    def expire_flows(self, now: int) -> None:
        """End the flows whose idle timeout has passed at `now`."""
        self._last_scan_time = now
        self._packets_since_scan = 0
        remaining_flows = []
        for flow in self._open_flows:
            if not flow.has_ended and flow.is_expired(now):
                self._end_flow(flow)
            if not flow.has_ended:
                remaining_flows.append(flow)
        self._open_flows = remaining_flows

    def evict_closed_flows(self, before: int) -> None:
        """End the closed flows that have been idle since `before`, instead of waiting for their late packets.

        This applies only during a burst of short flows, when over `CLOSED_FLOW_EVICTION_THRESHOLD` are tracked.
        """
        if len(self._open_flows) > CLOSED_FLOW_EVICTION_THRESHOLD:
            for flow in self._open_flows:
                if flow.is_closed and not flow.has_ended and flow.end_time < before:
                    self._end_flow(flow)
            self.expire_flows(self._last_scan_time)

    def end_all_flows(self, now: int) -> None:
        """End every flow, because the capture ends at `now`. Those that have not expired are marked as truncated."""
        self.expire_flows(now)
        for flow in self._open_flows:
            flow.is_truncated = True
        self.expire_flows(1 << 62)

    def pop_ended_flows(self) -> list[Flow]:
        """Return the flows that have ended since the last call."""
        ended_flows = self._ended_flows
        self._ended_flows = []
        return ended_flows

    def _create_flow(self, packet: Packet) -> Flow:
        if len(self._open_flows) >= MAX_OPEN_FLOWS:
            self._evict_excess_flows(packet.timestamp)
        sender = self._create_endpoint(packet.ip_version, packet.source_high, packet.source_low, packet.source_port)
        receiver = self._create_endpoint(
            packet.ip_version, packet.destination_high, packet.destination_low, packet.destination_port
        )
        receiver.is_link_broadcast = packet.is_link_broadcast and _can_be_broadcast(receiver)
        if _is_from_responder(packet, receiver):
            flow = Flow(receiver, sender)
        else:
            flow = Flow(sender, receiver)
            if packet.protocol == UDP:
                flow.is_solicited = self._client_sockets.is_expecting_reply(receiver, packet.timestamp)
        flow.hash_code = self._table.hash_packet(packet)
        flow.protocol = packet.protocol
        flow.echo_id = packet.echo_id
        flow.start_time = flow.end_time = flow.slot_start_time = packet.timestamp
        self._table.add(flow)
        self._open_flows.append(flow)
        return flow

    def _create_endpoint(self, ip_version: int, address_high: int, address_low: int, port: int) -> Endpoint:
        endpoint = Endpoint()
        endpoint.ip_version = ip_version
        endpoint.address_high = address_high
        endpoint.address_low = address_low
        endpoint.port = port
        index = (address_high ^ address_low) % ADDRESS_CACHE_SIZE
        cached = self._address_cache[index]
        if (
            cached is not None
            and cached.address_low == address_low
            and cached.address_high == address_high
            and cached.ip_version == ip_version
        ):
            endpoint.ip = cached.ip
        else:
            packed = int.to_bytes(address_high, 8) + int.to_bytes(address_low, 8)
            endpoint.ip = format_packed_address(packed[12:] if ip_version == 4 else packed)
            self._address_cache[index] = endpoint
        return endpoint

    def _assign_names(self, flow: Flow, now: int) -> None:
        flow.named_at = now
        self.hostname_extractor.assign_resolved_name(flow.opener, flow.responder)
        self.hostname_extractor.assign_resolved_name(flow.responder, flow.opener)
        flow.opener.process_at_naming = flow.opener.process
        flow.responder.process_at_naming = flow.responder.process

    def _end_flow(self, flow: Flow) -> None:
        flow.has_ended = True
        self._table.remove(flow)
        self.hostname_extractor.discard_stream(flow.opener)
        self.hostname_extractor.discard_stream(flow.responder)
        self._ended_flows.append(flow)

    def _evict_excess_flows(self, now: int) -> None:
        """Reduce the open flows to 75% of `MAX_OPEN_FLOWS`.

        The flows that would expire first are evicted, so a flood displaces its own flows and not established ones.
        """
        self.expire_flows(now)
        excess_count = len(self._open_flows) - MAX_OPEN_FLOWS * 3 // 4
        if excess_count > 0:
            for flow in sorted(self._open_flows, key=Flow.get_expiry_time)[:excess_count]:
                self.evicted_count += not flow.is_closed
                self._end_flow(flow)
            self.expire_flows(now)


def _update_flow(packet: Packet, flow: Flow, sender: Endpoint, receiver: Endpoint) -> None:
    """Update the counters and TCP state of `flow`, and the locality of its endpoints."""
    if packet.timestamp - flow.slot_start_time >= SLOT_DURATION:
        flow.start_slot(packet.timestamp)
    flow.packet_count += packet.frame_count
    flow.start_time = min(flow.start_time, packet.timestamp)
    flow.end_time = max(flow.end_time, packet.timestamp)
    sender.bytes_sent += packet.ip_length
    sender.mac = packet.source_mac
    if packet.direction == OUTBOUND:
        sender.locality |= SEEN_LOCAL
        receiver.locality |= SEEN_REMOTE
    elif packet.direction == INBOUND:
        sender.locality |= SEEN_REMOTE
        if packet.is_unicast:
            receiver.locality |= SEEN_LOCAL
    if packet.protocol == TCP:
        if not packet.flags & SYN:
            flow.is_established = True
        elif not packet.flags & ACK and sender is flow.opener:
            flow.first_sequence = packet.sequence + 1
        if packet.flags & FIN:
            sender.has_sent_fin = True
        if packet.flags & RST or (sender.has_sent_fin and receiver.has_sent_fin):
            flow.is_closed = True


def _has_new_process(flow: Flow) -> bool:
    return (
        flow.opener.process is not flow.opener.process_at_naming
        or flow.responder.process is not flow.responder.process_at_naming
    )


def _assign_owners(source: PacketSource, packet: Packet, flow: Flow) -> None:
    """Query `source` for missing owners: on the first annotated packets, then when their count is a power of 2."""
    flow.annotated_packet_count += 1
    count = flow.annotated_packet_count
    if packet.overrides_owners or count <= EAGER_OWNER_QUERY_COUNT or count & (count - 1) == 0:
        for endpoint in (flow.opener, flow.responder):
            if endpoint.process is None or packet.overrides_owners:
                endpoint.process = source.get_owner(packet, is_packet_source(endpoint, packet))


def _is_new_handshake(packet: Packet, flow: Flow) -> bool:
    """Return whether `packet` is a SYN that reuses the ports of `flow`, and not a retransmission."""
    if packet.protocol != TCP or packet.flags & (SYN | ACK) != SYN:
        return False
    if flow.opener.has_sent_fin and flow.responder.has_sent_fin:
        return True
    return flow.is_established and packet.sequence + 1 != flow.first_sequence


def _is_from_responder(packet: Packet, receiver: Endpoint) -> bool:
    """Return whether `packet`, the first captured packet of its flow, was sent by the responder."""
    if packet.protocol == TCP:
        if packet.flags & SYN:
            return packet.flags & ACK != 0
        return _rank_port(packet.source_port) < _rank_port(packet.destination_port)
    if packet.protocol == UDP:
        is_from_service = _rank_port(packet.source_port) < UNPRIVILEGED_PORT_RANK <= _rank_port(packet.destination_port)
        return is_from_service and not _is_to_group(packet, receiver)
    if packet.protocol == ICMP:
        return packet.flags == ICMP_ECHO_REPLY
    return packet.protocol == ICMPV6 and packet.flags == ICMPV6_ECHO_REPLY


def _rank_port(port: int) -> int:
    """Return a rank that is lower the more likely `port` is to belong to a server."""
    if port <= MAX_COMMON_SERVICE_PORT and port in COMMON_SERVICE_PORTS:
        return port
    return port + (PRIVILEGED_PORT_RANK if port < FIRST_UNPRIVILEGED_PORT else UNPRIVILEGED_PORT_RANK)


def _can_be_broadcast(endpoint: Endpoint) -> bool:
    """Require a non-multicast IPv4 address that ends in two 1 bits, because some links broadcast every frame."""
    return endpoint.ip_version == 4 and endpoint.address_low >> 28 & 0xF != 0xE and endpoint.address_low & 3 == 3


def _is_to_group(packet: Packet, receiver: Endpoint) -> bool:
    """Return whether `packet` is a broadcast or a multicast."""
    if receiver.is_link_broadcast:
        return True
    zone = packet.prefixes.get_zone(receiver.ip)
    return zone == "multicast" or (zone == "broadcast" and not (packet.is_unicast and packet.direction == INBOUND))
