"""All learned state, as plain data. Each actor has an `AppBaseline`, and the computer has a `HostBaseline`.

A *destination* is a network group here: a domain, a network or a zone. See `concepts.destinations`.

The parts that every connection updates are in `detection.counters`.

Baselines are stored, so each `field(name=...)` and the field order of each `array_like` struct are part of the
database format. A `dict[..., None]` is a set that keeps insertion order. An empty finding id means no finding.
"""

from msgspec import Struct, field

from capture.zones import Zone
from netappmine.concepts.time_units import DAY, SECOND
from netappmine.detection.counters import (
    ActorActivity,
    DestinationStats,
    TrafficClock,
    UploadTotals,
    UploadVolume,
    VisitSeries,
)
from netappmine.model.applications import Actor, Program
from netappmine.model.findings import Endpoint, Finding
from netappmine.model.learning import LearningProgress

BASELINE_VERSION = 6
"""Increment this with any change to the stored state, so that stored baselines are discarded and learned again."""
DESTINATION_RETENTION_DAYS = 90
"""A destination is removed from the baseline after this many days with traffic but without a visit to it."""
MIN_REGULAR_VISITS = 3
"""Visits after which an actor counts as a regular user of a destination."""
MIN_BROWSING_DESTINATIONS = 25
"""An actor with this many destinations is assumed to go wherever its user directs it, as a browser does."""
VISIT_GAP = 8 * SECOND
"""Connections to a destination within this time of a visit's start belong to that visit."""
MIN_ESTABLISHED_DAYS = 3
MIN_ESTABLISHED_VISITS = 8

ProbeGroupKey = tuple[str, str, bool]
"""The sweep shape, the scanned network, service or host, and whether the probes are inbound."""
FollowingKey = tuple[str, str, str]
"""The leader's actor key, the host that the leader visits, and the follower's destination."""
RecentVisit = tuple[int, str, str, int]
"""The timestamp, the actor key, the host, and the `VisitSeries.unscheduled_count` that includes this visit."""


class NoveltyHistory(Struct):
    """When an actor has used new destinations, or new services."""

    episode_times: list[int] = field(default_factory=list, name="episodes")
    """The start of each recent episode. First contacts in close succession are one episode."""
    finding_id: str = field(default="", name="finding")


class UploadStats(Struct):
    """The bytes that an actor has sent, without acknowledgments."""

    totals: UploadTotals = field(default_factory=UploadTotals)
    volumes: dict[str, UploadVolume] = field(default_factory=dict, name="by_place")
    """By destination."""
    past_days: list[tuple[int, int, int]] = field(default_factory=list, name="past")
    """The `day`, `peak_hour_bytes` and `bytes_today` of each earlier day."""
    usual_peaks: tuple[int, int] | None = field(default=None, name="usual")
    """The highest hourly and daily totals among the normal `past_days`. None until it is computed today."""
    reported_days: set[int] = set()
    finding_ids: dict[str, str] = field(default_factory=dict, name="findings")
    """By destination. The key "" is an upload that is spread over several destinations."""


class ProbeGroup(Struct):
    """Today's connection attempts to the hosts of one network, to one port, or to the ports of one host."""

    first_seen: int = field(name="first")
    members: dict[str, None] = {}
    """The distinct addresses or ports."""
    finding_id: str = field(default="", name="finding")


class SweepStats(Struct):
    day: int = 0
    """Unused, but part of the stored format."""
    groups: dict[ProbeGroupKey, ProbeGroup] = {}
    max_counts: dict[str, int] = field(default_factory=dict, name="most")
    """The size of the largest unreported group of each sweep shape."""
    last_sweep_time: int = field(default=0, name="latest")
    """First contacts and periodicity up to this time are attributed to the sweep, and not reported separately."""
    finding_id: str = field(default="", name="finding")
    primary_group: ProbeGroupKey | None = field(default=None, name="leading")
    """The group that the finding's indicator describes."""


class InboundStats(Struct):
    accepted_services: dict[tuple[Zone, str, int], str] = field(default_factory=dict, name="accepted")
    """Maps each accepted (remote zone, protocol, port) to its finding id, which is empty if it is normal."""
    recent_peers: dict[str, None] = field(default_factory=dict, name="peers")
    """The addresses recently contacted over UDP or without a host name, whose late replies look inbound."""


class OffHoursEpisode(Struct):
    """A stretch of activity outside an actor's usual hours."""

    first_seen: int = field(name="first")
    last_seen: int = field(name="last")
    hours: set[int] = set()
    visit_counts: dict[str, int] = field(default_factory=dict, name="visits")
    """By destination."""
    peers: dict[str, None] = field(default_factory=dict, name="names")
    is_evaluated: bool = field(default=False, name="is_decided")
    """The episode has been reported, or dismissed because other actors were active too."""
    finding_id: str = field(default="", name="finding")


