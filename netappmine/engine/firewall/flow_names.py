"""The host names by which the monitor identifies flows whose own handshake gives none. Not thread-safe."""

from ipaddress import ip_address
from typing import NamedTuple

from capture.bounded_cache import BoundedCache
from capture.connection import Connection
from capture.constants import ICMP, ICMPV6, TCP, UDP
from capture.hostnames.resolved_names import ResolvedName, ResolvedNameTable, is_system_resolver
from capture.live.enforcer.messages import DnsAnswer
from capture.live.flow_key import FlowKey
from capture.live.messages import CaptureReport
from capture.process import Process
from netappmine.attribution.lineage import resolve_lineage
from netappmine.model.applications import Actor

MAX_OPEN_FLOWS = 20_000
MAX_EARLIER_LOOKUPS = 20_000
LOOKUP_SOURCES = ("dns", "mdns")
HANDSHAKE_SOURCES = ("tls", "quic", "http", "proxy")
NO_FLOW_KEY: FlowKey = (0, "", 0, "", 0)


class EarlierName(NamedTuple):
    """The host name of a connection that was opened before the enforcer started."""

    actor: Actor
    flow_key: FlowKey
    pid: int | None
    resolved_name: ResolvedName
    start: int
    """When the connection was opened. A name from a lookup was the address's latest at that time."""


def get_flow_key(connection: Connection) -> FlowKey:
    icmp = ICMPV6 if ":" in connection.remote_ip else ICMP
    protocol = {"tcp": TCP, "udp": UDP, "icmp": icmp}.get(connection.proto, 0)
    return protocol, connection.local_ip, connection.local_port, connection.remote_ip, connection.remote_port


def is_tcp_flow(flow_key: FlowKey) -> bool:
    protocol, *_ = flow_key
    return protocol == TCP


class FlowNameCache:
    """Holds each application's DNS answers, and the handshake names of flows that may still be open."""

    def __init__(self) -> None:
        self._resolved_names = ResolvedNameTable()
        self._open_connections = BoundedCache[FlowKey, Connection](MAX_OPEN_FLOWS)
        self._flow_keys_by_serial = BoundedCache[int, FlowKey](MAX_OPEN_FLOWS)
        self._earlier_handshake_names = BoundedCache[FlowKey, EarlierName](MAX_OPEN_FLOWS)
        self._earlier_lookups = BoundedCache[tuple[str, str], EarlierName](MAX_EARLIER_LOOKUPS)
        """By requester key and address."""

    def add_dns_answer(self, answer: DnsAnswer, timestamp: int) -> None:
        """An answer to the system resolver, or to an unknown process, applies to every application."""
        requester_key = None
        if answer.process and not is_system_resolver(answer.process):
            requester_key = _get_requester_key(resolve_lineage(answer.process).actor)
        for address in answer.addresses:
            self._resolved_names.add(requester_key, address, answer.resolved_name, timestamp)

    def add_earlier_name(self, earlier_name: EarlierName) -> None:
        """A name from a lookup applies to its address, and a name from a handshake only to its own flow.

        Of several names for one address or flow, that of the latest connection is kept.
        """
        _, _, _, remote_ip, _ = earlier_name.flow_key
        if earlier_name.resolved_name.source in LOOKUP_SOURCES:
            _put_if_later(self._earlier_lookups, (_get_requester_key(earlier_name.actor), remote_ip), earlier_name)
        else:
            _put_if_later(self._earlier_handshake_names, earlier_name.flow_key, earlier_name)

    def add_missed_lookups(self, report: CaptureReport, until: float) -> None:
        """Add the looked-up names of the connections in `report` that were opened before the timestamp `until`."""
        for _, connection in report.updates:
            if connection is None or connection.start >= until or connection.host_source not in LOOKUP_SOURCES:
                continue
            if connection.host and connection.process and not ip_address(connection.remote_ip).is_loopback:
                earlier_name = EarlierName(
                    actor=resolve_lineage(connection.process).actor,
                    flow_key=get_flow_key(connection),
                    pid=connection.process.pid,
                    resolved_name=ResolvedName(connection.host, connection.host_source, connection.cnames),
                    start=connection.start,
                )
                self.add_earlier_name(earlier_name)

    def get_earlier_handshake_name(self, flow_key: FlowKey, actor: Actor, pid: int | None) -> ResolvedName | None:
        """A new UDP flow has no opening packet, so only `pid` distinguishes it from an old one with that key."""
        earlier_name = self._earlier_handshake_names.get(flow_key)
        if earlier_name and earlier_name.actor.key == actor.key and (is_tcp_flow(flow_key) or earlier_name.pid == pid):
            return earlier_name.resolved_name
        return None

    def remove_earlier_handshake_name(self, flow_key: FlowKey) -> None:
        self._earlier_handshake_names.pop(flow_key, None)

    def get_resolved_name(self, actor: Actor, address: str) -> ResolvedName | None:
        """Return the later of the answer that an enforcer saw, and the lookup that was made while none ran."""
        requester_key = _get_requester_key(actor)
        answer = self._resolved_names.get_answer([requester_key], address)
        earlier_name = self._earlier_lookups.get((requester_key, address))
        if earlier_name and (answer is None or answer.timestamp < earlier_name.start):
            return earlier_name.resolved_name
        return answer.resolved_name if answer else None

    def clear_resolved_names(self) -> None:
        self._resolved_names = ResolvedNameTable()
        self._earlier_handshake_names.clear()
        self._earlier_lookups.clear()

    def add_report(self, report: CaptureReport) -> None:
        """Track the open connections, since the enforcer never sees the start of one that is older than a rule.

        A pause ends all of the helper's connections, but not the sockets behind them, so those are kept.
        """
        for serial, connection in report.updates:
            if connection and connection.open:
                self._add_connection(serial, connection)
            else:
                self._remove_flow(self._flow_keys_by_serial.pop(serial, NO_FLOW_KEY))
        for serial in report.ended_serials:
            flow_key = self._flow_keys_by_serial.pop(serial, NO_FLOW_KEY)
            if not report.is_paused:
                self._remove_flow(flow_key)

    def get_open_connection(self, flow_key: FlowKey, actor: Actor) -> Connection | None:
        """Several programs can share the addresses and ports of a UDP flow, but not those of a TCP flow."""
        connection = self._open_connections.get(flow_key)
        if connection and not is_tcp_flow(flow_key) and resolve_lineage(connection.process or Process()).actor != actor:
            return None
        return connection

    def _remove_flow(self, flow_key: FlowKey) -> None:
        self._open_connections.pop(flow_key, None)
        self.remove_earlier_handshake_name(flow_key)

    def _add_connection(self, serial: int, connection: Connection) -> None:
        flow_key = get_flow_key(connection)
        self._flow_keys_by_serial.put(serial, flow_key)
        previous = self._open_connections.get(flow_key)
        # After a pause, the helper reports an open connection again without its handshake.
        has_better_name = previous and previous.host and connection.host_source in (None, *LOOKUP_SOURCES)
        self._open_connections.put(flow_key, previous if previous and has_better_name else connection)


def _put_if_later[Key](cache: BoundedCache[Key, EarlierName], key: Key, earlier_name: EarlierName) -> None:
    if (cached := cache.get(key)) is None or cached.start < earlier_name.start:
        cache.put(key, earlier_name)


def _get_requester_key(actor: Actor) -> str:
    """A tool's lookup belongs to the application that it acts for."""
    return (actor.behalf or actor.app).key
