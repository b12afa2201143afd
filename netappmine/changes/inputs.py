"""The input of a comparison: the traffic of a period, and of the *reference* period that precedes it."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from netappmine.model.applications import Actor, Program
from netappmine.model.items import Contact
from netappmine.model.patterns import TrafficTotals
from netappmine.model.time_periods import Period


class ContactTraffic(NamedTuple):
    """The connections of one contact in the reference and in the period, including blocked ones."""

    contact: Contact
    start_times: Sequence[int]
    long_connections: Sequence[Period]
    totals: TrafficTotals
    """Within the period, as is `blocked_count`."""
    blocked_count: int = 0


class HourlyBytes(NamedTuple):
    """An actor's traffic in one hour. Hours are aligned to the start of the period."""

    start: int
    bytes_out: int
    bytes_in: int


class ActorHistory(NamedTuple):
    first_seen: int
    """In the whole history, including pruned connections. So are the next three fields."""
    recent_domain_count: int
    """The number of domains and address owners in which it contacted a new name during the reference."""
    known_names: Mapping[str, Collection[str]]
    """By domain, the hosts that it contacted before the period. For unnamed addresses, their owner or zone. Only the
    domains that it contacts in the period are needed."""
    programs: Sequence[Program]
    hourly_bytes: Sequence[HourlyBytes]
    """In time order, without loopback traffic."""


class ComparisonInput(NamedTuple):
    period: Period
    monitored_periods: Sequence[Period]
    actors: Mapping[Actor, ActorHistory]
    traffic: Sequence[ContactTraffic]
