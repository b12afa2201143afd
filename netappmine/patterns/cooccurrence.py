"""Select the destinations that co-occur: `mining.selection`, with significance tests that suit network traffic.

Programs are busy at the same hours, so a partner must also exceed its rate in the surrounding minutes. Hundreds of
leaders are each tested against every other application, so a partner from another application needs a larger margin,
and must hardly occur without the leader's application.
"""

from collections import defaultdict
from collections.abc import Container
from math import expm1, log2

from netappmine.concepts.time_units import SECOND
from netappmine.mining.events import EventTimeline, IndexedTimeline, sample_evenly
from netappmine.mining.selection import MARGIN_BITS, Delays, ItemGroup, ItemsetSelector, estimate_rate
from netappmine.patterns.activity_calendar import ActivityCalendar
from netappmine.patterns.destination_pools import MIN_VISITS
from netappmine.patterns.triggers import (
    MIN_PAUSE,
    NEARLY_ALL_SHARE,
    SIMULTANEITY_TOLERANCE,
    WINDOW_SHIFTS,
    TriggerAnalysis,
)

VISIT_SAMPLE_SIZE = 25
ACTOR_SAMPLE_SIZE = 300
"""The maximum number of windows from which an item's base rate within one actor is estimated."""
NARROW_WINDOW = 2 * SECOND
"""In dense traffic, a partner is significant only within a window of this length, centered on or after the visit."""


