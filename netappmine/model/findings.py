"""Findings and their indicators: the facts about one cause. `presentation.findings` formats them as text.

Findings are stored as JSON. Each `tag` and each `field(name=...)` is part of the database format, and the tags are
also the documented finding kinds. Timestamps and durations are in microseconds.
"""

from typing import Literal, NamedTuple

from msgspec import Struct, field

from capture.zones import Zone
from netappmine.concepts.actor_keys import build_actor_key
from netappmine.concepts.destinations import ZONE_DESTINATIONS, normalize_network_group
from netappmine.model.applications import Origin
from netappmine.model.evidence import Evidence
from netappmine.model.items import Item

LOW, MEDIUM, HIGH = range(3)
SEVERITY_NAMES = ("low", "medium", "high")
MAX_DESTINATIONS = 50
"""Maximum number of destinations, and of network groups, that one finding lists."""
MIN_INFORMATIVE_STEP_COUNT = 4
_APPLICATION_WIDE_KINDS = frozenset({"application", "impostor", "program", "replaced", "listener"})

LocationAnomaly = Literal["temporary", "hidden", "memory", "deleted", "modified"]
"""Why the location or the state of a program's file is suspicious."""
SweepShape = Literal["network", "port", "host"]
"""What a sweep covers: many hosts of one network, one port of many hosts, or many ports of one host."""


class Endpoint(NamedTuple):
    """The remote end of a connection, with its service port. It is stored as an array, so field order matters."""

    ip: str
    host: str | None
    proto: str
    port: int
    is_inbound: bool = False
    zone: Zone | None = None
    """None in findings stored before release 0.3."""

    @property
    def name(self) -> str:
        return self.host or self.ip


class RelatedRoutine(NamedTuple):
    """A routine that a finding departs from. It is selected when the finding is shown, and never stored."""

    id: str
    destination: str
    period: int
    """0 if the routine is not periodic."""


class BaseIndicator(Struct, kw_only=True, tag_field="kind"):
    """One unusual observation that a detector reports."""

    evidence: Evidence | None = None
    """What the indicator adds to the finding's score. None if a release before 0.3 stored it."""
    legacy_weight: int = field(default=0, name="weight")
    """Set only by releases before 0.3."""

    @property
    def weight(self) -> int:
        return self.evidence.weight if self.evidence else self.legacy_weight

    @property
    def kind(self) -> str:
        """Named after `tag_field`, which msgspec rejects as a field name, so no subclass can shadow it."""
        return str(self.__struct_config__.tag)


class NewApplication(BaseIndicator, tag="application"):
    """An actor used the network for the first time after the learning period."""

    endpoint: Endpoint = field(name="to")
    known_app_count: int = field(name="known")


class Impostor(BaseIndicator, tag="impostor"):
    """A new executable has the name of a known application."""

    endpoint: Endpoint = field(name="to")
    base_name: str = field(name="namesake")
    """The name that both executables have."""


class SuspectProgram(BaseIndicator, tag="program"):
    """A program used the network, although its file, name, class or launch is suspect. `evidence` says which."""

    endpoint: Endpoint = field(name="to")
    location_anomaly: LocationAnomaly | None = field(default=None, name="oddity")
    path: str | None = None
    """Releases before 0.3 stored the anomaly and its file, instead of `evidence`."""


class ReplacedProgram(BaseIndicator, tag="replaced"):
    """A known program's executable changed, and no update explains the change."""

    endpoint: Endpoint = field(name="to")
    package: str | None
    """The package that installed the previous executable."""
    known_duration: int = field(name="known_for")
    """How long the previous executable had been in use."""


class RemoteShell(BaseIndicator, tag="shell"):
    """A shell is the local end of a connection."""

    endpoint: Endpoint = field(name="to")


class ListedThreat(BaseIndicator, tag="threat"):
    """A host or address on a threat list was contacted or, if `is_lookup`, only looked up."""

    name: str
    list_name: str
    is_lookup: bool = False


class DnsTunnel(BaseIndicator, tag="tunnel"):
    """Many distinct long names under one domain were looked up and not contacted."""

    domain: str
    name_count: int = field(name="count")
    byte_count: int = field(name="size")
    """The total length of the names, without the domain."""
    duration: int = field(name="span")
    example_name: str = field(name="example")


class NxdomainBurst(BaseIndicator, tag="unresolved"):
    """Many nonexistent domains were looked up in one day, as a domain generation algorithm does."""

    domain_count: int = field(name="count")
    duration: int = field(name="span")
    usual_max_count: int = field(name="most")
    """The actor's highest count on an earlier, unreported day."""


class NewListener(BaseIndicator, tag="listener"):
    """A program started to listen on a port that is new for it."""

    endpoint: Endpoint = field(name="on")
    """The local address and port of the listening socket."""
    known_ports: list[tuple[str, int]] = field(name="ports")
    """The (protocol, port) pairs that the program had listened on before."""


