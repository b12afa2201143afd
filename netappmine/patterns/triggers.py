"""Detect the connections that another destination causes, as a page causes those to its third parties.

An actor's connections come in *bursts*, which pauses separate. A visit is *triggered* in two cases:

- It closely follows a destination that is rarer, or that it nearly always accompanies.
- Such a destination is still connected. A browser reuses a site's connection for the next page, so the third parties
  whose connections have timed out appear without the site.

A burst that another domain opens after a pause is a *navigation*, such as a click on a search result, and the earlier
page does not trigger it. The exception is a third party that loads late, which follows several different pages.
"""

from collections import Counter, defaultdict
from functools import cache

from netappmine.concepts.time_units import MINUTE, SECOND
from netappmine.mining.events import IndexedTimeline, Timestamps, sample_evenly
from netappmine.patterns.destination_pools import DestinationPools

MIN_PAUSE = 2 * SECOND
"""The gap that separates bursts: about the time that a person needs to see a page and follow a link."""
SIMULTANEITY_TOLERANCE = SECOND // 30
"""Connections that start within this time of each other have no meaningful order."""
MAX_REUSE_AGE = 30 * MINUTE
"""A connection that is open for longer is persistent, and is not evidence that a page is being loaded."""
MIN_BROWSED_DOMAINS = 5
"""An actor with fewer domains is not treated as a browser: its pauses separate the steps of one task."""
NEARLY_ALL_SHARE = 0.85
"""The fraction of a sample of visits that "nearly all" means in this package."""
MAJORITY_SHARE = 2 / 3
"""The fraction of a sample of visits that "most" means in this module."""
SAMPLE_SIZE = 25
WINDOW_SHIFTS = [sign * seconds * SECOND for sign in (-1, 1) for seconds in (23, 41, 67, 109, 173, 281)]
"""Windows are shifted by these offsets to measure what they contain by chance. Primes avoid common timer periods."""

Burst = list[tuple[int, int]]
"""The start time and the pool of each connection."""


