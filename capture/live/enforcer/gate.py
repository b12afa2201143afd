"""The unprivileged half of the enforcer: turn kernel events into queries, and verdicts into agent commands.

The kernel sends an event for each flow that needs a verdict, and then queues the packet. The gate reads the
flow's name from the packet and queries the monitor. Once every flow with the packet's addresses has a verdict,
the packet is retried, and the kernel applies the verdict of the packet's own socket.

This module does no I/O. `gate_loop` feeds it.
"""

import time
from collections import Counter, defaultdict, deque
from dataclasses import dataclass, field
from itertools import count

from capture.bounded_cache import BoundedCache
from capture.constants import LINKTYPE_RAW, SYN, TCP, UDP
from capture.decode.decoder import PacketDecoder
from capture.decode.packet import Packet, wrap_payload
from capture.hostnames import dns
from capture.hostnames.client_hello import KNOWN_ECH_PUBLIC_NAMES, MAX_ECH_PUBLIC_NAMES
from capture.hostnames.resolved_names import ResolvedName
from capture.live.bpf import events
from capture.live.bpf.process_table import ProcessTable
from capture.live.enforcer import kernel_abi
from capture.live.enforcer.agent import AgentClient, Opcode
from capture.live.enforcer.handshake import SEQUENCE_MODULUS, Handshake, HandshakeState
from capture.live.enforcer.kernel_abi import Action, FlowEvent, FlowFlags, ProcessMode
from capture.live.enforcer.messages import DnsAnswer, FlowQuery, FlowVerdict, FromEnforcer
from capture.live.enforcer.netfilter import HeldPacket
from capture.process import Process

HANDSHAKE_TIMEOUT_SECONDS = 0.1
"""How long the first part of a handshake is held while the rest is awaited."""
HOLD_TIMEOUT_SECONDS = 1
"""How long an event waits for its packet, which the kernel drops if the queue is full."""
MDNS_PORT = 5353
MAX_FLOWS = 20_000
MAX_QUERIES_IN_FLIGHT = 4
"""For each process. The monitor answers in order, so other processes wait for at most this many of a flood."""
MAX_DEFERRED_HOLDS = 128
"""How many more packets a process may queue after a deferred verdict. All processes share the kernel's queue."""
MAX_UNMATCHED_RETRIES = 100
MAX_IP_PACKET_SIZE = 1 << 16


@dataclass(eq=False)
class ProcessFlow:
    """One process's exchange with one remote endpoint."""

    token: int
    packed_key: bytes
    cookie: int
    is_inbound: bool
    saw_opening: bool
    action: Action | None = None
    was_passed: bool = False
    interface_index: int = 0
    handshake: Handshake = field(default_factory=Handshake)

    def is_continued_by(self, event: FlowEvent) -> bool:
        """Return False if `event` is about a later flow with the same addresses and ports."""
        if event.cookie and self.cookie and event.cookie != self.cookie:
            return False
        is_same_direction = self.is_inbound == (FlowFlags.IS_INBOUND_FLOW in event.flags)
        if FlowFlags.IS_OPENING in event.flags:
            return is_same_direction and not self.was_passed
        return is_same_direction or self.action is not Action.DENY


@dataclass(eq=False)
class Hold:
    """The held packets with the same addresses and ports, and the flows whose verdicts they wait for."""

    deadline: float
    """When to query the unqueried flows even without further packets, by `time.monotonic`."""
    packet_ids: list[int] = field(default_factory=list)
    unqueried: dict[ProcessFlow, int] = field(default_factory=dict)
    """The `event_count` of each flow's latest event."""
    queried: set[ProcessFlow] = field(default_factory=set)


@dataclass
class PendingQuery:
    flow: ProcessFlow
    event_count: int
    is_held: bool
    is_throttled: bool
    inspected_sequence: int
    handshake_state: HandshakeState
    interface_index: int


