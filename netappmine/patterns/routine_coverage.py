"""Total the traffic of each routine, and summarize the connections that no routine explains."""

from collections import Counter, defaultdict
from collections.abc import Container
from heapq import nlargest
from typing import NamedTuple

from netappmine.model.patterns import TrafficTotals, UnexplainedTraffic
from netappmine.patterns import column_scans
from netappmine.patterns.destination_pools import DestinationPools
from netappmine.patterns.inputs import ConnectionColumns

NAMED_DESTINATION_COUNT = 3
"""The number of destinations that the summary of an application's unexplained traffic names."""


class RoutineCoverage(NamedTuple):
    routine_totals: list[TrafficTotals]
    explained_counts: Counter[str]
    """The number of connections that routines explain, by application name."""
    unexplained_by_app: dict[str, UnexplainedTraffic]


def compute_coverage(
    connections: ConnectionColumns,
    routine_indexes: memoryview,
    routine_count: int,
    pools: DestinationPools,
    app_names: list[str],
    omitted_pools: Container[int],
) -> RoutineCoverage:
    """Sum the traffic of each routine, and the unexplained traffic of each application without `omitted_pools`.

    `routine_indexes` has each connection's routine, or -1. `app_names` has each pool's application.
    """
    byte_columns = (memoryview(connections.bytes_out), memoryview(connections.bytes_in))
    routine_totals = column_scans.sum_traffic(routine_indexes, routine_count, *byte_columns)
    total_counts = column_scans.sum_traffic(pools.by_connection, pools.count, *byte_columns)[0]
    unexplained_pools = column_scans.mask_items(pools.by_connection, routine_indexes)
    counts, bytes_out, bytes_in = column_scans.sum_traffic(unexplained_pools, pools.count, *byte_columns)
    first_times, last_times = column_scans.find_time_ranges(
        unexplained_pools, memoryview(connections.start_times), pools.count
    )
    explained_counts: Counter[str] = Counter()
    pools_by_app = defaultdict(list)
    for pool, app_name in enumerate(app_names):
        explained_counts[app_name] += total_counts[pool] - counts[pool]
        if counts[pool] and pool not in omitted_pools:
            pools_by_app[app_name].append(pool)

    keys = pools.compute_destination_keys()
    summaries = {app: _find_top_destinations(app_pools, keys, counts) for app, app_pools in pools_by_app.items()}
    parts = iter(pools.build_parts([pool_set for _, pool_sets in summaries.values() for pool_set in pool_sets]))
    unexplained_by_app = {}
    for app_name, app_pools in pools_by_app.items():
        destination_count, pool_sets = summaries[app_name]
        unexplained_by_app[app_name] = UnexplainedTraffic(
            totals=TrafficTotals(
                connection_count=sum(map(counts.__getitem__, app_pools)),
                bytes_out=sum(map(bytes_out.__getitem__, app_pools)),
                bytes_in=sum(map(bytes_in.__getitem__, app_pools)),
            ),
            destination_count=destination_count,
            top_parts=tuple(next(parts) for _ in pool_sets),
            first_seen=min(map(first_times.__getitem__, app_pools)),
            last_seen=max(map(last_times.__getitem__, app_pools)),
        )
    return RoutineCoverage(
        routine_totals=[TrafficTotals(*totals) for totals in zip(*routine_totals, strict=True)],
        explained_counts=explained_counts,
        unexplained_by_app=unexplained_by_app,
    )


def _find_top_destinations(pools: list[int], keys: memoryview, counts: memoryview) -> tuple[int, list[list[int]]]:
    """Return the number of distinct destinations among `pools`, and the pools of each of the busiest."""
    counts_by_key: defaultdict[int, int] = defaultdict(int)
    for pool in pools:
        counts_by_key[keys[pool]] += counts[pool]
    # Naming one more destination is shorter than "and 1 other destination".
    named_count = NAMED_DESTINATION_COUNT + (len(counts_by_key) == NAMED_DESTINATION_COUNT + 1)
    named_keys = nlargest(named_count, counts_by_key, key=counts_by_key.__getitem__)
    return len(counts_by_key), [[pool for pool in pools if keys[pool] == key] for key in named_keys]