class TriggerAnalysis:
    """Tests pools for triggers and navigations, on a cached sample of each pool's visits."""

    def __init__(
        self, events: IndexedTimeline, end_times: Timestamps, pools: DestinationPools, dns_pools: set[int]
    ) -> None:
        """`events` are connections by pool. The pools in `dns_pools` are ignored."""
        self._events = events
        self._end_times = end_times
        self._pools = pools
        self._actor_ids = pools.actor_ids
        self._dns_pools = dns_pools
        self._browser_ids = _find_browsers(pools)
        self._sample_visits = cache(self._sample_visits_uncached)
        self._is_accompanied = cache(self._is_accompanied_uncached)
        self._is_navigation_target = cache(self._is_navigation_target_uncached)

    def is_dependent(self, pool: int) -> bool:
        """Return whether other pools trigger most visits of `pool`."""
        return self.is_mostly_triggered(pool, self._sample_visits(pool), set())

    def is_mostly_triggered(self, pool: int, times: list[int], ignored_pools: set[int]) -> bool:
        """Return whether pools other than `ignored_pools` trigger most visits of `pool` at `times`."""
        sample = sample_evenly(times, SAMPLE_SIZE)
        predecessors = {
            time: self._find_predecessors(pool, time) - ignored_pools for time in {*sample, *self._sample_visits(pool)}
        }
        other_times = [time for time in sample if not self._has_trigger(pool, predecessors[time])]
        max_other_count = (1 - MAJORITY_SHARE) * len(sample)
        if len(other_times) >= max_other_count:
            for other in set().union(*predecessors.values()):
                if self._is_accompanied(other, pool):
                    other_times = [time for time in other_times if not self._is_connected(other, time)]
        return len(other_times) < max_other_count

    def has_navigation(self, pool: int, since: int, until: int) -> bool:
        """Return whether the actor of `pool` navigates after its connection at `since`, up to `until`."""
        if until - since < MIN_PAUSE or not self._is_browser(pool):
            return False
        bursts = self._find_bursts(pool, since - self._events.window_before, until + MIN_PAUSE)
        for index in range(1, len(bursts)):
            start, opener = bursts[index][0]
            if (
                since < start <= until
                and _has_followers(bursts[index])
                and self._is_other_domain(bursts[index - 1][0][1], opener)
                and self._is_navigation_target(opener)
            ):
                return True
        return False

    def _find_predecessors(self, pool: int, time: int) -> set[int]:
        """Return the pools that the actor contacted just before `time`, with no navigation in between."""
        events = self._events
        *earlier_bursts, burst = self._find_bursts(pool, time - events.window_before, time + 1) or [[]]
        predecessors = {other for start, other in burst if start < time - SIMULTANEITY_TOLERANCE}
        if earlier_bursts and not (
            self._is_other_domain(earlier_bursts[-1][0][1], pool) and self._is_navigation_target(pool)
        ):
            predecessors |= {other for _, other in earlier_bursts[-1]}
        predecessors.discard(pool)
        return predecessors

    def _has_trigger(self, pool: int, predecessors: set[int]) -> bool:
        """Return whether one of `predecessors` is rarer than `pool`, or is nearly always accompanied by it."""
        visit_count = self._events.get_visit_count(pool)
        has_rarer = any(self._events.get_visit_count(other) < visit_count for other in predecessors)
        return has_rarer or any(self._is_accompanied(other, pool) for other in predecessors)

    def _is_navigation_target_uncached(self, pool: int) -> bool:
        """Return whether `pool` opens bursts of several destinations, and is not a late third party."""
        if not self._is_browser(pool):
            return False
        sample = self._sample_visits(pool)
        opened_count = 0
        previous_openers = {}
        for time in sample:
            bursts = self._find_bursts(pool, time - self._events.window_before, time + MIN_PAUSE)
            if bursts and bursts[-1][0] == (time, pool):
                opened_count += _has_followers(bursts[-1])
                if len(bursts) > 1:
                    previous_openers[time] = bursts[-2][0][1]
        if opened_count < (1 - MAJORITY_SHARE) * len(sample):
            return False
        if len(previous_openers) < MAJORITY_SHARE * len(sample):
            return True
        times = list(previous_openers)
        return any(
            self._count_present(opener, times) >= MAJORITY_SHARE * len(times)
            for opener, _ in Counter(previous_openers.values()).most_common()
        )

    def _is_accompanied_uncached(self, pool: int, other: int) -> bool:
        """Return whether `other` is contacted, or still connected, in nearly every visit of `pool`.

        That is no evidence if `other` is contacted all the time, as the peers of a swarm are.
        """
        sample = self._sample_visits(pool)
        return (
            self._count_present(other, sample) >= NEARLY_ALL_SHARE * len(sample)
            and self._events.compute_shifted_share(other, sample, WINDOW_SHIFTS) < NEARLY_ALL_SHARE
        )

    def _sample_visits_uncached(self, pool: int) -> list[int]:
        return sample_evenly(self._events.find_visits(self._events.get_times(pool)), SAMPLE_SIZE)

    def _count_present(self, pool: int, times: list[int]) -> int:
        """Count the `times` at which `pool` is in the window or still connected."""
        return len(times) - self._events.count_absences(pool, times, MAX_REUSE_AGE, self._end_times)

    def _is_browser(self, pool: int) -> bool:
        return self._actor_ids[pool] in self._browser_ids

    def _is_connected(self, pool: int, time: int) -> bool:
        return self._events.is_ongoing(pool, time - MAX_REUSE_AGE, time, self._end_times)

    def _is_other_domain(self, pool: int, other: int) -> bool:
        return self._pools.get_domain_id(pool) != self._pools.get_domain_id(other)

    def _find_bursts(self, pool: int, since: int, until: int) -> list[Burst]:
        """Return the bursts of the actor of `pool` in [since, until)."""
        bursts: list[Burst] = []
        min_pause = MIN_PAUSE  # a C integer when compiled
        previous_time = since - min_pause
        burst: Burst = []
        for event in self._events.list_events(since, until, self._actor_ids, self._actor_ids[pool]):
            time, event_pool = event
            if event_pool not in self._dns_pools:
                if time - previous_time >= min_pause:
                    burst = []
                    bursts.append(burst)
                burst.append(event)
                previous_time = time
        return bursts


def _find_browsers(pools: DestinationPools) -> set[int]:
    """Return the ids of the actors that contact at least `MIN_BROWSED_DOMAINS` domains."""
    domains_by_actor: defaultdict[int, set[int]] = defaultdict(set)
    for pool, actor_id in enumerate(pools.actor_ids):
        if len(domains_by_actor[actor_id]) < MIN_BROWSED_DOMAINS:
            domains_by_actor[actor_id].add(pools.get_domain_id(pool))
    return {actor_id for actor_id, domains in domains_by_actor.items() if len(domains) == MIN_BROWSED_DOMAINS}


def _has_followers(burst: Burst) -> bool:
    """Return whether `burst` contains a pool other than the one that opens it."""
    return any(pool != burst[0][1] for _, pool in burst)