class Gate:
    def __init__(self, agent: AgentClient, uid: int | None) -> None:
        self.agent = agent
        self.uid = uid
        self.outbox: list[FromEnforcer] = []
        self._processes = ProcessTable()
        self._inherited_processes: dict[int, Process] = {}
        self._decoder = PacketDecoder()
        self._ech_public_names = set(KNOWN_ECH_PUBLIC_NAMES)
        self._flows = BoundedCache[tuple[int, bytes], ProcessFlow](MAX_FLOWS)
        self._holds: dict[bytes, Hold] = {}
        self._unqueried_holds: set[Hold] = set()
        self._queries: dict[int, PendingQuery] = {}
        self._throttled_queries = defaultdict[int, deque[FlowQuery]](deque)
        """The unanswered throttled queries, by token. Only the first `MAX_QUERIES_IN_FLIGHT` have been sent."""
        self._query_ids = count(time.monotonic_ns())
        self._query_counts = Counter[int]()
        self._latest_event_counts: dict[int, int] = {}
        self._unmatched_retries = Counter[bytes]()

    def add_processes(self, processes: dict[int, Process]) -> None:
        """Add the owners of sockets that are older than the enforcer, by token."""
        self._inherited_processes |= processes

    def on_kernel_event(self, event: bytes) -> None:
        kind, _, token = events.EVENT_HEADER.unpack_from(event)
        if kind == kernel_abi.FLOW_EVENT:
            self._handle_flow_event(kernel_abi.parse_flow_event(event))
        elif kind == kernel_abi.DNS_EVENT:
            self._handle_dns_message(token, *kernel_abi.parse_dns_event(event))
        else:
            self._processes.handle_event(kind, token, event)

    def on_packet(self, packet: HeldPacket) -> None:
        """Add `packet` to its hold. Read the kernel's events first, because a packet's event creates its hold."""
        packed_key = kernel_abi.pack_flow_key(packet.data, packet.is_outbound)
        if (hold := self._holds.get(packed_key)) is None:
            self._release_unmatched_packet(packet.id, packed_key)
            return
        hold.packet_ids.append(packet.id)
        decoded = self._decode_packet(packet.data)
        for flow in (*hold.unqueried, *hold.queried):
            _update_handshake(flow, decoded, packet.is_outbound)
        for flow in list(hold.unqueried):
            if flow.handshake.state is not HandshakeState.PARTIAL:
                self._query_held_flow(hold, flow)
            else:
                hold.deadline = min(hold.deadline, time.monotonic() + HANDSHAKE_TIMEOUT_SECONDS)

    def on_verdict(self, verdict: FlowVerdict) -> None:
        if (query := self._queries.get(verdict.id)) is None:  # the query was from an earlier enforcer
            return
        if verdict.is_deferred:
            reserved_count = kernel_abi.MAX_PENDING_HOLDS - MAX_DEFERRED_HOLDS
            self._write_process_verdict(query.flow.token, verdict, query.event_count - reserved_count)
            return
        del self._queries[verdict.id]
        flow = query.flow
        if query.is_throttled:
            self._send_next_throttled_query(flow.token)
        self._set_flow_verdict(query, verdict)
        self._set_process_verdict(query, verdict)
        if query.is_held and (hold := self._holds.get(flow.packed_key)):
            hold.queried.discard(flow)
            self._release_if_decided(flow.packed_key, hold)

    def get_next_deadline(self) -> float:
        return min((hold.deadline for hold in self._unqueried_holds), default=float("inf"))

    def query_overdue_flows(self, now: float) -> None:
        for hold in list(self._unqueried_holds):
            if hold.deadline <= now:
                for flow in list(hold.unqueried):
                    self._query_held_flow(hold, flow)

    def release_all_packets(self) -> None:
        """Retry every held packet. The lease must have expired, so that they all pass."""
        for hold in self._holds.values():
            for packet_id in hold.packet_ids:
                self.agent.add_command(Opcode.RETRY_PACKET, packet_id)
        self._holds.clear()
        self._unqueried_holds.clear()

    def delete_stale_state(self) -> None:
        self._unmatched_retries.clear()
        if self._processes.is_full():
            self._processes.evict_exited_processes(self._latest_event_counts)

    def _handle_flow_event(self, event: FlowEvent) -> None:
        self._latest_event_counts[event.token] = event.event_count
        flow = self._get_or_create_flow(event)
        if FlowFlags.IS_HELD not in event.flags:
            self._send_query(flow, event.event_count, is_held=False, is_blocked=FlowFlags.IS_BLOCKED in event.flags)
            return
        hold = self._holds.setdefault(event.packed_key, Hold(time.monotonic() + HOLD_TIMEOUT_SECONDS))
        if flow not in hold.queried:
            hold.unqueried[flow] = event.event_count
            self._unqueried_holds.add(hold)

    def _get_or_create_flow(self, event: FlowEvent) -> ProcessFlow:
        key = event.token, event.packed_key
        flow = self._flows.get(key)
        if flow is None or not flow.is_continued_by(event):
            flow = ProcessFlow(
                token=event.token,
                packed_key=event.packed_key,
                cookie=0,
                is_inbound=FlowFlags.IS_INBOUND_FLOW in event.flags,
                saw_opening=FlowFlags.IS_OPENING in event.flags,
            )
        if not flow.is_inbound:
            flow.cookie = flow.cookie or event.cookie
        flow.interface_index = event.interface_index
        self._flows.put(key, flow)
        return flow

    def _handle_dns_message(self, token: int, source_port: int, message: bytes) -> None:
        if source_port == MDNS_PORT:
            for address, name in dns.parse_announcement(wrap_payload(message)):
                self.outbox.append(DnsAnswer(None, [address], ResolvedName(name, "mdns")))
        elif response := dns.parse_response(wrap_payload(message)):
            if len(self._ech_public_names) < MAX_ECH_PUBLIC_NAMES:
                self._ech_public_names.update(response.ech_public_names)
            resolved_name = ResolvedName(response.name, "dns", response.cnames)
            self.outbox.append(DnsAnswer(self._get_process(token), response.addresses, resolved_name))

    def _get_process(self, token: int) -> Process | None:
        return self._processes.get(token) or self._inherited_processes.get(token)

    def _decode_packet(self, data: bytes) -> Packet | None:
        packet = wrap_payload(data)
        packet.link_type = LINKTYPE_RAW
        packet.wire_length = MAX_IP_PACKET_SIZE
        return self._decoder.decode(packet)

    def _release_unmatched_packet(self, packet_id: int, packed_key: bytes) -> None:
        """Retry a packet whose flow is already decided or whose event was lost. If held again, it sends an event."""
        self._unmatched_retries[packed_key] += 1
        is_looping = self._unmatched_retries[packed_key] > MAX_UNMATCHED_RETRIES
        self.agent.add_command(Opcode.DROP_PACKET if is_looping else Opcode.RETRY_PACKET, packet_id)

    def _query_held_flow(self, hold: Hold, flow: ProcessFlow) -> None:
        hold.queried.add(flow)
        self._send_query(flow, hold.unqueried.pop(flow), is_held=True, is_blocked=False)
        if not hold.unqueried:
            self._unqueried_holds.remove(hold)

    def _send_query(self, flow: ProcessFlow, event_count: int, is_held: bool, is_blocked: bool) -> None:
        handshake = flow.handshake
        flow_key = kernel_abi.unpack_flow_key(flow.packed_key)
        query = FlowQuery(
            id=next(self._query_ids),
            process=self._get_process(flow.token) or Process(),
            flow_key=flow_key,
            is_inbound=flow.is_inbound,
            is_new=not flow.was_passed and (flow.saw_opening or flow_key[0] != TCP),
            is_name_pending=flow.saw_opening and handshake.state is HandshakeState.EMPTY and not is_blocked,
            is_blocked=is_blocked,
            host=handshake.host,
            host_source=handshake.source if handshake.host else None,
            is_ech_public_name=handshake.offers_ech and handshake.host in self._ech_public_names,
            is_proxied=handshake.is_proxied,
            proxied_ip=handshake.proxied_ip,
            interface_index=flow.interface_index,
        )
        # The monitor may defer its answer about an older flow, which must not delay the process's other flows.
        is_throttled = query.is_new or is_blocked
        self._queries[query.id] = PendingQuery(
            flow=flow,
            event_count=event_count,
            is_held=is_held,
            is_throttled=is_throttled,
            inspected_sequence=handshake.next_sequence,
            handshake_state=handshake.state,
            interface_index=flow.interface_index,
        )
        self._query_counts[flow.token] += 1
        if is_throttled:
            self._throttled_queries[flow.token].append(query)
        if not is_throttled or len(self._throttled_queries[flow.token]) <= MAX_QUERIES_IN_FLIGHT:
            self.outbox.append(query)

    def _send_next_throttled_query(self, token: int) -> None:
        """Send the next waiting query of `token`, after one of its throttled queries has been answered."""
        queries = self._throttled_queries[token]
        queries.popleft()
        if len(queries) >= MAX_QUERIES_IN_FLIGHT:
            self.outbox.append(queries[MAX_QUERIES_IN_FLIGHT - 1])
        elif not queries:
            del self._throttled_queries[token]

    def _set_flow_verdict(self, query: PendingQuery, verdict: FlowVerdict) -> None:
        flow = query.flow
        is_tcp = kernel_abi.unpack_flow_key(flow.packed_key)[0] == TCP
        if not verdict.is_allowed:
            is_established = flow.action is Action.INSPECT or not flow.saw_opening
            # Aborting sends a reset to the peer, which must not leave through an interface that a rule forbids.
            can_send_reset = not verdict.depends_on_interface
            if is_tcp and is_established and can_send_reset and query.is_held and flow.cookie:
                key = kernel_abi.VERDICT_KEY.pack(flow.cookie, flow.packed_key)
                self.agent.add_command(Opcode.ABORT_SOCKET, key=key)
            flow.action = Action.DENY
        elif verdict.depends_on_name and is_tcp and query.handshake_state is not HandshakeState.COMPLETE:
            flow.action = Action.INSPECT
        else:
            flow.action = Action.PASS
            flow.was_passed = True
            flow.saw_opening = False
            flow.handshake.skip_stream()
        is_superseded = self._flows.get((flow.token, flow.packed_key), flow) is not flow
        if verdict.process_mode is ProcessMode.FILTERED and not is_superseded:
            expects_reply = flow.handshake.is_socks or flow.handshake.is_proxied or not flow.saw_opening
            self.agent.add_command(
                Opcode.SET_FLOW_VERDICT,
                key=kernel_abi.VERDICT_KEY.pack(flow.token, flow.packed_key),
                value=kernel_abi.FLOW_VERDICT.pack(
                    flow.cookie,
                    verdict.generation,
                    query.inspected_sequence,
                    flow.action,
                    expects_reply,
                    query.interface_index if verdict.depends_on_interface else 0,
                ),
            )

    def _set_process_verdict(self, query: PendingQuery, verdict: FlowVerdict) -> None:
        """Also tell the kernel how many of the process's events are answered, which limits its further events."""
        token = query.flow.token
        answered_count = query.event_count
        self._query_counts[token] -= 1
        if not self._query_counts[token]:
            del self._query_counts[token]
            answered_count = max(answered_count, self._latest_event_counts.pop(token, 0))
        self._write_process_verdict(token, verdict, answered_count)

    def _write_process_verdict(self, token: int, verdict: FlowVerdict, answered_count: int) -> None:
        answered_count %= kernel_abi.EVENT_COUNT_MODULUS
        self.agent.add_command(
            Opcode.SET_PROCESS_VERDICT,
            key=kernel_abi.TOKEN.pack(token),
            value=kernel_abi.PROCESS_VERDICT.pack(verdict.generation, verdict.process_mode, answered_count),
        )

    def _release_if_decided(self, packed_key: bytes, hold: Hold) -> None:
        if not (hold.queried or hold.unqueried):
            del self._holds[packed_key]
            for packet_id in hold.packet_ids:
                self.agent.add_command(Opcode.RETRY_PACKET, packet_id)


def _update_handshake(flow: ProcessFlow, packet: Packet | None, is_outbound: bool) -> None:
    """Add the payload of an outbound TCP or UDP `packet` to the handshake of `flow`. Any other packet completes it."""
    if packet is None or flow.is_inbound or not is_outbound or packet.protocol not in (TCP, UDP):
        flow.handshake.mark_complete()
    elif packet.protocol == UDP:
        flow.handshake.add_datagram(packet.read_bytes(packet.payload_offset, packet.end))
    else:
        sequence = (packet.sequence + bool(packet.flags & SYN)) % SEQUENCE_MODULUS
        flow.handshake.add_segment(sequence, packet.read_bytes(packet.payload_offset, packet.end))
