"""The state of one flow of a run, and its conversion to connections."""

from dataclasses import dataclass, field
from typing import NamedTuple

from capture.connection import Connection
from capture.constants import ICMP, ICMPV6, LOOKUP_UNANSWERED, SECOND, TCP, UDP
from capture.live.enforcer.handshake import Handshake
from capture.live.enforcer.kernel_abi import VERDICT_KEY, Action, unpack_flow_key
from capture.live.messages import get_connection_fields
from capture.live.run.dns_messages import DnsStream
from capture.live.run.kernel_abi import FlowTraffic, TrafficFlags
from capture.live.run.messages import RunConnection
from capture.live.run.policy import DestinationPolicy, Evaluation, FlowTarget
from capture.process import Process
from capture.zones import Zone

IDLE_TIMEOUT = 60 * SECOND
"""A flow other than a TCP connection ends after this long without a packet."""
CLOSED_TIMEOUT = 3 * SECOND
MAX_LOOKUPS = 1000
"""A UDP flow with more lookups ends, and its socket starts another."""

PROTOCOL_NAMES = {TCP: "tcp", UDP: "udp", ICMP: "icmp", ICMPV6: "icmp"}


class Lookup(NamedTuple):
    timestamp: int
    is_allowed: bool
    outcome: int = LOOKUP_UNANSWERED


@dataclass(eq=False)
class RunFlow:
    packed_key: bytes
    cookie: int
    process: Process
    is_inbound: bool
    zone: Zone
    start: int
    is_exempt: bool = False
    """The peer needs no allowlist entry: it is in the run, a local caller, or a trusted resolver."""
    is_dns: bool = False
    has_no_listener: bool = False
    """The flow is a TCP connection to a port of this computer on which no socket listened."""
    action: Action | None = None
    evaluation: Evaluation = field(default_factory=Evaluation)
    resolved_name: str | None = None
    handshake: Handshake = field(default_factory=Handshake)
    held_packet_ids: list[int] = field(default_factory=list)
    lookups: dict[str, Lookup] = field(default_factory=dict)
    queries: DnsStream = field(default_factory=DnsStream)
    responses: DnsStream = field(default_factory=DnsStream)
    traffic: FlowTraffic = field(default_factory=FlowTraffic)
    activity: tuple[int, ...] = ()

    def __post_init__(self) -> None:
        self.protocol, self.local_ip, self.local_port, self.remote_ip, self.remote_port = unpack_flow_key(
            self.packed_key
        )
        self.map_key = VERDICT_KEY.pack(self.cookie, self.packed_key)
        self.end = self.start
        self._sampled_at = self.start
        self._is_first_sample = True

    @property
    def target(self) -> FlowTarget:
        handshake = self.handshake
        return FlowTarget(
            ip=self.remote_ip,
            port=self.local_port if self.is_inbound else self.remote_port,
            sent_name=None if handshake.is_proxied else handshake.host,
            proxied_name=handshake.host if handshake.is_proxied else None,
            proxied_ip=handshake.proxied_ip,
        )

    def add_sample(self, traffic: FlowTraffic, now: int, clock_offset: int) -> None:
        """Record the kernel's counts at the timestamp `now`. `clock_offset` converts its clock to timestamps."""
        is_reset_only = self.action is Action.DENY and not traffic.bytes_out and not self.is_inbound  # from netfilter
        if traffic.packet_count > self.traffic.packet_count and not is_reset_only:
            if not self._is_first_sample:
                self.activity += self._sampled_at, self.traffic.bytes_out, self.traffic.bytes_in
            self.traffic = traffic
            self.end = max(self.end, traffic.last_packet_ns // 1000 + clock_offset)
        self._is_first_sample = False
        self._sampled_at = now

    def has_ended(self, now: int) -> bool:
        """Return whether the flow has ended, by its last sample."""
        if self.held_packet_ids:
            return False
        if self.traffic.is_closed or self.action is Action.DENY or (self.is_dns and self.protocol == UDP):
            return now - self.end > CLOSED_TIMEOUT or len(self.lookups) > MAX_LOOKUPS
        return self.protocol != TCP and now - self.end > IDLE_TIMEOUT

    def build_connections(self, policy: DestinationPolicy, process_index: int) -> list[RunConnection]:
        """Return the flow's connection. The blocked queries of a flow that also had allowed ones are a second one."""
        if self.has_no_listener and not self.traffic.flags & TrafficFlags.WAS_ACCEPTED:
            return [RunConnection(get_connection_fields(self._build_connection({})), process_index)]
        is_denied = self.action is Action.DENY
        lookups_by_blocking: dict[bool, dict[str, Lookup]] = {}
        for name, lookup in self.lookups.items():
            is_blocked = is_denied or (policy.is_confined and not lookup.is_allowed)
            lookups_by_blocking.setdefault(is_blocked, {})[name] = lookup
        connections: list[RunConnection] = []
        for is_blocked, lookups in sorted(lookups_by_blocking.items()) or [(is_denied, {})]:
            connection = self._build_connection(lookups)
            if connections:
                connection.packets = connection.bytes_out = connection.bytes_in = 0
                connection.activity = ()
            entries = {policy.get_lookup_entry(name): lookup.is_allowed for name, lookup in lookups.items()}
            unlisted_entries = (entry for entry, is_allowed in entries.items() if not is_allowed)
            connections.append(
                RunConnection(
                    fields=get_connection_fields(connection),
                    process_index=process_index,
                    destinations=self.evaluation.destinations,
                    looked_up=tuple(entries),
                    unlisted=(*self.evaluation.unlisted, *unlisted_entries),
                    is_blocked=is_blocked,
                )
            )
        return connections

    def _build_connection(self, lookups: dict[str, Lookup]) -> Connection:
        host = self.handshake.host or self.resolved_name
        return Connection(
            proto=PROTOCOL_NAMES.get(self.protocol, "other"),
            local_ip=self.local_ip,
            local_port=self.local_port,
            remote_ip=self.remote_ip,
            remote_port=self.remote_port,
            direction="in" if self.is_inbound else "out",
            start=self.start,
            end=max([self.end, *(lookup.timestamp for lookup in lookups.values())]),
            packets=self.traffic.packet_count,
            bytes_out=self.traffic.bytes_out,
            bytes_in=self.traffic.bytes_in,
            host=host,
            host_source=self.handshake.source if self.handshake.host else host and "dns",
            client=None,
            process=None,
            activity=self.activity,
            lookups=tuple(
                value for name, lookup in lookups.items() for value in (lookup.timestamp, name, lookup.outcome)
            ),
            zone=self.zone,
        )
