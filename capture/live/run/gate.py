"""The unprivileged half of a run's helper: decide each held packet, and report each flow when it has ended.

The kernel sends an event for each packet that it holds. It holds a flow's first packet, so that the address is checked
before anything is sent, and then its payload until the handshake has named the server. It holds every DNS query.
A run that is not confined takes the same steps and blocks nothing, so its report predicts what confinement would do.
"""

import time
from collections.abc import Callable
from itertools import takewhile

from capture.constants import LINKTYPE_RAW, SLOT_DURATION, SYN, TCP, UDP
from capture.decode.decoder import PacketDecoder
from capture.decode.packet import Packet, wrap_payload
from capture.hostnames import dns
from capture.live.bpf import events
from capture.live.bpf.process_table import ProcessTable
from capture.live.enforcer.handshake import SEQUENCE_MODULUS, HandshakeState
from capture.live.enforcer.kernel_abi import Action, unpack_flow_key
from capture.live.enforcer.netfilter import MAX_COPIED_BYTES, HeldPacket
from capture.live.enforcer.socket_diag import find_receiver_cgroup_id
from capture.live.interfaces import NetworkInterfaces
from capture.live.run import kernel_abi
from capture.live.run.agent import Opcode, RunAgentClient
from capture.live.run.cgroup import RunCgroup
from capture.live.run.dns_messages import parse_plain_query
from capture.live.run.flow import Lookup, RunFlow
from capture.live.run.messages import RunConnection, RunTraffic
from capture.live.run.policy import DNS_PORT, LOCALHOST, DestinationPolicy
from capture.live.run.system_resolver import SystemResolver
from capture.process import Process

HANDSHAKE_TIMEOUT_SECONDS = 0.1
"""How long the first part of a handshake is held while the rest is awaited."""
MAX_FLOWS = 16_384
"""Half of the entries of the kernel's maps, so that it evicts none that is in use."""
MAX_BATCH_SIZE = 2000
MAX_IP_PACKET_SIZE = 1 << 16

PROCESS_EVENT_LOST = Process(unknown_because="the probe's description of the process was lost")