class TrafficSelector(ItemsetSelector):
    """An `ItemsetSelector` whose items are destination pools, and whose events are connections."""

    simultaneity_tolerance = SIMULTANEITY_TOLERANCE

    def __init__(
        self,
        records: EventTimeline,
        events: IndexedTimeline,
        actor_ids: memoryview,
        dns_pools: Container[int],
        calendar: ActivityCalendar,
        triggers: TriggerAnalysis,
    ) -> None:
        """`actor_ids` has one entry for each item. The items in `dns_pools` get no partners."""
        super().__init__(records, events, MIN_VISITS)
        self._actor_ids = actor_ids
        self._dns_pools = dns_pools
        self._calendar = calendar
        self._triggers = triggers
        self._items_by_actor = defaultdict(list)
        for item, actor_id in enumerate(actor_ids):
            self._items_by_actor[actor_id].append(item)
        self._actor_samples: dict[int, tuple[int, dict[int, int]]] = {}
        self._dependencies: dict[tuple[int, int], bool] = {}
        leader_count = sum(events.get_visit_count(item) >= MIN_VISITS for item in range(events.item_count))
        self._cross_actor_margin = MARGIN_BITS + log2(1 + leader_count)

    def build_group(self, leader: int, times: list[int]) -> ItemGroup:
        return ItemGroup(leader, times, {}) if leader in self._dns_pools else super().build_group(leader, times)

    def find_delays(self, leader: int, item: int, times: list[int]) -> Delays:
        """Ignore the connections to `item` that a navigation separates from the visit of `leader`."""
        delays = self.events.find_delays(item, times)
        if self._actor_ids[leader] != self._actor_ids[item] or max(map(abs, delays.values()), default=0) < MIN_PAUSE:
            return delays
        has_navigation = self._triggers.has_navigation
        retry_times = [
            time for time, delay in delays.items() if delay <= -MIN_PAUSE and has_navigation(leader, time + delay, time)
        ]
        for time in retry_times:
            del delays[time]
        delays |= self.events.find_delays(item, retry_times, only_later=True)
        return {
            time: delay
            for time, delay in delays.items()
            if delay < MIN_PAUSE or not has_navigation(leader, time, time + delay)
        }

    def is_partner(self, leader: int, times: list[int], item: int, delays: Delays) -> bool:
        if self.events.get_visit_count(item) < self.min_count:
            return False
        actor_id = self._actor_ids[leader]
        hit_count = len(delays)
        visit_count = len(times)
        is_nearly_always = hit_count >= NEARLY_ALL_SHARE * visit_count
        if actor_id != self._actor_ids[item]:
            return (
                is_nearly_always
                and self.is_significant(
                    item,
                    hit_count,
                    visit_count,
                    self._estimate_nearby_rate(item, times),
                    self._cross_actor_margin,
                )
                and self._is_dependent_on_actor(item, actor_id)
                and not self._calendar.is_on_wake(times)  # unrelated programs all connect after a wake-up
            )
        is_tied_to_leader = is_nearly_always and not self.is_residual(leader, times)
        if not is_tied_to_leader and not self.is_significant(
            item, hit_count, visit_count, self._estimate_rate_without_leader(leader, item)
        ):
            return False
        nearby_rate = self._estimate_nearby_rate(item, times)
        narrow_hit_count = max(
            sum(start <= delay <= start + NARROW_WINDOW for delay in delays.values())
            for start in (-NARROW_WINDOW // 2, 0)
        )
        narrow_rate = 1 - (1 - nearby_rate) ** (NARROW_WINDOW / (self.events.window_before + self.events.window_after))
        return self.is_significant(item, hit_count, visit_count, nearby_rate) or (
            2 * narrow_hit_count > visit_count and self.is_significant(item, narrow_hit_count, visit_count, narrow_rate)
        )

    def _estimate_rate_without_leader(self, leader: int, item: int) -> float:
        """Return the fraction of the actor's sampled windows without `leader` that contain `item`."""
        actor_id = self._actor_ids[leader]
        if actor_id not in self._actor_samples:
            self._actor_samples[actor_id] = self._sample_actor(actor_id)
        window_count, bitsets = self._actor_samples[actor_id]
        leader_bitset = bitsets.get(leader, 0)
        hit_count = (bitsets.get(item, 0) & ~leader_bitset).bit_count()
        return estimate_rate(hit_count, window_count - leader_bitset.bit_count())

    def _sample_actor(self, actor_id: int) -> tuple[int, dict[int, int]]:
        """Return a window count, and for each item a bitset of the windows that hold it.

        Each destination contributes equally, or the most frequent one would determine every rate.
        """
        items = sample_evenly(self._items_by_actor[actor_id], ACTOR_SAMPLE_SIZE)
        times = [
            time
            for item in items
            for time in sample_evenly(self.events.get_times(item), ACTOR_SAMPLE_SIZE // len(items))
        ]
        bitsets: dict[int, int] = {}
        for index, time in enumerate(times):
            for item in set(self.events.list_items(time)):
                bitsets[item] = bitsets.get(item, 0) | 1 << index
        return len(times), bitsets

    def _is_dependent_on_actor(self, item: int, actor_id: int) -> bool:
        """Return whether the actor `actor_id` connects in the window of nearly every visit of `item`."""
        if (item, actor_id) not in self._dependencies:
            events = self.events
            times = sample_evenly(events.find_visits(events.get_times(item)), VISIT_SAMPLE_SIZE)
            hit_count = sum(
                bool(
                    events.list_events(
                        time - events.window_before, time + events.window_after, self._actor_ids, actor_id
                    )
                )
                for time in times
            )
            self._dependencies[item, actor_id] = hit_count >= NEARLY_ALL_SHARE * len(times)
        return self._dependencies[item, actor_id]

    def _estimate_nearby_rate(self, item: int, times: list[int]) -> float:
        """Return the chance of `item` in a window: from its mean rate, or the minutes around `times` if higher."""
        events = self.events
        visits_per_window = (
            events.get_visit_count(item)
            * (events.window_before + events.window_after)
            / max(1, self._calendar.timeline.active_duration)
        )
        shifted_share = events.compute_shifted_share(item, sample_evenly(times, VISIT_SAMPLE_SIZE), WINDOW_SHIFTS)
        return max(-expm1(-visits_per_window), shifted_share)
