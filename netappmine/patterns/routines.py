"""Mine routines: the groups of destinations that an application keeps returning to.

1. `destination_pools` maps the contacts of the stored records to pools of destinations.
2. FP-Tail mines the records of each pool for their closed itemsets, and `cooccurrence` selects among those. Each
   record is joined with its two neighbors, so that a slice boundary cannot split a visit.
3. The connections' exact times give each group its order (`triggers`) and its `timing`.
"""

from array import array
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from fractions import Fraction

from netappmine.concepts.dns import is_dns_connection
from netappmine.concepts.services import INFRASTRUCTURE_SERVICE_KINDS, identify_service
from netappmine.concepts.time_units import HOUR, MINUTE, SECOND, SLICE
from netappmine.mining.events import EventTimeline, IndexedTimeline, Timestamps, allocate_integers
from netappmine.mining.selection import ItemGroup
from netappmine.model.applications import ALL_APPS
from netappmine.model.patterns import DatasetPatterns, Pattern, PatternPart, RoutineTiming, TrafficTotals
from netappmine.patterns import column_scans
from netappmine.patterns.activity_calendar import ActivityCalendar
from netappmine.patterns.cooccurrence import TrafficSelector
from netappmine.patterns.destination_pools import MIN_VISITS, DestinationPools
from netappmine.patterns.inputs import ConnectionColumns, ContactCatalog, RecordColumns
from netappmine.patterns.routine_coverage import compute_coverage
from netappmine.patterns.timing import compute_timing
from netappmine.patterns.triggers import NEARLY_ALL_SHARE, TriggerAnalysis

MAX_ROUTINES_PER_APP = 300
MAX_PARTS = 100
MAX_VISIT_DURATION = 150 * SECOND
VISIT_DURATION_DIVISOR = 200
"""A visit lasts this fraction of the period, between one slice and `MAX_VISIT_DURATION`."""
OCCASION_DIVISOR = 50
"""Visits are separate occasions if they are this fraction of the period apart, between a minute and 12 hours."""
MIN_PERIODIC_CONNECTION_COUNT = 8
"""A group that does not recur on separate occasions needs this many connections to be tested for periodicity."""
MIN_LONG_CONNECTION_DURATION = 10 * MINUTE
"""Only connections of at least this duration count toward staying connected."""


@dataclass
class RoutineCandidate:
    """A group that becomes a routine, unless it is merged into another."""

    group: ItemGroup
    group_indexes: list[int]
    """The index of `group`, followed by those of the groups that were merged into it."""
    timing: RoutineTiming
    count: int
    first_time: int
    last_time: int
    can_lead: bool
    """False if other destinations trigger it, so that it can only be an occasional part of another routine."""
    occasional_pools: list[int] = field(default_factory=list)


