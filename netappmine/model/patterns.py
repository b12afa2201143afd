"""Mined patterns: routines by default, or itemsets in classic mode. `presentation` formats them as text."""

import zlib
from array import array
from collections.abc import Callable, Iterable
from typing import Literal, NamedTuple

from capture.zones import Zone
from netappmine.concepts.dns import DNS_PORT
from netappmine.concepts.hostnames import get_hostname_pattern
from netappmine.concepts.services import format_service
from netappmine.model.catalog import UNKNOWN_DESTINATION, DestinationInfo
from netappmine.model.items import ITEM_KINDS, Item
from netappmine.model.lists import ListKind

MAX_REGULAR_GAP_RATIO = 1.4
"""Gaps whose lengths differ by at most this factor count as equal."""

_DNS_SERVICES = frozenset({format_service("udp", DNS_PORT), format_service("tcp", DNS_PORT)})
_WEB_SERVICES = frozenset({"TCP 443", "UDP 443", "TCP 80"})
_ITEM_ID_FORMAT = "Item(app={!a}, kind={!a}, place={!a}, proto={!a}, port={!a}, direction={!a})"
"""The text that is hashed for each item of a classic pattern. Changing it would change the printed pattern ids."""

PartRole = Literal["lead", "own", "shared", "occasional"]
"""`lead` starts the routine. An `own` part is mostly contacted within this routine, and a `shared` part mostly
outside it. An `occasional` part takes part in only some occurrences, and adds no item to the pattern."""


class PatternPart(NamedTuple):
    """One destination of one application within a pattern."""

    app: str
    destination: str
    """A host name or an IP address. For a group of hosts or addresses, the domain or label that they share."""
    services: tuple[str, ...]
    direction: str
    items: tuple[Item, ...]
    domain: str
    hosts: tuple[str, ...] = ()
    ip: str = ""
    """The most frequently used address."""
    peer_count: int = 1
    """The number of hosts, or of addresses without a host name, that the part represents."""
    app_key: str = ""
    on_behalf_of: str | None = None
    behalf_key: str | None = None
    role: PartRole = "lead"
    visit_share: float = 1
    """The fraction of the routine's visits that include this part."""
    owner: str | None = None
    list_kind: ListKind | None = None
    """The kind of list that matches the destination, if any."""
    zone: Zone = "internet"
    """The zone of `ip`."""
    info: DestinationInfo = UNKNOWN_DESTINATION
    """What the catalog says of all its hosts."""

    def rename_app(self, old_name: str, new_name: str) -> PatternPart:
        return self._replace(
            app=new_name if self.app == old_name else self.app,
            on_behalf_of=new_name if self.on_behalf_of == old_name else self.on_behalf_of,
            items=tuple(item._replace(app=new_name) if item.app == old_name else item for item in self.items),
        )

    @property
    def is_dns(self) -> bool:
        """Whether the part consists only of outbound DNS connections."""
        return self.direction == "out" and _DNS_SERVICES.issuperset(self.services)

    @property
    def is_web(self) -> bool:
        """Whether the part consists only of outbound connections to the standard HTTP and HTTPS ports."""
        return self.direction == "out" and _WEB_SERVICES.issuperset(self.services)

    @property
    def destination_pattern(self) -> str:
        """A form of `destination` that is stable when numbered hosts are added or removed."""
        hostname_patterns = {get_hostname_pattern(host, self.domain) for host in self.hosts}
        if len(hostname_patterns) == 1:
            return hostname_patterns.pop()
        return self.domain if hostname_patterns else self.destination

    @property
    def filter_items(self) -> list[Item]:
        """The items that select the part's connections: its hosts, or else its items of the most specific kind."""
        if self.hosts and self.ip:
            return [Item(self.app, "host", host) for host in self.hosts]
        kind = max((item.kind for item in self.items), key=ITEM_KINDS.index)
        return [item for item in self.items if item.kind == kind]


class Periodicity(NamedTuple):
    period: int
    low_gap: int
    high_gap: int
    """The middle two thirds of the gaps between occurrences are from `low_gap` to `high_gap`."""
    occurrence_count: int
    total_duration: int
    """The active time during which the routine kept its period, excluding pauses."""
    is_continuous: bool
    """False if the routine is periodic only in separate episodes."""