class ActiveHoursStats(Struct):
    day_counts_by_hour: dict[int, int] = field(default_factory=dict, name="days_by_hour")
    """For each local hour of the day, the number of days on which the actor was active in it."""
    active_hour_count: int = field(default=0, name="active")
    last_hour: int = field(default=0, name="latest")
    """The `HostBaseline.local_hour` that was counted last."""
    first_host_hour_count: int = field(default=0, name="first_awake_hour")
    """The `HostBaseline.active_hour_count` when the actor was first active."""
    episode: OffHoursEpisode | None = field(default=None, name="spell")
    finding_id: str = field(default="", name="finding")


class RoutineAbsence(Struct):
    """The state needed to decide whether the periodic routine at one destination has stopped."""

    hours: set[int] = set()
    """The local hours of the day in which the routine has run."""
    runs_on_weekends: bool = field(default=False, name="on_weekends")
    excused_duration: int = field(default=0, name="excused")
    """The active time since the last visit during which the routine was not expected to run."""
    last_visit_time: int = field(default=0, name="last")
    finding_id: str = field(default="", name="finding")


class FollowingStats(Struct, array_like=True, gc=False):
    """How often an actor's visits to one destination have followed a leader's visits to one host."""

    first_seen: int
    first_active_time: int
    first_unscheduled_count: int
    """The follower's `DestinationStats.unscheduled_count` at the first hit."""
    first_leader_count: int
    """The leader's `VisitSeries.unscheduled_count` at the first hit."""
    last_leader_count: int
    """The same count at the latest hit."""
    hit_count: int = 1
    learning_hit_count: int = 0
    """The hits after the first that occurred during the learning period."""

    @property
    def trial_count(self) -> int:
        """The number of the leader's visits from the first hit to the latest."""
        return self.last_leader_count - self.first_leader_count + 1


class ExecutableVersion(Struct):
    """The executable file that an actor currently runs from."""

    sha256: str = ""
    package: str | None = None
    size: int = 0
    first_seen: int = field(default=0, name="since")
    previous_hashes: list[str] = field(default_factory=list, name="earlier")
    """The hashes of a few earlier versions, which may still be running."""
    max_daily_download: int = field(default=0, name="largest_download")
    """The most bytes that this version has downloaded in one day."""
    downloaded_today: int = 0

    def add_download(self, byte_count: int) -> None:
        self.downloaded_today += byte_count
        self.max_daily_download = max(self.max_daily_download, self.downloaded_today)


class DnsTunnelStats(Struct):
    """Today's lookups of long names under one domain."""

    first_seen: int = field(name="first")
    names: dict[str, None] = {}
    """The latest names that were looked up and have not been contacted."""
    name_count: int = field(default=0, name="count")
    byte_count: int = field(default=0, name="size")
    contacted_count: int = field(default=0, name="contacted")


class NxdomainStats(Struct):
    """The nonexistent domains that an actor has looked up today."""

    first_seen: int = field(default=0, name="first")
    domains: dict[str, None] = {}
    usual_max_count: int = field(default=0, name="most")
    """The highest count of `domains` on an earlier day without a finding."""
    finding_id: str = field(default="", name="finding")


class AppBaseline(Struct):
    actor: Actor
    first_seen: int = field(name="first")
    activity: ActorActivity = field(default_factory=ActorActivity)
    program: Program = Program()
    """The program of the actor's latest external connection."""
    active_days: list[int] = field(default_factory=list, name="days")
    """The latest days with a visit, in units of `HostBaseline.day_duration` since the epoch."""
    destinations: dict[str, DestinationStats] = field(default_factory=dict, name="places")
    findings: dict[str, Finding] = {}
    """By id."""
    arrival_finding_id: str = field(default="", name="arrival")
    """The finding that reported the actor as new."""
    finding_ids_by_cause: dict[str, str] = field(default_factory=dict, name="causes")
    """For findings that are not attached to one destination. Each detector chooses its own keys."""
    named_networks: dict[str, None] = {}
    """The latest network prefixes in which the actor has reached a named host."""
    companies: dict[str, None] = {}
    """The latest companies whose named hosts the actor has reached."""
    last_stun_time: int = 0

    # The state of individual detectors.
    version: ExecutableVersion = field(default_factory=ExecutableVersion)
    nxdomains: NxdomainStats = field(default_factory=NxdomainStats, name="misses")
    listening_ports: dict[tuple[str, int], None] = field(default_factory=dict, name="listens_on")
    series: dict[str, VisitSeries] = {}
    """By host, address or destination."""
    max_transient_duration: int = field(default=0, name="passing_rhythm")
    """The longest active time for which a series was periodic before it ended without a finding."""
    service_counts: dict[tuple[str, int], int] = field(default_factory=dict, name="services")
    """Connection counts by `EventTarget.service`."""
    new_destinations: NoveltyHistory = field(default_factory=NoveltyHistory, name="new_places")
    new_services: NoveltyHistory = field(default_factory=NoveltyHistory)
    uploads: UploadStats = field(default_factory=UploadStats)
    sweeps: SweepStats = field(default_factory=SweepStats)
    inbound: InboundStats = field(default_factory=InboundStats, name="callers")
    hours: ActiveHoursStats = field(default_factory=ActiveHoursStats)
    absences: dict[str, RoutineAbsence] = {}
    """By destination, for each that has a usual period."""
    following: dict[FollowingKey, FollowingStats] = field(default_factory=dict, name="pairings")
    leaders: dict[str, str] = {}
    """Maps the key of each actor that this one follows to the finding id, which is empty if that is normal."""

    @property
    def is_browsing(self) -> bool:
        return len(self.destinations) >= MIN_BROWSING_DESTINATIONS

    def get_finding_by_cause(self, cause: str) -> Finding | None:
        return self.findings.get(self.finding_ids_by_cause.get(cause, ""))

    def has_alarm(self, destination: DestinationStats) -> bool:
        finding = self.findings.get(destination.finding_id)
        return finding is not None and finding.is_alarm