class LockViolation(BaseIndicator, tag="refused"):
    """A lock blocked a connection."""

    endpoint: Endpoint = field(name="to")
    locked_app: str = field(name="locked")
    lock_entry: str = field(name="entry")
    """The entry that would make the lock allow the connection."""


class NewDestination(BaseIndicator, tag="destination"):
    """An actor that seldom contacts new destinations contacted one."""

    endpoint: Endpoint = field(name="to")
    known_duration: int = field(name="known_for")
    """The time since the actor was first seen."""


class NewService(BaseIndicator, tag="service"):
    """An actor that seldom uses a new protocol and port used one."""

    endpoint: Endpoint = field(name="to")
    known_services: list[tuple[str, int]] = field(name="services")
    """The (protocol, port) pairs that the actor had used before, most frequent first."""


class NewPeriodicity(BaseIndicator, tag="rhythm"):
    """Visits to a destination became periodic, or their period became much shorter."""

    destination: str
    period: int
    usual_period: int = 0
    """0 if the visits were not periodic before."""
    is_new_destination: bool = field(default=False, name="is_new_place")
    known_duration: int | None = field(default=None, name="known_for")
    """How long the actor had used the destination at the report. None if the period began with its first visit."""
    interval_range: tuple[int, int] | None = None
    """The shortest and the longest usual interval, if they differ too much for `period` to describe them."""


class ConnectionBurst(BaseIndicator, tag="burst"):
    """An actor opened many connections to one destination within minutes."""

    endpoint: Endpoint = field(name="to")
    connection_count: int = field(name="count")
    duration: int = field(name="span")


class UnusualUpload(BaseIndicator, tag="upload"):
    """An actor sent far more in an hour or a day than its baseline allows for."""

    destination: str
    bytes_sent: int = field(name="sent")
    duration: int = field(name="span")
    is_spread: bool = False
    """If true, `bytes_sent` is the day's total to `destination` and other destinations."""
    usual_peaks: tuple[int, int] | None = field(default=None, name="usual")
    """The most bytes that the actor had sent in an hour and in a day. None if it has no established baseline."""
    limits: tuple[int, int] | None = None
    """The hourly and the daily limit in bytes. None before release 0.3."""


class Sweep(BaseIndicator, tag="sweep"):
    """A network scan or a port scan."""

    shape: SweepShape
    subject: str
    """The scanned network, service or host. For an inbound scan, the host that scanned this computer."""
    latest_endpoint: Endpoint = field(name="latest")
    probe_count: int = field(name="count")
    duration: int = field(name="span")
    usual_max_count: int = field(name="most")
    """The actor's highest count for this shape on an earlier, unreported day."""


class NewInbound(BaseIndicator, tag="inbound"):
    """An actor accepted a connection on a new port, or from a new zone."""

    endpoint: Endpoint = field(name="caller")
    zone: Zone
    known_services: list[tuple[Zone, str, int]] = field(name="accepted")
    """The (remote zone, protocol, port) combinations that the actor had accepted before."""


class UnusualHours(BaseIndicator, tag="hours"):
    """An actor was active at a time of day at which it is usually idle. Hours are local, from 0 to 23."""

    hour: int
    idle_hours: tuple[int, int] = field(name="quiet")
    """The start and the exclusive end of the idle range that contains `hour`."""


class StoppedRoutine(BaseIndicator, tag="stopped"):
    """A periodic routine is overdue."""

    period: int
    longest_interval: int = field(name="longest_wait")
    """The longest active time between two earlier visits."""
    resumed_after: int = 0
    """The duration of the interruption. 0 while the routine is still stopped."""


class Following(BaseIndicator, tag="following"):
    """An actor contacts `destination` just after another actor, the leader, contacts `leader_destination`."""

    destination: str
    leader: str
    leader_key: str
    leader_destination: str
    hit_count: int = field(name="hits")
    """How many of the leader's `trial_count` visits were followed."""
    trial_count: int = field(name="tries")


class ImportedText(BaseIndicator, tag="imported"):
    """An indicator migrated from database format 1, which stored sentences instead of facts."""

    original_kind: str = field(name="original")
    summary: str = field(name="happened")
    usual: str

    @property
    def kind(self) -> str:
        return self.original_kind


class DecodingFailure(BaseIndicator, tag="unreadable"):
    """Replaces the indicators of a stored finding that cannot be decoded. It is never stored."""

    error: str


Indicator = (
    NewApplication
    | Impostor
    | SuspectProgram
    | ReplacedProgram
    | RemoteShell
    | ListedThreat
    | DnsTunnel
    | NxdomainBurst
    | NewListener
    | LockViolation
    | NewDestination
    | NewService
    | NewPeriodicity
    | ConnectionBurst
    | UnusualUpload
    | Sweep
    | NewInbound
    | UnusualHours
    | StoppedRoutine
    | Following
    | ImportedText
    | DecodingFailure
)


