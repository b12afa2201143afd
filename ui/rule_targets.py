"""Convert a table row to the conditions of a rule that would block its traffic."""

from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from netappmine.concepts.destination_parsing import parse_destination
from netappmine.model.applications import ALL_APPS
from netappmine.model.connections import StoredConnection
from netappmine.model.findings import Finding, NewInbound, NewListener, NewService, Sweep
from netappmine.model.live import HostActivity, ListeningSocket
from netappmine.model.patterns import PatternPart
from netappmine.model.rules import RuleDirection

ANY_DESTINATION = ""


class RuleTarget(NamedTuple):
    app: str = ALL_APPS
    on_behalf_of: str | None = None
    destinations: tuple[str, ...] = ()
    """The choices of the block dialog, with its default first. They may include `ANY_DESTINATION`."""
    port: int = 0
    direction: RuleDirection = ""

    @property
    def apps(self) -> list[str]:
        """The applications that a rule can name. A script precedes its tool, which other programs also use."""
        return [app for app in (self.on_behalf_of, self.app) if app and is_blockable_app(app)]


def is_blockable_app(app: str) -> bool:
    """Return False for the all-applications dataset, and for placeholders such as "(unknown)"."""
    return app != ALL_APPS and not app.startswith("(")


def parse_destinations(names: Iterable[str | None]) -> tuple[str, ...]:
    """Return the distinct rule destinations in `names`, skipping labels such as "local network" and owner names."""
    destinations = []
    for name in names:
        if name and ("." in name or ":" in name):
            with suppress(ValueError):
                destinations.append(parse_destination(name))
    return tuple(dict.fromkeys(destinations))


def get_connection_target(connection: StoredConnection) -> RuleTarget:
    if connection.direction == "in":
        return RuleTarget(connection.app, connection.on_behalf_of, (connection.remote_ip,), direction="in")
    names = connection.queried_names or [connection.host, connection.remote_ip]
    return RuleTarget(connection.app, connection.on_behalf_of, parse_destinations(names))


def get_activity_target(activity: HostActivity) -> RuleTarget:
    domain = None if activity.host == activity.ip else activity.domain
    return RuleTarget(activity.app, activity.on_behalf_of, parse_destinations([activity.host, domain, activity.ip]))


def get_listener_target(listener: ListeningSocket) -> RuleTarget:
    return RuleTarget(listener.app, listener.on_behalf_of, port=listener.port, direction="in")


def get_part_target(part: PatternPart) -> RuleTarget:
    primary_names = [part.destination, part.domain] if part.hosts else [part.ip or part.destination]
    return RuleTarget(part.app, part.on_behalf_of, parse_destinations([*primary_names, *part.hosts[:5], part.ip]))


def get_finding_target(finding: Finding) -> RuleTarget:
    """Return the target for the first indicator of `finding`: a port, a remote client, destinations or all of them."""
    destinations = parse_destinations([*finding.destinations[:10], *finding.stored_groups[:10], finding.context.ip])
    target = RuleTarget(finding.app, finding.on_behalf_of, destinations)
    match finding.indicators[0]:
        case NewListener(endpoint):
            return target._replace(destinations=(), port=endpoint.port, direction="in")
        case NewInbound(endpoint) | Sweep(latest_endpoint=endpoint) if endpoint.is_inbound:
            return target._replace(destinations=(endpoint.ip,), direction="in")
        case NewService(endpoint):
            return target._replace(destinations=(ANY_DESTINATION, *destinations), port=endpoint.port)
    if finding.is_application_wide or finding.kind in ("shell", "sweep", "unresolved"):
        return target._replace(destinations=(ANY_DESTINATION, *destinations))
    return target