class RoutineMiner:
    """Mines one period, once. The constructor indexes its connections, and `mine_records` takes its records."""

    def __init__(self, connections: ConnectionColumns, catalog: ContactCatalog) -> None:
        self._connections = connections
        pools = DestinationPools(connections, catalog)
        self._pools = pools
        self._app_names = [catalog.actors[actor_id].app.name for actor_id in pools.actor_ids]
        start_times = memoryview(connections.start_times)
        self._calendar = ActivityCalendar(start_times, max(connections.end_times, default=0))
        self._period_duration = self._calendar.timeline.until - self._calendar.timeline.since
        visit_duration = max(SLICE, min(MAX_VISIT_DURATION, self._period_duration // VISIT_DURATION_DIVISOR))
        self._events = IndexedTimeline(
            items=pools.by_connection,
            times=start_times,
            item_count=pools.count,
            window_before=SLICE // 2,
            window_after=SLICE,
            visit_duration=visit_duration,
        )
        self._dns_pools = {pool for pool in range(pools.count) if is_dns_connection(pools.get_usage(pool).port)}
        self._omitted_pools = self._find_omitted_dns_pools()
        self._triggers = TriggerAnalysis(self._events, memoryview(connections.end_times), pools, self._dns_pools)
        self._long_connections = self._find_persistent_pools()
        self._dependent_pools: set[int] = set()
        self._record_counts: dict[str, int] = {}

    def mine_records(self, records: RecordColumns, min_support: Fraction | None = None) -> dict[str, DatasetPatterns]:
        """Return the routines by application. `*` has only its record count."""
        record_timeline, leaders = self._index_records(records)
        del records  # frees its columns
        self._selector = TrafficSelector(
            records=record_timeline,
            events=self._events,
            actor_ids=self._pools.actor_ids,
            dns_pools=self._dns_pools,
            calendar=self._calendar,
            triggers=self._triggers,
        )
        groups = self._select_groups(leaders)
        candidates = self._merge_occasional_candidates(self._find_candidates(groups, min_support))
        indexes_by_group = allocate_integers(len(groups), -1, "i")
        for index, candidate in enumerate(candidates):
            for group_index in candidate.group_indexes:
                indexes_by_group[group_index] = index
        coverage = compute_coverage(
            connections=self._connections,
            routine_indexes=column_scans.compose_tables(self._events.group_indexes, indexes_by_group),
            routine_count=len(candidates),
            pools=self._pools,
            app_names=self._app_names,
            omitted_pools=self._omitted_pools,
        )
        routines_by_app = defaultdict(list)
        for routine in self._build_routines(candidates, coverage.routine_totals):
            for app_name in dict.fromkeys(part.app for part in routine.parts):
                routines_by_app[app_name].append(routine)
        return {
            app_name: DatasetPatterns(
                dataset=app_name,
                record_count=record_count,
                support=float(min_support) if min_support else None,
                patterns=tuple(routines_by_app[app_name]),
                explained_count=coverage.explained_counts[app_name],
                unexplained=coverage.unexplained_by_app.get(app_name),
            )
            for app_name, record_count in self._record_counts.items()
        }

    def _index_records(self, records: RecordColumns) -> tuple[EventTimeline, list[int]]:
        """Count each application's records. Return the records as pools, and the pools that recur in them."""
        slices = memoryview(records.slices)
        items = column_scans.map_ids(memoryview(records.contact_ids), self._pools.by_contact)
        app_indexes = {name: index for index, name in enumerate(dict.fromkeys(self._app_names))}
        apps_by_pool = memoryview(array("i", map(app_indexes.__getitem__, self._app_names)))
        app_counts = column_scans.count_records(
            slices, column_scans.compose_tables(items, apps_by_pool), len(app_indexes)
        )
        self._record_counts = dict(zip(app_indexes, app_counts, strict=True))
        if app_indexes:
            self._record_counts[ALL_APPS] = len(column_scans.find_bursts(slices, 0)[0])
        pool_counts = column_scans.count_records(slices, items, self._pools.count)
        is_dns = memoryview(bytes(pool in self._dns_pools for pool in range(self._pools.count)))
        opened_items, times = column_scans.select_openings(slices, items, memoryview(records.opened_counts), is_dns)
        # A record's time is the start of its slice, so this window holds the previous, own and next record.
        timeline = EventTimeline(opened_items, times, window_before=2 * SLICE - 1, window_after=SLICE + 1)
        return timeline, [pool for pool, count in enumerate(pool_counts) if count >= MIN_VISITS]

    def _select_groups(self, leaders: list[int]) -> list[ItemGroup]:
        """Select the persistent pools first, then the independent ones from the rarest on, then the others."""
        events = self._events
        for pool in self._long_connections:
            if times := events.find_unexplained_visits(pool):
                self._selector.add_group(self._selector.build_group(pool, times))
        leaders = [pool for pool in leaders if events.get_visit_count(pool) >= MIN_VISITS]
        self._dependent_pools = set(filter(self._triggers.is_dependent, leaders))
        leaders.sort(key=lambda pool: (pool in self._dependent_pools, events.get_visit_count(pool)))
        return self._selector.select_groups(leaders)

    def _find_omitted_dns_pools(self) -> set[int]:
        """Return the DNS pools of the applications that use any service other than infrastructure ones."""
        app_names = set()
        for pool, app_name in enumerate(self._app_names):
            if app_name not in app_names:
                usage = self._pools.get_usage(pool)
                if identify_service(usage.proto, usage.port).kind not in INFRASTRUCTURE_SERVICE_KINDS:
                    app_names.add(app_name)
        return {pool for pool in self._dns_pools if self._app_names[pool] in app_names}

    def _find_persistent_pools(self) -> dict[int, list[tuple[int, int]]]:
        """Return the connected intervals of the pools that stay connected for most of the active time."""
        events = self._events
        end_times = memoryview(self._connections.end_times)
        intervals_by_pool = column_scans.find_long_connections(
            events.items, events.times, end_times, MIN_LONG_CONNECTION_DURATION
        )
        persistent_pools = {}
        for pool, intervals in intervals_by_pool.items():
            duration = sum(until - since for since, until in intervals)
            active_time = self._calendar.timeline.get_duration(events.get_times(pool)[0], intervals[-1][1])
            if pool in self._dns_pools or duration < max(min(6 * HOUR, self._period_duration // 2), active_time // 2):
                continue
            # Browsing keeps a third party's connection open for many minutes.
            if duration >= HOUR or not self._triggers.is_dependent(pool):
                persistent_pools[pool] = intervals
        return persistent_pools

    def _find_candidates(self, groups: list[ItemGroup], min_support: Fraction | None) -> list[RoutineCandidate]:
        """Return each application's most frequent candidates, until `MAX_ROUTINES_PER_APP` of them can lead."""
        indexes_by_app = defaultdict(list)
        for index, group in enumerate(groups):
            app_name = self._app_names[group.leader]
            is_rare = min_support and len(group.times) < min_support * self._record_counts[app_name]
            if group.leader not in self._omitted_pools and not is_rare:
                indexes_by_app[app_name].append(index)
        group_counts = Counter(group.leader for group in groups)
        candidates: list[RoutineCandidate] = []
        for indexes in indexes_by_app.values():
            indexes.sort(key=lambda index: -len(groups[index].times))
            routine_count = 0
            for index in indexes:
                if candidate := self._build_candidate(index, groups[index], group_counts[groups[index].leader] > 1):
                    candidates.append(candidate)
                    routine_count += candidate.can_lead
                if routine_count == MAX_ROUTINES_PER_APP:
                    break
        return candidates

    def _build_candidate(self, index: int, group: ItemGroup, shares_leader: bool) -> RoutineCandidate | None:
        """Return a candidate if `group` is periodic, stays connected, or recurs (without a trigger, if it is alone)."""
        events = self._events
        is_residual = self._selector.is_residual(group.leader, group.times)
        is_partial = is_residual or shares_leader
        times = events.select_times(group.leader, index) if is_partial else events.get_times(group.leader)
        visits = events.find_visits(times)
        long_connections = self._long_connections.get(group.leader, [])
        is_recurring = bool(group.partners or not is_residual) and self._has_occasions(visits)
        is_triggered = is_recurring and self._is_triggered(group)
        if is_triggered and not group.partners:
            is_recurring = False
        if not (is_recurring or long_connections or len(times) >= MIN_PERIODIC_CONNECTION_COUNT):
            return None
        timing = compute_timing(times, visits, long_connections, self._calendar)
        is_automatic = long_connections or (
            timing.periodicity and timing.periodicity.is_continuous and timing.is_ongoing
        )
        if not (is_recurring or is_automatic):
            return None
        count = timing.periodicity.occurrence_count if timing.periodicity else self._count_occurrences(times)
        last_time = max(times[-1], long_connections[-1][1] if long_connections else 0)
        return RoutineCandidate(
            group=group,
            group_indexes=[index],
            timing=timing,
            count=count,
            first_time=times[0],
            last_time=last_time,
            can_lead=bool(is_automatic or not is_triggered),
        )

    def _is_triggered(self, group: ItemGroup) -> bool:
        """Return whether other pools trigger most visits of `group`.

        Its dependent partners are ignored, because pools that occur in varying order all trigger each other.
        """
        ignored_pools = self._dependent_pools.intersection(group.partners)
        return self._triggers.is_mostly_triggered(group.leader, group.times, ignored_pools)

    def _count_occurrences(self, times: Timestamps) -> int:
        """Count the bursts among `times`; or the connections, if they do not come in bursts."""
        visit_duration = self._events.visit_duration
        start_times, duration = column_scans.find_bursts(times, visit_duration)
        is_bursty = duration < len(start_times) * visit_duration and len(start_times) >= MIN_VISITS
        return len(start_times) if is_bursty else len(times)

    def _has_occasions(self, visits: list[int]) -> bool:
        """Return whether `visits` span at least `MIN_VISITS` separate occasions: see `OCCASION_DIVISOR`."""
        min_gap = max(MINUTE, min(12 * HOUR, self._period_duration // OCCASION_DIVISOR))
        occasion_count = 1
        occasion_start = visits[0]
        for time in visits:
            if time - occasion_start > min_gap:
                occasion_count += 1
                occasion_start = time
                if occasion_count == MIN_VISITS:
                    return True
        return False

    def _merge_occasional_candidates(self, candidates: list[RoutineCandidate]) -> list[RoutineCandidate]:
        """Merge each candidate that only follows the leader of a more frequent one into that, as occasional parts."""
        by_leader: dict[int, RoutineCandidate] = {}
        remaining_candidates = []
        for candidate in sorted(candidates, key=lambda candidate: -len(candidate.group.times)):
            group = candidate.group
            latest_first = sorted(group.partners, key=lambda pool: -group.partners[pool].delay)
            parents = (by_leader[pool] for pool in latest_first if pool in by_leader)
            if parent := next((parent for parent in parents if self._is_follower(candidate, parent)), None):
                own_pools = (
                    group.leader,
                    *(pool for pool, partner in group.partners.items() if partner.is_own),
                )
                parent.occasional_pools += [pool for pool in own_pools if pool not in parent.group.members]
                parent.group_indexes += candidate.group_indexes
            elif candidate.can_lead:
                by_leader.setdefault(group.leader, candidate)
                remaining_candidates.append(candidate)
        return remaining_candidates

    def _is_follower(self, candidate: RoutineCandidate, parent: RoutineCandidate) -> bool:
        """Return whether `candidate` nearly always follows the leader of `parent`, and has most of its members."""
        group = candidate.group
        leader = parent.group.leader
        shared_count = sum(pool in group.partners for pool in parent.group.members)
        return (
            self._pools.actor_ids[group.leader] == self._pools.actor_ids[leader]
            and group.partners[leader].share >= NEARLY_ALL_SHARE
            and group.partners[leader].delay <= 0
            and not (candidate.timing.periodicity or candidate.timing.connected_duration)
            and 2 * shared_count > len(parent.group.members)
            and self._events.get_visit_count(leader) < 2 * len(parent.group.times)
        )

    def _build_routines(
        self, candidates: list[RoutineCandidate], routine_totals: list[TrafficTotals]
    ) -> Iterator[Pattern]:
        pools = {
            pool
            for candidate in candidates
            for pool in (*candidate.group.members[:MAX_PARTS], *candidate.occasional_pools)
        }
        parts_by_pool = dict(zip(pools, self._pools.build_parts([[pool] for pool in pools]), strict=True))
        itemsets_by_pool = defaultdict(list)
        for candidate in candidates:
            itemset = set(candidate.group.members)
            for pool in itemset:
                itemsets_by_pool[pool].append(itemset)
        keys = set()
        for candidate, totals in zip(candidates, routine_totals, strict=True):
            group = candidate.group
            parts = _sort_parts(candidate, parts_by_pool)
            key = _build_key(parts[0])
            if key in keys:  # its leader also leads another routine
                key += f" {_build_key(parts[1]) if group.partners else ''}"
            keys.add(key)
            yield Pattern(
                parts=parts,
                count=candidate.count,
                is_maximal=self._is_maximal(group, itemsets_by_pool[group.leader]),
                interval=candidate.timing.periodicity and candidate.timing.periodicity.period,
                first_seen=candidate.first_time,
                last_seen=candidate.last_time,
                similar_count=len(candidate.group_indexes) - 1,
                timing=candidate.timing,
                totals=totals,
                key=key,
            )

    def _is_maximal(self, group: ItemGroup, routine_itemsets: list[set[int]]) -> bool:
        """Return whether neither a routine nor a frequent itemset of its application extends `group`."""
        members = set(group.members)
        app_name = self._app_names[group.leader]
        return not any(members < itemset for itemset in routine_itemsets) and self._selector.is_maximal(
            group, lambda pool: self._app_names[pool] == app_name
        )


def _sort_parts(candidate: RoutineCandidate, parts_by_pool: dict[int, PatternPart]) -> tuple[PatternPart, ...]:
    """Return the leader, its own partners and then the shared ones by their delays, and the occasional pools."""
    group = candidate.group
    partners = list(group.partners.items())[: MAX_PARTS - 1]
    partners.sort(key=lambda pair: (not pair[1].is_own, pair[1].delay))
    return (
        parts_by_pool[group.leader],
        *(
            parts_by_pool[pool]._replace(role="own" if partner.is_own else "shared", visit_share=partner.share)
            for pool, partner in partners
        ),
        *(
            parts_by_pool[pool]._replace(role="occasional", visit_share=0)
            for pool in dict.fromkeys(candidate.occasional_pools)
        ),
    )


def _build_key(part: PatternPart) -> str:
    """Return the key of a routine that `part` leads. The routine's id is its hash, so the format must not change."""
    service = "" if part.is_web else part.services[0]
    return f"{part.app_key} {part.behalf_key} {part.direction} {part.destination_pattern} {service}"
