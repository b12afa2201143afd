"""The current traffic rates and listening sockets, computed from the helper's reports. Nothing here is stored."""

import shlex
from collections import defaultdict, deque
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from capture.connection import Connection
from capture.live.socket_owners.listeners import Listener
from capture.process import Process
from capture.zones import Zone
from netappmine.attribution.lineage import resolve_lineage
from netappmine.catalog.destinations import classify_contact
from netappmine.concepts.addresses import get_address_sort_key, get_address_zone
from netappmine.concepts.time_units import SECOND
from netappmine.engine.queries.refusals import Refusal
from netappmine.enrichment.domains import get_registrable_domain
from netappmine.enrichment.list_matcher import ListMatcher
from netappmine.enrichment.owners import get_address_country, get_address_label, get_address_owner
from netappmine.model.applications import Actor
from netappmine.model.live import HostActivity, ListeningSocket

RATE_WINDOW = 2 * SECOND
"""Rates are averaged over this duration."""
MAX_TALKERS = 500
MAX_TRAFFIC_DELTAS = 200_000
MAX_COMMAND_LENGTH = 300

type AppNameResolver = Callable[[set[str]], Mapping[str, str]]
"""Maps application keys to the names that they have in the history. Unknown keys are omitted."""


class TrafficDelta(NamedTuple):
    """The bytes that one connection transferred between two reports."""

    timestamp: int
    serial: int
    connection: Connection
    bytes_out: int
    bytes_in: int


class TrafficRateTracker:
    """Converts the cumulative byte counts in reports to deltas.

    If a connection started before the first report, its own first report only sets the reference counts.
    """

    def __init__(self) -> None:
        self.first_report_time: int | None = None
        self.last_report_time = 0
        self._totals_by_serial: dict[int, tuple[int, int]] = {}
        self._deltas: deque[TrafficDelta] = deque(maxlen=MAX_TRAFFIC_DELTAS)

    def add_report(
        self, timestamp: int, updates: Iterable[tuple[int, Connection | None]], ended_serials: Iterable[int]
    ) -> None:
        self.first_report_time = self.first_report_time or timestamp
        self.last_report_time = timestamp
        for serial, connection in updates:
            if connection is None:
                continue
            totals = connection.bytes_out, connection.bytes_in
            initial_totals = (0, 0) if connection.start >= self.first_report_time else totals
            previous_out, previous_in = self._totals_by_serial.get(serial, initial_totals)
            self._totals_by_serial[serial] = totals
            bytes_out = connection.bytes_out - previous_out
            bytes_in = connection.bytes_in - previous_in
            self._deltas.append(TrafficDelta(timestamp, serial, connection, bytes_out, bytes_in))
        for serial in ended_serials:
            self._totals_by_serial.pop(serial, None)
        while self._deltas and self._deltas[0].timestamp <= timestamp - RATE_WINDOW:
            self._deltas.popleft()

    def get_recent_deltas(self, now: int) -> list[TrafficDelta]:
        """Return the deltas in the `RATE_WINDOW` that ends at the latest report, but at most 1 s before `now`."""
        window_end = max(self.last_report_time, now - SECOND)
        return [delta for delta in self._deltas if delta.timestamp > window_end - RATE_WINDOW]


def build_top_talkers(
    deltas: list[TrafficDelta],
    duration: int,
    resolve_app_names: AppNameResolver,
    lists: ListMatcher,
    refusals: Iterable[Refusal] = (),
) -> list[HostActivity]:
    """Return the rates of each actor and remote host, the highest first. `deltas` cover `duration` microseconds.

    The hosts that have only `refusals` follow, the latest first.
    """
    groups: defaultdict[tuple[Actor, str], list[TrafficDelta]] = defaultdict(list)
    for delta in deltas:
        groups[_get_group_key(delta.connection)].append(delta)
    refusal_groups: defaultdict[tuple[Actor, str], list[Refusal]] = defaultdict(list)
    for refusal in refusals:
        refusal_groups[_get_group_key(refusal.connection)].append(refusal)
    busiest_keys = sorted(groups, key=lambda key: -_sum_bytes(groups[key]))[:MAX_TALKERS]
    refused_keys = sorted(refusal_groups, key=lambda key: -refusal_groups[key][-1].timestamp)[:MAX_TALKERS]
    top_keys = dict.fromkeys([*busiest_keys, *refused_keys])
    names_by_actor = _resolve_actor_names([actor for actor, _ in top_keys], resolve_app_names)
    return [
        _build_host_activity(
            names_by_actor[actor], host, groups[actor, host], refusal_groups[actor, host], duration, lists
        )
        for actor, host in top_keys
    ]