class FindingContext(Struct):
    """Facts about the program and the destination of the finding's connection that has the most evidence."""

    origin: Origin | None = None
    package: str | None = None
    ancestors: tuple[str, ...] = field(default=(), name="chain")
    """The names of the ancestor processes, the parent first."""
    unit: str | None = None
    ip: str | None = None
    zone: Zone | None = None
    evidence: list[Evidence] = []


class Finding(Struct):
    id: str
    app: str
    app_key: str
    time: int
    """When the evidence first sufficed to report the finding."""
    first_seen: int = field(name="first")
    last_seen: int = field(name="last")
    connection_count: int = field(default=0, name="connections")
    severity: int = LOW
    indicators: list[Indicator] = field(default_factory=list, name="signs")
    """At most one of each kind, in order of descending weight."""
    stored_groups: list[str] = field(default_factory=list, name="places")
    """The domains, networks and zones that contain `destinations`, as stored. See `network_groups`."""
    destinations: list[str] = []
    """The hosts, domains, addresses and networks that the user is shown."""
    path: str | None = None
    on_behalf_of: str | None = None
    behalf_key: str | None = None
    alarm_time: int = field(default=0, name="alarmed")
    """When the finding became an alarm. 0 for a note."""
    context: FindingContext = field(default_factory=FindingContext)
    bytes_sent: int = field(default=0, name="sent")
    """Counted only for a suspect program or a shell."""
    stored_id: str = ""
    """Set only in a baseline: the stored finding that this one updates. See `detection.reconciliation`."""
    is_latent: bool = False
    """Set only in a baseline: the evidence has not yet sufficed for a note, so the finding is not reported."""

    @property
    def evidence(self) -> list[Evidence]:
        """All evidence, including items that do not count. Empty if a release before 0.3 stored the finding."""
        indicator_evidence = [indicator.evidence for indicator in self.indicators if indicator.evidence]
        return list(dict.fromkeys(indicator_evidence + self.context.evidence))

    @property
    def actor_key(self) -> str:
        return build_actor_key(self.app_key, self.behalf_key)

    @property
    def network_groups(self) -> tuple[str, ...]:
        """`stored_groups`, with the names that release 0.2 used converted to the current ones."""
        return tuple(dict.fromkeys(map(normalize_network_group, self.stored_groups)))

    @property
    def is_alarm(self) -> bool:
        return self.severity > LOW

    @property
    def kind(self) -> str:
        return self.indicators[0].kind

    @property
    def kinds(self) -> tuple[str, ...]:
        return tuple(indicator.kind for indicator in self.indicators)

    @property
    def is_application_wide(self) -> bool:
        """Whether the finding concerns the program itself, whichever destinations it contacts."""
        return not _APPLICATION_WIDE_KINDS.isdisjoint(self.kinds)

    @property
    def concerns_lookups(self) -> bool:
        """Whether the reported behavior is DNS lookups, rather than the connections that follow them."""
        is_threat_lookup = self.kind == "threat" and not self.connection_count
        return is_threat_lookup or not {"tunnel", "unresolved"}.isdisjoint(self.kinds)

    @property
    def evidence_items(self) -> tuple[Item, ...]:
        """The items that select the finding's connections. Empty selects all connections of the application."""
        if self.is_application_wide:
            return ()
        groups = [group for group in self.network_groups if group not in ZONE_DESTINATIONS.values()]
        names = dict.fromkeys([*self.destinations, *groups] or self.stored_groups)
        return tuple(Item(self.app, "destination", name) for name in names)

    @property
    def is_resolved(self) -> bool:
        """Whether the finding reports only a stopped routine, and that routine has resumed."""
        return all(isinstance(indicator, StoppedRoutine) and indicator.resumed_after for indicator in self.indicators)

    def get_indicator[T: BaseIndicator](self, indicator_type: type[T]) -> T | None:
        return next((indicator for indicator in self.indicators if isinstance(indicator, indicator_type)), None)


class EvidenceTimeline(NamedTuple):
    """The traffic between a finding's application and its destinations, before and during the finding."""

    since: int
    step: int
    """The duration that each of `values` covers."""
    values: list[int]
    finding_values: list[int]
    """The part of each of `values` that lies between the finding's first and last connection."""
    is_in_bytes: bool
    """Whether the values are bytes sent. Otherwise they are connection counts."""
    detection_time: int

    @property
    def until(self) -> int:
        return self.since + self.step * len(self.values)

    @property
    def is_informative(self) -> bool:
        """Whether a chart shows more than the finding's own count and times do."""
        return self.values != self.finding_values or sum(map(bool, self.values)) >= MIN_INFORMATIVE_STEP_COUNT
