"""Convert a table row to the traffic that it stands for. An empty selection means that the row has no switch."""

from collections.abc import Iterable

from netappmine.concepts.destinations import can_have_host_name
from netappmine.model.applications import ALL_APPS
from netappmine.model.block_states import TrafficSelection, TrafficSelector
from netappmine.model.connections import StoredConnection
from netappmine.model.live import HostActivity, ListeningSocket
from netappmine.model.patterns import Pattern, PatternPart
from netappmine.model.privacy import PrivacyEntry
from netappmine.model.purposes import Purpose
from netappmine.model.traffic import HostTraffic
from ui.rule_targets import RuleTarget, parse_destinations

MAX_PEERS = 50
"""A group of more addresses or hosts than this has no switch, because each needs its own rule."""


def select_application(app: str, on_behalf_of: str | None = None) -> TrafficSelection:
    """A rule names the script instead of its tool, which other programs also use."""
    return () if app == ALL_APPS else (TrafficSelector(on_behalf_of or app),)


def select_applications(apps: Iterable[str]) -> TrafficSelection:
    return tuple(TrafficSelector(app) for app in apps if app != ALL_APPS)


def select_purposes(app: str, purposes: Iterable[Purpose]) -> TrafficSelection:
    return tuple(TrafficSelector(_get_rule_app(app), purpose=purpose) for purpose in purposes)


def select_tracking(entry: PrivacyEntry) -> TrafficSelection:
    """Select whichever of telemetry and ads the application has used."""
    counts: dict[Purpose, int] = {"telemetry": entry.telemetry_connections, "ads": entry.ads_connections}
    return select_purposes(entry.on_behalf_of or entry.app, (purpose for purpose, count in counts.items() if count))


def select_destination(app: str, destination: HostTraffic, hosts: Iterable[HostTraffic] = ()) -> TrafficSelection:
    """`hosts` are those of a domain. A group of unnamed addresses has no name for a rule, so each is selected."""
    if destination.kind != "domain":
        return _select_peers(app, [destination.name])
    hosts = list(hosts)
    if any(host.kind == "address" for host in hosts):
        return _select_peers(app, [host.name for host in hosts]) if len(hosts) < MAX_PEERS else ()
    return tuple(TrafficSelector(_get_rule_app(app), to=domain) for domain in parse_destinations([destination.name]))


def select_routine(pattern: Pattern) -> TrafficSelection:
    """Omit lookups, and the destinations that are mostly contacted outside the routine."""
    parts = [part for part in pattern.parts if part.role in ("lead", "own")]
    parts = [part for part in parts if not part.is_dns] or parts
    selections = list(map(select_part, parts))
    return (
        tuple(dict.fromkeys(selector for selection in selections for selector in selection)) if all(selections) else ()
    )


def select_part(part: PatternPart) -> TrafficSelection:
    app = part.on_behalf_of or part.app
    if len(part.hosts) > MAX_PEERS or part.peer_count > len(part.hosts) > 0:
        return tuple(TrafficSelector(app, to=domain) for domain in parse_destinations([part.destination]))
    addresses = {item.destination for item in part.items if item.kind != "domain"} | {part.ip} - {""}
    if not part.hosts and not part.peer_count <= len(addresses) <= MAX_PEERS:
        return ()
    selection = _select_peers(app, part.hosts or sorted(addresses))
    return tuple(selector._replace(direction="in") for selector in selection) if part.direction == "in" else selection


def select_connection(connection: StoredConnection) -> TrafficSelection:
    app = connection.on_behalf_of or connection.app
    port = connection.remote_port if connection.direction == "out" else connection.local_port
    return _select_endpoint(app, connection.host, connection.remote_ip, port, connection.direction)


def select_activity(activity: HostActivity) -> TrafficSelection:
    app = activity.on_behalf_of or activity.app
    return _select_endpoint(app, activity.host, activity.ip, activity.port, activity.direction)


def select_target(target: RuleTarget) -> TrafficSelection:
    """Select what the block dialog for `target` would block by default."""
    destination = next(iter(target.destinations), "")
    app = target.on_behalf_of or _get_rule_app(target.app)
    return (TrafficSelector(app, to=destination, port=target.port, direction=target.direction),)


def select_listener(listener: ListeningSocket) -> TrafficSelection:
    return (TrafficSelector(listener.on_behalf_of or listener.app, port=listener.port, direction="in"),)


def _select_endpoint(app: str, host: str | None, ip: str, port: int, direction: str) -> TrafficSelection:
    if direction == "in":
        return tuple(TrafficSelector(app, to=peer, port=port, direction="in") for peer in parse_destinations([ip]))
    return _select_peers(app, [host if host and can_have_host_name(port, direction) else ip])


def _select_peers(app: str, peers: Iterable[str]) -> TrafficSelection:
    return tuple(
        TrafficSelector(_get_rule_app(app), to=peer, is_single_peer=True) for peer in parse_destinations(peers)
    )


def _get_rule_app(app: str) -> str | None:
    return None if app == ALL_APPS else app
