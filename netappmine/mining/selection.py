"""Select the few closed itemsets that explain the records.

Items are taken as *leaders* in order of ascending support, since a rare item carries the most information about its
records. FP-Tail mines a leader's unexplained records for their closed itemsets. An item of those is a *partner* if it
shortens the description length: predicting it from the leader saves more bits than identifying it costs. The itemset
that covers the most occurrences of partners is selected, and extended by the partners that usually accompany it. The
occurrences that this *group* explains are then excluded, so that neither its subsets nor its chance unions with other
itemsets are listed.
"""

from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable
from math import log2
from statistics import median_low
from typing import NamedTuple

from netappmine.mining.dataframes import Itemsets, to_transactions
from netappmine.mining.encoding import encode_transactions
from netappmine.mining.events import EventTimeline, IndexedTimeline, sample_evenly
from netappmine.mining.itemsets import mine, resolve_min_count
from netappmine.mining.parameters import LimitError

MARGIN_BITS = 7
"""The bits that a partner must save beyond its cost. About one leader in 2**7 then gets a partner by chance."""
SAMPLE_SIZE = 100
"""The maximum number of a leader's visits that are mined."""
SUPPORT_DIVISOR = 4
"""An itemset is frequent if it is in a quarter of the leader's records."""
MAX_CLOSED_ITEMSETS = 256
MIN_PARTNER_SHARE = 0.5
"""The fraction of a group's visits in which each of its partners must occur."""

Delays = dict[int, int]
"""For each visit of a leader that another item accompanies, how much later that item first occurs."""


class Partner(NamedTuple):
    share: float
    """The fraction of the leader's visits in which the partner occurs."""
    delay: int
    """The median time from the leader's visit to the partner's first event. Negative if the partner comes first."""
    is_own: bool
    """True if at least half of the partner's visits are in this group."""


class ItemGroup(NamedTuple):
    """A selected itemset."""

    leader: int
    times: list[int]
    """The start times of the leader's visits that the group explains."""
    partners: dict[int, Partner]
    """By item, in order of descending share."""

    @property
    def members(self) -> list[int]:
        return [self.leader, *self.partners]


def select[T: Hashable](records: Iterable[Iterable[T]], *, min_count: int = 3) -> Itemsets[T]:
    """Return the itemsets that explain the records, the most frequent first.

    Each has its leading item first, and counts the records of that item which it explains. Every other
    item is in at least half of those. An item that mostly occurs with no partner is listed alone.
    """
    ids: dict[T, int] = {}
    items = array("i")
    times = array("q")
    record_count = 0
    for record_count, record in enumerate(to_transactions(records), 1):
        for label in encode_transactions([record]).labels:
            items.append(ids.setdefault(label, len(ids)))
            times.append(record_count)
    events = IndexedTimeline(
        memoryview(items), memoryview(times), len(ids), window_before=0, window_after=1, visit_duration=1
    )
    selector = ItemsetSelector(events, events, resolve_min_count(min_count, None, record_count))
    selector.record_count = record_count
    groups = selector.select_groups(sorted(range(len(ids)), key=events.get_visit_count))
    labels = list(ids)
    itemsets = Itemsets[T](
        (tuple(labels[item] for item in group.members), len(group.times))
        for group in sorted(groups, key=lambda group: -len(group.times))
        if group.partners or not selector.is_residual(group.leader, group.times)
    )
    itemsets.total = record_count
    return itemsets


def estimate_rate(hit_count: float, trial_count: int) -> float:
    """Return the Krichevsky-Trofimov estimate, which is never 0 or 1."""
    return (hit_count + 0.5) / (trial_count + 1)


