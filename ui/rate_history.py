"""Recent transfer rates for each actor and destination, built from the monitor's activity reports."""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field

from netappmine.concepts.addresses import get_address_zone
from netappmine.concepts.dns import is_dns_connection
from netappmine.model.live import HostActivity

SAMPLE_COUNT = 45
"""Length of a series. A series is dropped after this many consecutive samples without activity."""
RANKING_SAMPLE_COUNT = 10
"""Series are ranked by the sum of this many of their latest samples."""
MAX_SERIES_COUNT = 500

type ActorNames = tuple[str, str | None]
"""(app, on_behalf_of)"""
type SeriesKey = tuple[str, str | None, str]
"""(app, on_behalf_of, host)"""


@dataclass
class RateSeries:
    activity: HostActivity
    """The latest report. Its rates are 0 while the destination is inactive."""
    rates: deque[int] = field(default_factory=lambda: deque([0] * SAMPLE_COUNT, maxlen=SAMPLE_COUNT))
    """Bytes per second in both directions, oldest first. An active destination has at least 1."""

    @property
    def is_visible(self) -> bool:
        return bool(self.activity.blocked or self.activity.refused or any(self.rates))

    @property
    def sort_key(self) -> tuple[int, int]:
        return sum(list(self.rates)[-RANKING_SAMPLE_COUNT:]), sum(self.rates)


class RateHistory:
    """A series outlives its traffic, so that the user has time to read and click the row of a brief connection."""

    def __init__(self) -> None:
        self._series_by_key: dict[SeriesKey, RateSeries] = {}

    def add_sample(self, activities: Iterable[HostActivity]) -> None:
        """Append one sample to every series. A series that is not among `activities` gets a rate of 0."""
        activities_by_key = {(activity.app, activity.on_behalf_of, activity.host): activity for activity in activities}
        for key, activity in activities_by_key.items():
            self._series_by_key.setdefault(key, RateSeries(activity))
        for key, series in self._series_by_key.items():
            if key in activities_by_key:
                series.activity = activities_by_key[key]
                activity = series.activity
                series.rates.append(max(1, activity.rate_out + activity.rate_in) if activity.connections else 0)
            else:
                series.activity = series.activity._replace(rate_out=0, rate_in=0, blocked=0, refused=0)
                series.rates.append(0)
        ranked = sorted(self._series_by_key.items(), key=lambda item: item[1].sort_key, reverse=True)
        self._series_by_key = {key: series for key, series in ranked[:MAX_SERIES_COUNT] if series.is_visible}

    def group_by_actor(self, include_dns_and_loopback: bool) -> list[tuple[RateSeries, list[RateSeries]]]:
        """Return (total, series of each destination) for each actor, the busiest actor first."""
        series_by_actor: dict[ActorNames, list[RateSeries]] = {}
        for series in self._series_by_key.values():
            if include_dns_and_loopback or not is_dns_or_loopback(series.activity):
                series_by_actor.setdefault((series.activity.app, series.activity.on_behalf_of), []).append(series)
        groups = [(_sum_series(members), members) for members in series_by_actor.values()]
        return sorted(groups, key=lambda group: group[0].sort_key, reverse=True)


def is_dns_or_loopback(activity: HostActivity) -> bool:
    return is_dns_connection(activity.port) or get_address_zone(activity.ip) == "loopback"


def sum_rates_by_actor(activities: Iterable[HostActivity]) -> list[HostActivity]:
    """Return the first of each actor's `activities`, with the summed rates of all of them, the busiest actor first."""
    totals: dict[ActorNames, HostActivity] = {}
    for activity in activities:
        actor = (activity.app, activity.on_behalf_of)
        total = totals.get(actor) or activity._replace(rate_out=0, rate_in=0)
        totals[actor] = total._replace(
            rate_out=total.rate_out + activity.rate_out, rate_in=total.rate_in + activity.rate_in
        )
    return sorted(totals.values(), key=lambda total: total.rate_out + total.rate_in, reverse=True)


def _sum_series(members: list[RateSeries]) -> RateSeries:
    """Add up the series of one actor, sample by sample."""
    (activity,) = sum_rates_by_actor(series.activity for series in members)
    return RateSeries(activity, deque(map(sum, zip(*(series.rates for series in members), strict=True))))
