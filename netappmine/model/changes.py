"""What a period adds to, or drops from, the history before it. `presentation.changes` formats these as text."""

from typing import Literal, NamedTuple

from netappmine.concepts.time_units import DAY
from netappmine.model.applications import Program
from netappmine.model.items import Item
from netappmine.model.patterns import TrafficTotals, sum_totals
from netappmine.model.purposes import Purpose
from netappmine.model.time_periods import Period
from netappmine.model.verdicts import ReviewedFinding

ChangeKind = Literal[
    "new-application",
    "new-version",
    "new-destination",
    "new-routine",
    "changed-interval",
    "stopped-routine",
    "unusual-volume",
    "new-sites",
]
"""The values are public, in `changes --json`."""
MIN_RELIABLE_HISTORY = DAY
DestinationStatus = Literal["new", "began", "changed-interval", "dropped", "busiest"]
"""`began` is a routine to a known destination. `busiest` is a destination of an unusual volume."""


class ChangedDestination(NamedTuple):
    """One actor's use of a host, of hosts that differ only in their numbers, or of a group of unnamed addresses."""

    status: DestinationStatus
    time: int
    """When the change occurred. For a dropped destination, when it became overdue."""
    name: str
    """The host or address; or for several, their pattern, owner or zone."""
    peers: tuple[str, ...]
    """The most used hosts or addresses."""
    peer_count: int
    domain: str
    """The domain of the hosts, or the owner or zone of the addresses."""
    is_named: bool
    is_internet: bool
    direction: str
    service: str
    """Empty for outbound web traffic."""
    purpose: Purpose | None
    company: str | None
    product: str | None
    """As in `DestinationInfo`."""
    last_seen: int
    totals: TrafficTotals
    """Within the period."""
    interval: int | None = None
    previous_interval: int | None = None
    is_persistent: bool = False
    """It stays connected; or it did, if it was dropped."""

    @property
    def is_routine(self) -> bool:
        return bool(self.interval or self.previous_interval or self.is_persistent)

    def build_items(self, app: str) -> tuple[Item, ...]:
        """Return the items that select the connections of `app` to this destination."""
        if self.peer_count > len(self.peers):
            return (Item(app, "domain", self.domain),)
        return tuple(Item(app, "host" if self.is_named else "address", peer) for peer in self.peers)


class VersionChange(NamedTuple):
    time: int
    previous_version: str | None
    version: str | None
    """Both versions are None unless the program's path contains them."""


class VolumeChange(NamedTuple):
    """The most bytes that an actor transferred in one direction within `window`, in the period and before it."""

    time: int
    is_upload: bool
    window: int
    byte_count: int
    previous_byte_count: int


class Change(NamedTuple):
    """One cause, with all the destinations that it affects."""

    kind: ChangeKind
    app: str
    on_behalf_of: str | None
    time: int
    destinations: tuple[ChangedDestination, ...] = ()
    """The most notable first."""
    program: Program | None = None
    """Set for a new application and a new version."""
    version: VersionChange | None = None
    volumes: tuple[VolumeChange, ...] = ()
    is_suspect: bool = False
    """`program` has strong evidence against it."""
    alarm_id: str | None = None
    """The id of a pending alarm about the same cause."""

    def select_destinations(self, *statuses: DestinationStatus) -> list[ChangedDestination]:
        return [destination for destination in self.destinations if destination.status in statuses]

    def is_unseen(self, viewed_until: int) -> bool:
        """Return whether a part of it occurred at `viewed_until` or later. A browser's new sites never count."""
        times = (self.time, *(destination.time for destination in self.destinations))
        return self.kind != "new-sites" and max(times) >= viewed_until


class ActorActivity(NamedTuple):
    app: str
    on_behalf_of: str | None
    totals: TrafficTotals
    blocked_count: int
    domains: tuple[str, ...]
    """The few with the most bytes."""
    purposes: tuple[Purpose, ...]


class ChangeReport(NamedTuple):
    """The changes of a period, with a summary of all its activity."""

    period: Period
    earlier_duration: int
    """The time from the first connection of the history to the period. If it is 0, there are no `changes`."""
    monitored_duration: int
    active_periods: list[Period]
    """The parts of `period` in which the computer was monitored and had traffic."""
    changes: list[Change]
    """The most notable first."""
    activity: list[ActorActivity]
    """In descending order of bytes."""
    findings: list[ReviewedFinding]
    """The pending findings that overlap the period, the most severe first."""
    viewed_until: int = 0
    """The end of the history when the user last viewed its changes, or 0."""

    @property
    def totals(self) -> TrafficTotals:
        return sum_totals(entry.totals for entry in self.activity)

    @property
    def has_reliable_history(self) -> bool:
        return self.earlier_duration >= MIN_RELIABLE_HISTORY

    @property
    def alarms(self) -> list[ReviewedFinding]:
        return [reviewed for reviewed in self.findings if reviewed.finding.is_alarm]

    @property
    def blocked_count(self) -> int:
        return sum(entry.blocked_count for entry in self.activity)

    @property
    def unseen_count(self) -> int:
        return sum(change.is_unseen(self.viewed_until) for change in self.changes)