def mine_closed_itemsets(rows: list[list[int]], min_count: int) -> list[tuple[tuple[int, ...], int]]:
    """Mine `rows` with FP-Tail. If there are too many itemsets, mine each half of the frequent items separately.

    A page that loads fifty third parties, each nine times in ten, has millions of closed itemsets.
    """
    try:
        return mine(rows, min_count=min_count, target="closed", algorithm="fp-tail", limit=MAX_CLOSED_ITEMSETS)
    except LimitError:
        counts = Counter(item for row in rows for item in set(row))
        items = [item for item, count in counts.most_common() if count >= min_count]
    return [
        itemset
        for half in (set(items[: len(items) // 2]), set(items[len(items) // 2 :]))
        for itemset in mine_closed_itemsets([list(half.intersection(row)) for row in rows], min_count)
    ]


class ItemsetSelector:
    """Selects groups greedily. A subclass can override `find_delays` and `is_partner` with tests for its own domain."""

    simultaneity_tolerance = 0
    """Delays that differ by no more than this do not show which item comes first."""
    record_count = 0
    """The number of transactions, from which the default `is_partner` estimates an item's base rate."""

    def __init__(self, records: EventTimeline, events: IndexedTimeline, min_count: int) -> None:
        """`records` are mined. `events` are the exact times of the same items, which give their order."""
        self.records = records
        self.events = events
        self.min_count = min_count
        self._groups: list[ItemGroup] = []
        self._groups_by_own_item: defaultdict[int, list[int]] = defaultdict(list)

    def select_groups(self, leaders: Iterable[int]) -> list[ItemGroup]:
        """Return all groups, in the order that `events.group_indexes` refers to."""
        for leader in leaders:
            while len(times := self.events.find_unexplained_visits(leader)) >= self.min_count:
                self.add_group(self._rebuild_from_earliest_item(self.build_group(leader, times)))
        return self._groups

    def build_group(self, leader: int, times: list[int]) -> ItemGroup:
        """Select an itemset for the visits of `leader` at `times`. The group may omit some of those visits."""
        sample = sample_evenly(times, SAMPLE_SIZE)
        rows = [self.records.list_items(time) for time in sample]
        itemsets = mine_closed_itemsets(rows, self._get_min_support(rows))
        delays = {}
        for item in sorted({item for items, _ in itemsets for item in items} - {leader}):
            item_delays = self.find_delays(leader, item, sample)
            is_frequent = len(item_delays) >= self._get_min_support(sample)
            if is_frequent and self.is_partner(leader, sample, item, item_delays):
                delays[item] = item_delays
        if not delays:
            return ItemGroup(leader, times, {})
        candidates = ((delays.keys() & items, count) for items, count in itemsets)
        best_items, _ = max(candidates, key=lambda pair: (len(pair[0]) * pair[1], sorted(pair[0])))
        for exclusive_item in _find_exclusive_partners(best_items, delays):
            exclusive_times = self.find_delays(leader, exclusive_item, times)
            times = [time for time in times if time not in exclusive_times]
            sample = [time for time in sample if time not in exclusive_times]
        partners = {}
        for item, item_delays in delays.items():
            kept_delays = [item_delays[time] for time in sample if time in item_delays]
            share = len(kept_delays) / len(sample)
            if share >= MIN_PARTNER_SHARE:
                is_own = 2 * share * len(times) >= self.events.get_visit_count(item)
                partners[item] = Partner(share, median_low(kept_delays), is_own)
        return ItemGroup(leader, times, dict(sorted(partners.items(), key=lambda pair: -pair[1].share)))

    def add_group(self, group: ItemGroup) -> None:
        """Mark the events of `group` as explained. A remainder of an earlier group is added to that group."""
        members = set(group.members)
        own_items = [group.leader, *(item for item, partner in group.partners.items() if partner.is_own)]
        for index in self._groups_by_own_item[group.leader]:
            if members.issubset(self._groups[index].members):
                break
        else:
            index = len(self._groups)
            self._groups.append(group)
            for item in own_items:
                self._groups_by_own_item[item].append(index)
        for item in members:
            duration = self.events.visit_duration if item in own_items else self.events.window_after
            self.events.assign_group(item, group.times, duration, index)

    def is_maximal(self, group: ItemGroup, is_eligible: Callable[[int], bool]) -> bool:
        """Return whether no frequent itemset of the leader's records adds an eligible item to the group."""
        members = set(group.members)
        times = sample_evenly(self.events.find_visits(self.events.get_times(group.leader)), SAMPLE_SIZE)
        rows = [row for row in map(set, map(self.records.list_items, times)) if members <= row]
        eligible_items = set(filter(is_eligible, set().union(*rows) - members))
        extensions = [row & eligible_items for row in rows]
        min_count = self._get_min_support(times)
        try:
            return not mine(extensions, min_count=min_count, target="maximal", algorithm="fp-tail", limit=1)
        except LimitError:
            return False

    def find_delays(self, leader: int, item: int, times: list[int]) -> Delays:
        """Return the delay of `item` for each visit of `leader` at `times` that it accompanies."""
        return self.events.find_delays(item, times)

    def is_partner(self, leader: int, times: list[int], item: int, delays: Delays) -> bool:
        """Return whether `item` accompanies more of the visits at `times` than chance suggests."""
        leader_count = self.events.get_visit_count(leader)
        other_count = max(0, self.events.get_visit_count(item) - leader_count * len(delays) / len(times))
        base_rate = estimate_rate(other_count, self.record_count - leader_count)
        return self.is_significant(item, len(delays), len(times), base_rate)

    def is_significant(
        self, item: int, hit_count: int, trial_count: int, base_rate: float, margin_bits: float = MARGIN_BITS
    ) -> bool:
        """Return whether coding `item` at its observed rate saves more bits than identifying it costs."""
        share = hit_count / trial_count
        if share <= base_rate:
            return False
        saved_bits = hit_count * log2(share / base_rate)
        if hit_count < trial_count:
            saved_bits += (trial_count - hit_count) * log2((1 - share) / (1 - base_rate))
        return saved_bits > log2(self.events.size / self.events.get_visit_count(item)) + margin_bits

    def is_residual(self, item: int, times: list[int]) -> bool:
        """Return whether `times` are less than half of the visits of `item`."""
        return 2 * len(times) < self.events.get_visit_count(item)

    def _get_min_support(self, sample: Collection[object]) -> int:
        return max(self.min_count, len(sample) // SUPPORT_DIVISOR)

    def _rebuild_from_earliest_item(self, group: ItemGroup) -> ItemGroup:
        """Rebuild `group` with the earliest of its own items as the leader. The lowest id breaks a tie."""
        delays = {item: partner.delay for item, partner in group.partners.items() if partner.is_own}
        delays[group.leader] = 0
        max_delay = min(delays.values()) + self.simultaneity_tolerance
        first_item = min(item for item, delay in delays.items() if delay <= max_delay)
        if first_item == group.leader:
            return group
        times = self.events.find_unexplained_visits(first_item)
        if len(times) < self.min_count:
            return group
        reordered_group = self.build_group(first_item, times)
        return reordered_group if group.leader in reordered_group.partners else group


def _find_exclusive_partners(best_items: set[int], delays: dict[int, Delays]) -> list[int]:
    """Return the partners that never occur with half of `best_items`, and so belong to another itemset."""
    counts = Counter(time for item in best_items for time in delays[item])
    best_times = {time for time, count in counts.items() if 2 * count >= len(best_items)}
    return [item for item in delays if best_times.isdisjoint(delays[item])] if best_times else []