class RunGate:
    def __init__(
        self,
        agent: RunAgentClient,
        policy: DestinationPolicy,
        resolver: SystemResolver,
        cgroup: RunCgroup,
        send_traffic: Callable[[RunTraffic], object],
    ) -> None:
        self.lost_event_count = 0
        self._agent = agent
        self._policy = policy
        self._resolver = resolver
        self._cgroup_id = cgroup.id
        self._cgroup_name = cgroup.path.name
        self._send_traffic = send_traffic
        self._interfaces = NetworkInterfaces()
        self._processes = ProcessTable()
        self._decoder = PacketDecoder()
        self._flows: dict[bytes, RunFlow] = {}
        """By packed key, the oldest first."""
        self._deadlines: dict[RunFlow, float] = {}
        """When to decide each flow that waits for the rest of its handshake or for a lookup, by `time.monotonic`."""
        self._next_sample_time = time.monotonic() + SLOT_DURATION / 1e6
        self._ended_connections: list[RunConnection] = []
        self._process_indexes: dict[Process, int] = {}

    @property
    def has_waiting_flows(self) -> bool:
        return bool(self._deadlines)

    def get_next_deadline(self) -> float:
        return min([self._next_sample_time, *self._deadlines.values()])

    def on_kernel_event(self, event: bytes) -> None:
        kind, self.lost_event_count, token = events.EVENT_HEADER.unpack_from(event)
        if kind == kernel_abi.HOLD_EVENT:
            self._handle_hold_event(*kernel_abi.HOLD_EVENT_LAYOUT.unpack_from(event))
        elif kind == kernel_abi.DNS_EVENT:
            _, packed_key, size = kernel_abi.DNS_EVENT_LAYOUT.unpack_from(event)
            if (flow := self._flows.get(packed_key)) and flow.is_dns:
                payload = event[kernel_abi.DNS_EVENT_LAYOUT.size :][:size]
                for message in flow.responses.add_data(payload) if flow.protocol == TCP else [payload]:
                    self._handle_dns_response(flow, wrap_payload(message))
        else:
            self._processes.handle_event(kind, token, event)

    def on_packet(self, held_packet: HeldPacket) -> None:
        """Read the kernel's events first, because a packet's event creates its flow."""
        flow = self._flows.get(kernel_abi.pack_flow_key(held_packet.data))
        if flow is None:  # its event was lost
            self._agent.send_command(
                Opcode.DROP_PACKET if self._policy.is_confined else Opcode.ACCEPT_PACKET, held_packet.id
            )
            return
        packet = self._decode_packet(held_packet.data)
        if flow.action in (Action.PASS, Action.DENY):
            flow.held_packet_ids.append(held_packet.id)
            self._apply_action(flow, flow.action)
        elif flow.is_dns:
            self._inspect_dns_packet(flow, held_packet, packet)
        else:
            flow.held_packet_ids.append(held_packet.id)
            _update_handshake(flow, packet)
            if flow.handshake.state is HandshakeState.PARTIAL:
                self._deadlines.setdefault(flow, time.monotonic() + HANDSHAKE_TIMEOUT_SECONDS)
            else:
                self._decide_flow(flow)

    def on_lookups_finished(self) -> None:
        for name, addresses in self._resolver.pop_results():
            self._policy.add_addresses(name, addresses)
        for flow in list(self._deadlines):
            self._decide_flow(flow)

    def run_timers(self) -> None:
        now = time.monotonic()
        for flow in [flow for flow, deadline in self._deadlines.items() if deadline <= now]:
            self._decide_flow(flow)
        if now >= self._next_sample_time:
            self._next_sample_time = now + SLOT_DURATION / 1e6
            for flow in list(self._flows.values()):
                self._sample_flow(flow)
                if flow.has_ended(_get_timestamp()):
                    self._end_flow(flow)
            self._send_ended_connections()
            if self._processes.is_full():
                self._processes.evict_exited_processes(())

    def report_all_flows(self) -> None:
        """Report every flow. Their verdicts stay in the kernel, for the sockets that are still closing."""
        for flow in self._flows.values():
            self._sample_flow(flow)
            self._add_connections(flow)
        self._flows.clear()
        self._send_ended_connections()

    def _handle_hold_event(self, cookie: int, packed_key: bytes, token: int, is_inbound: int) -> None:
        earlier_flow = self._flows.get(packed_key)
        if earlier_flow and earlier_flow.cookie == cookie:
            return
        if earlier_flow or len(self._flows) >= MAX_FLOWS:
            replaced_flow = earlier_flow or next(iter(self._flows.values()))
            self._sample_flow(replaced_flow)
            self._end_flow(replaced_flow)
        self._interfaces.refresh()
        flow = RunFlow(
            packed_key=packed_key,
            cookie=cookie,
            process=self._get_process(token),
            is_inbound=bool(is_inbound),
            zone=self._interfaces.get_zone(unpack_flow_key(packed_key)[3]),
            start=_get_timestamp(),
        )
        self._classify_peer(flow)
        self._flows[packed_key] = flow

    def _get_process(self, token: int) -> Process:
        """Return the process of `token`, with only those of its ancestors that belong to the run."""
        if (process := self._processes.get(token)) is None:
            return PROCESS_EVENT_LOST
        ancestors = takewhile(lambda ancestor: self._cgroup_name in ancestor.cgroup.split("/"), process.ancestors)
        return process._replace(ancestors=tuple(ancestors))

    def _classify_peer(self, flow: RunFlow) -> None:
        has_ports = flow.protocol in (TCP, UDP)
        if flow.protocol == UDP and flow.remote_port == DNS_PORT:
            flow.is_inbound = False  # a late response does not make the resolver a caller
        if flow.zone == "loopback" or flow.remote_ip in self._interfaces.addresses:
            receiver_cgroup_id = find_receiver_cgroup_id(flow.packed_key) if has_ports else self._cgroup_id
            flow.is_exempt = flow.is_inbound or receiver_cgroup_id == self._cgroup_id
            flow.has_no_listener = flow.protocol == TCP and receiver_cgroup_id is None and not flow.is_exempt
        if has_ports and flow.remote_port == DNS_PORT and not (flow.is_inbound or flow.is_exempt):
            flow.is_dns = True
            flow.is_exempt = self._policy.is_trusted_resolver(flow.remote_ip, flow.zone)
        if flow.is_inbound or flow.is_exempt or not has_ports:
            flow.handshake.mark_complete()

    def _decide_flow(self, flow: RunFlow) -> None:
        """Release the held packets of a flow that is not DNS, unless it must wait for the system's resolver."""
        now = time.monotonic()
        if not flow.is_exempt:
            names = [] if flow.has_no_listener or flow.is_inbound else self._policy.get_names_to_resolve(flow.target)
            if (deadline := self._resolver.request_names(names, now)) > now:
                self._deadlines[flow] = deadline
                return
            self._evaluate_peer(flow)
        self._deadlines.pop(flow, None)
        if self._policy.is_confined and flow.evaluation.unlisted:
            self._apply_action(flow, Action.DENY)
        else:
            self._apply_action(flow, Action.PASS if flow.handshake.state is HandshakeState.COMPLETE else Action.INSPECT)

    def _evaluate_peer(self, flow: RunFlow) -> None:
        flow.evaluation = self._policy.evaluate_flow(flow.target)
        peer = flow.evaluation.destinations[0]
        flow.resolved_name = peer if peer != LOCALHOST and peer in self._policy.get_names(flow.remote_ip) else None

    def _inspect_dns_packet(self, flow: RunFlow, held_packet: HeldPacket, packet: Packet | None) -> None:
        messages: list[bytes] | None
        if packet is None or len(held_packet.data) >= MAX_COPIED_BYTES:
            messages = [b""]  # it cannot be read in full, which makes it opaque
        elif flow.protocol == TCP:
            # Without the SYN, as after the flow was evicted, the boundaries of its messages are unknown.
            has_origin = flow.action is not None or packet.flags & SYN
            messages = flow.queries.add_segment(*_read_segment(packet)) if has_origin else None
        else:
            messages = [packet.read_bytes(packet.payload_offset, packet.end)]
        if messages is None:
            self._agent.send_command(Opcode.DROP_PACKET, held_packet.id)
            return
        flow.held_packet_ids.append(held_packet.id)
        if flow.action is None and not flow.is_exempt:
            self._evaluate_peer(flow)
        are_names_allowed = True
        is_opaque = False
        for name in map(parse_plain_query, messages):
            if name:
                lookup = flow.lookups.setdefault(name, Lookup(_get_timestamp(), self._policy.check_lookup(name)))
                are_names_allowed &= lookup.is_allowed
            is_opaque |= name is None
        if is_opaque:
            flow.evaluation = self._policy.evaluate_opaque_query(flow.remote_ip)
        if not self._policy.is_confined or (are_names_allowed and not flow.evaluation.unlisted):
            self._apply_action(flow, Action.PASS if is_opaque else Action.INSPECT)
        elif flow.evaluation.unlisted or flow.protocol == TCP:
            self._apply_action(flow, Action.DENY)
        else:
            # Reject only this datagram, since the socket's next query may be for an allowed name. The flow needs its
            # verdict first: without one, the datagram of a closed socket would pass as a tunnel's outer packet.
            packet_id = flow.held_packet_ids.pop()
            self._apply_action(flow, Action.INSPECT)
            self._agent.send_command(Opcode.REJECT_PACKET, packet_id)

    def _handle_dns_response(self, flow: RunFlow, message: Packet) -> None:
        name = dns.parse_query_name(message)
        if name in flow.lookups:
            flow.lookups[name] = flow.lookups[name]._replace(outcome=dns.parse_outcome(message))
            if response := dns.parse_response(message):
                self._policy.add_addresses(response.name, response.addresses)

    def _apply_action(self, flow: RunFlow, action: Action) -> None:
        """Set the flow's verdict, and apply it to the held packets. A retried packet is rejected."""
        self._agent.set_verdict(flow.map_key, action)
        is_established = flow.protocol == TCP and (flow.action is Action.INSPECT or flow.is_inbound)
        if action is Action.DENY and is_established:
            self._agent.send_command(Opcode.ABORT_SOCKET, key=flow.map_key)
        flow.action = action
        for packet_id in flow.held_packet_ids:
            self._agent.send_command(Opcode.RETRY_PACKET if action is Action.DENY else Opcode.ACCEPT_PACKET, packet_id)
        flow.held_packet_ids.clear()

    def _decode_packet(self, data: bytes) -> Packet | None:
        packet = wrap_payload(data)
        packet.link_type = LINKTYPE_RAW
        packet.wire_length = MAX_IP_PACKET_SIZE
        return self._decoder.decode(packet)

    def _sample_flow(self, flow: RunFlow) -> None:
        now = _get_timestamp()
        flow.add_sample(self._agent.read_traffic(flow.map_key), now, now - time.monotonic_ns() // 1000)

    def _end_flow(self, flow: RunFlow) -> None:
        del self._flows[flow.packed_key]
        self._deadlines.pop(flow, None)
        for packet_id in flow.held_packet_ids:
            self._agent.send_command(Opcode.DROP_PACKET, packet_id)
        self._agent.send_command(Opcode.DELETE_FLOW, key=flow.map_key)
        self._add_connections(flow)

    def _add_connections(self, flow: RunFlow) -> None:
        process_index = self._process_indexes.setdefault(flow.process, len(self._process_indexes))
        self._ended_connections += flow.build_connections(self._policy, process_index)
        if len(self._ended_connections) >= MAX_BATCH_SIZE:
            self._send_ended_connections()

    def _send_ended_connections(self) -> None:
        if self._ended_connections:
            self._send_traffic(RunTraffic(self._ended_connections, list(self._process_indexes)))
        self._ended_connections = []
        self._process_indexes = {}


def _read_segment(packet: Packet) -> tuple[int, bytes]:
    """Return the payload of a TCP packet, after the sequence number of its first byte."""
    sequence = (packet.sequence + bool(packet.flags & SYN)) % SEQUENCE_MODULUS
    return sequence, packet.read_bytes(packet.payload_offset, packet.end)


def _update_handshake(flow: RunFlow, packet: Packet | None) -> None:
    if packet is None:
        flow.handshake.mark_complete()
    elif flow.protocol == TCP:
        flow.handshake.add_segment(*_read_segment(packet))
    else:
        flow.handshake.add_datagram(packet.read_bytes(packet.payload_offset, packet.end))


def _get_timestamp() -> int:
    return time.time_ns() // 1000