class RoutineTiming(NamedTuple):
    """When a routine occurs."""

    periodicity: Periodicity | None
    connected_duration: int
    """The total duration of its connections if it is a routine that stays connected, and otherwise 0."""
    is_on_wake: bool
    """It occurs when the computer resumes activity."""
    day_count: int
    """The number of days on which it occurred."""
    active_day_count: int
    """The number of days with any traffic, from its first day to its last, or to the history's end if it is ongoing."""
    hour_range: tuple[int, int] | None
    """The local start and end hour, if it occurs only in one part of the day."""
    is_ongoing: bool
    """The time since its last occurrence is not much longer than its longest earlier gap."""
    is_recent: bool
    """It occurred in the last day of the history."""
    packed_hourly_counts: bytes
    """`hourly_counts` as alternating keys and values in an `array("i")`."""
    calendar_day_count: int
    """The number of days that `active_day_count` spans, including those without traffic."""
    active_hour_count: int
    """The number of hours with any traffic in those days."""

    @property
    def is_automatic(self) -> bool:
        """Whether the routine stays connected, occurs on wake, or is continuously periodic."""
        return bool(self.connected_duration or self.is_on_wake or (self.periodicity and self.periodicity.is_continuous))

    @property
    def hourly_counts(self) -> dict[int, int]:
        """The lead's connection count by `get_local_hour`. An hour in which it stayed connected counts at least 1."""
        values = array("i", self.packed_hourly_counts)
        return dict(zip(values[::2], values[1::2], strict=True))


class TrafficTotals(NamedTuple):
    connection_count: int = 0
    bytes_out: int = 0
    bytes_in: int = 0


def sum_totals(totals: Iterable[TrafficTotals]) -> TrafficTotals:
    return TrafficTotals(*map(sum, zip(*totals, strict=True)))


class Pattern(NamedTuple):
    """A routine, or an itemset of classic mode."""

    parts: tuple[PatternPart, ...]
    """A routine's lead is first."""
    count: int  # type: ignore[assignment]
    """A routine's number of occurrences, or the number of records that contain an itemset."""
    is_maximal: bool
    interval: int | None
    first_seen: int
    last_seen: int
    similar_count: int = 0
    """The number of less frequent patterns that this one represents."""
    timing: RoutineTiming | None = None
    """None in classic mode."""
    totals: TrafficTotals = TrafficTotals()
    key: str = ""
    """A routine's identity, which is stable as the history grows. Empty in classic mode."""
    info: DestinationInfo = UNKNOWN_DESTINATION
    """A routine's purpose and company: see `patterns.routine_purposes`."""
    answer: str | None = None
    """The answer of the verdict that applies to it, if any."""

    @property
    def has_listed_threat(self) -> bool:
        return any(part.list_kind == "threat" for part in self.parts)

    @property
    def needs_review(self) -> bool:
        """Whether it is a routine that has no verdict, and either has no purpose or involves a listed threat."""
        return bool(self.timing) and self.answer is None and (self.info.purpose is None or self.has_listed_threat)

    @property
    def items(self) -> list[Item]:
        return list(dict.fromkeys(item for part in self.parts if part.role != "occasional" for item in part.items))

    @property
    def hosts(self) -> list[str]:
        return list(dict.fromkeys(host for part in self.parts for host in part.hosts))

    def compute_id(self, dataset: str) -> str:
        """Return the id that commands print and accept: a hash of `key`, or else of `dataset` and the items."""
        if self.key:
            identity = ascii(self.key)
        else:
            elements = [ascii(dataset), *(_ITEM_ID_FORMAT.format(*item) for item in sorted(self.items))]
            identity = f"[{', '.join(elements)}]"
        return f"p{zlib.crc32(identity.encode()) >> 4:07x}"


class UnexplainedTraffic(NamedTuple):
    """The connections that belong to no routine."""

    totals: TrafficTotals
    destination_count: int
    top_parts: tuple[PatternPart, ...]
    """The destinations with the most connections."""
    first_seen: int
    last_seen: int


class DatasetPatterns(NamedTuple):
    """The result of mining one dataset, which is one application's records or those of all applications."""

    dataset: str
    record_count: int = 0
    support: float | None = None
    is_truncated: bool = False
    """Mining reached a limit, so patterns may be missing."""
    patterns: tuple[Pattern, ...] = ()
    """In descending order of relevance."""
    explained_count: int = 0
    """The number of connections that belong to a routine."""
    unexplained: UnexplainedTraffic | None = None

    @property
    def connection_count(self) -> int:
        """The dataset's connections, excluding DNS connections unless it has no others. 0 in classic mode."""
        return self.explained_count + (self.unexplained.totals.connection_count if self.unexplained else 0)

    def map_parts(self, transform: Callable[[PatternPart], PatternPart]) -> DatasetPatterns:
        """Return a copy with `transform` applied to every part, including those of `unexplained`."""
        patterns = tuple(pattern._replace(parts=tuple(map(transform, pattern.parts))) for pattern in self.patterns)
        unexplained = self.unexplained
        if unexplained:
            unexplained = unexplained._replace(top_parts=tuple(map(transform, unexplained.top_parts)))
        return self._replace(patterns=patterns, unexplained=unexplained)


class HourlyOccurrences(NamedTuple):
    """A pattern's occurrences in each hour. Hours are values of `get_local_hour`."""

    counts: dict[int, int]
    monitored_hours: set[int]