class PendingFirstContact(Struct):
    """A first contact whose report is delayed, because it may be the start of a sweep."""

    time: int
    actor_key: str = field(name="key")
    destination: str = field(name="place")
    endpoint: Endpoint = field(name="to")
    is_new_service: bool
    """The service is reported as new, instead of the destination."""


class ThreatLookup(Struct):
    """A DNS query for a name on a threat list."""

    time: int
    actor_key: str
    name: str
    domain: str
    list_name: str


class HostBaseline(Struct):
    version: int = field(name="method")
    """The `BASELINE_VERSION` that produced this baseline."""
    learning: LearningProgress
    until: int = 0
    """All events before this timestamp have been processed."""
    clock: TrafficClock = field(default_factory=TrafficClock)
    network_change_time: int = field(default=0, name="moved")
    """When the computer last used a local address that was not in `local_address_hashes`."""
    actor_count: int = field(default=0, name="actors")
    last_learning_arrival: int = field(default=0, name="latest_arrival_while_learning")
    """When the last new actor of the learning period was first seen."""
    local_address_hashes: list[int] = field(default_factory=list, name="own_addresses")
    domains_by_address: dict[str, str] = field(default_factory=dict, name="places_by_address")
    regular_actors: dict[str, list[str]] = field(default_factory=dict, name="regulars")
    """For each destination, the keys of the first few actors that reached `MIN_REGULAR_VISITS` there."""
    browser_keys: dict[str, None] = {}
    """The keys of the actors whose program is a browser."""
    first_seen: int = field(default=0, name="began")

    # The state of individual detectors.
    dns_tunnels: dict[str, DnsTunnelStats] = field(default_factory=dict, name="asking")
    """By domain."""
    dns_day: int = field(default=0, name="asking_day")
    """The day that `dns_tunnels` and `nxdomains` cover."""
    last_threat_lookup: tuple[str, str, int] = field(default=("", "", 0), name="latest_threat")
    """The name, the actor key and the timestamp."""
    resolver_lookups: dict[str, ThreatLookup] = {}
    """By name: the system resolver's queries that have not yet been attributed to an application."""
    nxdomains: dict[str, None] = field(default_factory=dict, name="missing")
    """Today's nonexistent domains. Each counts once, so not for a resolver that only forwards the query."""
    pending_first_contacts: list[PendingFirstContact] = field(default_factory=list, name="first_contacts")
    recent_visits: list[RecentVisit] = []
    """The latest unscheduled visits of all actors, oldest first."""
    local_hour: int = field(default=0, name="hour")
    """Hours since the epoch in local time. It is computed once for each `quarter_hour`."""
    quarter_hour: int = field(default=0, name="quarter")
    active_hour_count: int = field(default=0, name="awake_hours")
    usual_hours: dict[str, set[int]] = {}
    """By actor key, for the actors that are active only during part of the day."""
    off_hours_actors: dict[str, None] = field(default_factory=dict, name="in_spell")
    """The keys of the actors that have an `OffHoursEpisode`."""
    routine_deadlines: dict[str, int] = field(default_factory=dict, name="with_routines")
    """By actor key: the active time before which none of its periodic routines can be overdue."""
    routine_check_time: int = field(default=0, name="routines_checked")
    """The active time of the latest check for stopped routines."""

    @property
    def day_duration(self) -> int:
        """The detectors' unit of one day. It is shorter, and scales their thresholds, if learning is under 5 days."""
        return max(SECOND, min(DAY, self.learning.duration // 5))

    @property
    def is_learning(self) -> bool:
        return self.clock.now < self.learning.end_time

    def is_new_actor(self, app: AppBaseline) -> bool:
        """Return whether `app` appeared after the computer's learning period, and is still within its own."""
        return self.is_learning_actor(app) and app.first_seen >= self.learning.end_time

    def is_learning_actor(self, app: AppBaseline) -> bool:
        return self.clock.is_learning_actor(app.first_seen, self.learning)

    def is_established(self, app: AppBaseline) -> bool:
        """Return whether `app` has enough history for a departure from it to be meaningful."""
        return (
            len(app.active_days) >= MIN_ESTABLISHED_DAYS
            and app.activity.visit_count >= MIN_ESTABLISHED_VISITS
            and not self.is_learning_actor(app)
        )
