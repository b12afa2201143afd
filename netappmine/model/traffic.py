"""Traffic totals by application, destination and time, and the scope of the queries that return them."""

from typing import Literal, NamedTuple

from netappmine.model.applications import Program
from netappmine.model.program_classes import ProgramClass
from netappmine.model.purposes import Purpose
from netappmine.model.time_periods import ALL_TIME, Period

MissingDirection = Literal["sent", "received"]


class QueryScope(NamedTuple):
    """The part of a history that a query covers, and the mining options."""

    period: Period = ALL_TIME
    trailing_duration: int = 0
    """If not 0, it replaces `period` with one of this duration that ends where the history ends."""
    support: tuple[int, int] | None = None
    """The minimum fraction of the records that a pattern must occur in, as a numerator and a denominator."""
    classic: bool = False


class RosterEntry(NamedTuple):
    """One application's counts and totals. The field names are public, as those of `apps --json`."""

    app: str
    path: str | None
    patterns: int
    max_count: int
    records: int
    connections: int
    bytes_out: int
    bytes_in: int
    domains: tuple[str, ...]
    """The few domains with the most traffic."""
    inferred: bool = False
    description: str | None = None
    """What the application is, in one line. None if it is unknown, or if its name cannot be trusted."""
    program_class: ProgramClass | None = None


class HistorySummary(NamedTuple):
    """The applications within a `QueryScope`, and the time that the history covers."""

    roster: list[RosterEntry]
    """The entry for `ALL_APPS`, followed by the applications in descending order of record count."""
    span: Period | None
    """From the start to the end of the whole history, or None if it is empty."""
    monitored_duration: int
    """The monitored time within the scope."""
    app_keys_by_name: dict[str, str]
    scripts: tuple[RosterEntry, ...] = ()
    """The applications whose only traffic is that of the tools that they run."""
    is_database: bool = False
    """The source is a database, and not a capture file."""
    missing_direction: MissingDirection | None = None
    """Set if the traffic within the scope was captured in only the other direction."""


class HostTraffic(NamedTuple):
    """The traffic with one host, address or domain. The field names are public, in `profile --json`."""

    name: str
    kind: str
    """`domain`, `host`, or `address` if no host name is known."""
    services: tuple[str, ...]
    connections: int
    bytes_out: int
    bytes_in: int
    owner: str | None = None
    country: str | None = None
    lists: tuple[str, ...] = ()
    is_threat: bool = False
    purpose: Purpose | None = None
    """For a domain, this and the next two fields are set only if they hold for all its hosts."""
    company: str | None = None
    description: str | None = None
    first_seen: int | None = None
    """In the whole history. None for an unnamed address that may have been contacted before the period."""
    new: bool = False
    """It was first contacted in the period: see `engine.queries.first_seen`."""


class DomainTraffic(NamedTuple):
    total: HostTraffic
    hosts: tuple[HostTraffic, ...]
    """The domain's hosts with the most traffic."""


class TrafficStep(NamedTuple):
    """The traffic in one step of a time series. The field names are public, in `profile --json`."""

    start: int
    bytes_out: int
    bytes_in: int
    watched: bool
    """Some of the step was monitored."""
    app: str | None = None
    """The application that transferred the most bytes, which is `app_bytes`."""
    on_behalf_of: str | None = None
    app_bytes: int = 0


class LastHourTraffic(NamedTuple):
    """The traffic in the history's last hour, compared with the preceding week."""

    bytes_out: int
    bytes_in: int
    hourly_medians: tuple[int, int] | None
    """The median bytes sent and received in the preceding hours that had any traffic."""


class ProgramVersion(NamedTuple):
    sha256: str
    first_seen: int
    last_seen: int


class AppProfile(NamedTuple):
    """The traffic of one application, or of all applications, in a period."""

    app: str
    program: Program | None
    """The most recently seen program, with the first-seen and last-seen times of the whole application."""
    step_duration: int
    traffic: list[TrafficStep]
    domain_count: int
    domains: list[DomainTraffic]
    """In descending order of traffic."""
    acts_for: tuple[str, ...] = ()
    """The scripts and applications on whose behalf it runs."""
    tools: tuple[str, ...] = ()
    """The applications that run on its behalf."""
    versions: tuple[ProgramVersion, ...] = ()
    """The most recent first."""
    description: str | None = None
    """As in `RosterEntry`."""
    program_class: ProgramClass | None = None