def build_listening_sockets(
    listeners: list[Listener], local_addresses: Iterable[str], resolve_app_names: AppNameResolver
) -> list[ListeningSocket]:
    """Return `listeners` sorted by the zone that can reach them: internet, then LAN, then loopback."""
    public_addresses = [address for address in local_addresses if get_address_zone(address) == "internet"]
    actors = [resolve_lineage(listener.process).actor for listener in listeners]
    names_by_actor = _resolve_actor_names(actors, resolve_app_names)
    sockets = [
        ListeningSocket(
            app=names_by_actor[actor].app,
            proto=listener.proto,
            address=listener.address,
            port=listener.port,
            reachable_from=_get_reachable_zone(listener.address, public_addresses),
            on_behalf_of=names_by_actor[actor].on_behalf_of,
            pid=listener.process.pid,
            path=actor.app.path,
        )
        for listener, actor in zip(listeners, actors, strict=True)
    ]
    return sorted(
        sockets,
        key=lambda socket: (socket.reachable_from, socket.proto, socket.port, get_address_sort_key(socket.address)),
    )


class _ActorNames(NamedTuple):
    app: str
    on_behalf_of: str | None


def _resolve_actor_names(actors: Sequence[Actor], resolve_app_names: AppNameResolver) -> dict[Actor, _ActorNames]:
    """Prefer the names in the history, which distinguish applications that have the same base name."""
    stored_names = resolve_app_names({app.key for actor in actors for app in actor if app})
    return {
        actor: _ActorNames(
            app=stored_names.get(actor.app.key, actor.app.name),
            on_behalf_of=actor.behalf and stored_names.get(actor.behalf.key, actor.behalf.name),
        )
        for actor in actors
    }


def _get_group_key(connection: Connection) -> tuple[Actor, str]:
    host = connection.host if connection.host and connection.direction == "out" else connection.remote_ip
    return resolve_lineage(connection.process or Process()).actor, host


def _sum_bytes(deltas: Iterable[TrafficDelta]) -> int:
    return sum(delta.bytes_out + delta.bytes_in for delta in deltas)


def _build_host_activity(
    names: _ActorNames,
    host: str,
    deltas: Sequence[TrafficDelta],
    refusals: Sequence[Refusal],
    duration: int,
    lists: ListMatcher,
) -> HostActivity:
    """The address, service and process are those of the connection that was reported last."""
    connection = (deltas or refusals)[-1].connection
    rule_ids = [refusal.rule_id for refusal in refusals if refusal.rule_id is not None]
    ip = connection.remote_ip
    process = connection.process or Process()
    port = connection.remote_port if connection.direction == "out" else connection.local_port
    destination = classify_contact(connection.host, connection.proto, port, connection.direction)
    return HostActivity(
        app=names.app,
        on_behalf_of=names.on_behalf_of,
        host=host,
        rate_out=sum(delta.bytes_out for delta in deltas) * SECOND // duration,
        rate_in=sum(delta.bytes_in for delta in deltas) * SECOND // duration,
        connections=len({delta.serial for delta in deltas}),
        ip=ip,
        proto=connection.proto,
        port=port,
        domain=get_address_label(ip, connection.zone) if host == ip else get_registrable_domain(host),
        owner=get_address_owner(ip),
        country=get_address_country(ip),
        lists=tuple(info.name for info in lists.get_matching_lists(connection.host, ip, connection.cnames)),
        pid=process.pid,
        command=shlex.join(process.args)[:MAX_COMMAND_LENGTH],
        purpose=destination.purpose,
        company=destination.company,
        blocked=len(rule_ids),
        rule_id=rule_ids[-1] if rule_ids else None,
        refused=len(refusals) - len(rule_ids),
        direction=connection.direction,
    )


def _get_reachable_zone(bound_address: str, public_addresses: Collection[str]) -> Zone:
    """Return the widest zone that can connect to a socket bound to `bound_address`."""
    if bound_address == "::":  # accepts IPv4 too
        return "internet" if public_addresses else "lan"
    if bound_address == "0.0.0.0":
        return "internet" if any(":" not in address for address in public_addresses) else "lan"
    zone = get_address_zone(bound_address)
    return zone if zone in ("internet", "loopback") else "lan"
