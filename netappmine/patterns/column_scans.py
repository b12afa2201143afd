# cython: wraparound=False, initializedcheck=False
"""The linear passes over all connections or records of a period."""

from netappmine.concepts import time_units
from netappmine.concepts.clock import get_local_hour
from netappmine.mining.events import Timestamps, allocate_integers
from netappmine.model.errors import DamagedDataError

SLICE = time_units.SLICE
QUARTER_HOUR = time_units.HOUR // 4
"""Every time zone's offset is a multiple of this."""


def map_ids(ids: memoryview, table: memoryview) -> memoryview:
    """Return `table[id]` for each of the 64-bit `ids`. The table and the result have 32-bit entries."""
    values = allocate_integers(len(ids), 0, "i")
    buffer = values
    for index in range(len(ids)):
        buffer[index] = table[ids[index]]
    return values


def find_first_indexes(ids: memoryview, id_count: int) -> memoryview:
    """Return the index at which each id first occurs in `ids`, or -1."""
    first_indexes = allocate_integers(id_count, -1, "i")
    buffer = first_indexes
    for index in range(len(ids) - 1, -1, -1):
        if not 0 <= ids[index] < id_count:
            raise DamagedDataError(f"a row refers to id {ids[index]}, and the highest stored id is {id_count - 1}")
        buffer[ids[index]] = index
    return first_indexes


def count_visits(items: memoryview, times: Timestamps, item_count: int) -> memoryview:
    """Count each item's events, ignoring those within a slice's length of the last one counted."""
    counts = allocate_integers(item_count, 0, "i")
    buffer = counts
    last_times = allocate_integers(item_count, -SLICE)
    for index in range(len(items)):
        if times[index] - last_times[items[index]] >= SLICE:
            last_times[items[index]] = times[index]
            buffer[items[index]] += 1
    return counts


def select_openings(
    slices: memoryview, items: memoryview, opened_counts: memoryview, is_excluded: memoryview
) -> tuple[memoryview, Timestamps]:
    """Return the item and the slice's start time for each record entry in which a connection opened.

    Negative and excluded items are omitted, and so is an item's repeat within a slice.
    """
    selected_items = allocate_integers(len(items), 0, "i")
    selected_times = allocate_integers(len(items))
    item_buffer = selected_items
    time_buffer = selected_times
    last_slices = allocate_integers(len(is_excluded), -1)
    count = 0
    for index in range(len(items)):
        item = items[index]
        if item >= 0 and opened_counts[index] and not is_excluded[item] and last_slices[item] != slices[index]:
            last_slices[item] = slices[index]
            item_buffer[count] = item
            time_buffer[count] = slices[index] * SLICE
            count += 1
    return selected_items[:count], selected_times[:count]


def count_records(slices: memoryview, items: memoryview, item_count: int) -> memoryview:
    """Count the distinct slices of each item that is not negative."""
    counts = allocate_integers(item_count, 0, "i")
    buffer = counts
    last_slices = allocate_integers(item_count, -1)
    for index in range(len(items)):
        item = items[index]
        if item >= 0 and last_slices[item] != slices[index]:
            last_slices[item] = slices[index]
            buffer[item] += 1
    return counts


def find_long_connections(
    items: memoryview, start_times: Timestamps, end_times: Timestamps, min_duration: int
) -> dict[int, list[tuple[int, int]]]:
    """Return each item's disjoint intervals in which a connection of at least `min_duration` was open."""
    intervals_by_item: dict[int, list[tuple[int, int]]] = {}
    for index in range(len(items)):
        if end_times[index] - start_times[index] >= min_duration:
            intervals = intervals_by_item.setdefault(items[index], [])
            interval = (start_times[index], end_times[index])
            if intervals and interval[0] <= intervals[len(intervals) - 1][1]:
                previous = intervals.pop()
                interval = (previous[0], max(previous[1], interval[1]))
            intervals.append(interval)
    return intervals_by_item


def count_by_hour(times: Timestamps, local_hours: dict[int, int]) -> dict[int, int]:
    """Count `times` by `get_local_hour`. `local_hours` caches that function for each quarter of an hour."""
    counts: dict[int, int] = {}
    first = 0
    for index in range(1, len(times) + 1):
        quarter = times[first] // QUARTER_HOUR
        if index == len(times) or times[index] // QUARTER_HOUR != quarter:
            if quarter not in local_hours:
                local_hours[quarter] = get_local_hour(times[first])
            hour = local_hours[quarter]
            counts[hour] = counts.get(hour, 0) + index - first
            first = index
    return counts


def find_long_gaps(times: Timestamps, min_gap: int) -> list[tuple[int, int]]:
    """Return the start and end of each gap longer than `min_gap`."""
    gaps = []
    for index in range(1, len(times)):
        if times[index] - times[index - 1] > min_gap:
            gaps.append((times[index - 1], times[index]))
    return gaps


def find_bursts(times: Timestamps, min_gap: int) -> tuple[Timestamps, int]:
    """Split `times` at gaps longer than `min_gap`. Return the bursts' start times and their total duration."""
    start_times = allocate_integers(len(times))
    buffer = start_times
    count = 0
    duration = 0
    for index in range(len(times)):
        if index == 0 or times[index] - times[index - 1] > min_gap:
            buffer[count] = times[index]
            count += 1
        else:
            duration += times[index] - times[index - 1]
    return start_times[:count], duration


def sum_traffic(
    keys: memoryview, key_count: int, bytes_out: memoryview, bytes_in: memoryview
) -> tuple[memoryview, memoryview, memoryview]:
    """Return the connection count, bytes sent and bytes received of each key that is not negative."""
    totals = (allocate_integers(key_count), allocate_integers(key_count), allocate_integers(key_count))
    counts = totals[0]
    out_totals = totals[1]
    in_totals = totals[2]
    for index in range(len(keys)):
        key = keys[index]
        if key >= 0:
            counts[key] += 1
            out_totals[key] += bytes_out[index]
            in_totals[key] += bytes_in[index]
    return totals


def compose_tables(keys: memoryview, table: memoryview) -> memoryview:
    """Return `table[key]` for each of the 32-bit `keys`, and -1 for a negative key."""
    values = allocate_integers(len(keys), -1, "i")
    buffer = values
    for index in range(len(keys)):
        if keys[index] >= 0:
            buffer[index] = table[keys[index]]
    return values


def mask_items(items: memoryview, keys: memoryview) -> memoryview:
    """Return `items`, with -1 wherever `keys` is not negative."""
    values = allocate_integers(len(items), -1, "i")
    buffer = values
    for index in range(len(items)):
        if keys[index] < 0:
            buffer[index] = items[index]
    return values


def find_time_ranges(keys: memoryview, times: Timestamps, key_count: int) -> tuple[Timestamps, Timestamps]:
    """Return the first and the last time of each key that is not negative."""
    ranges = (allocate_integers(key_count, -1), allocate_integers(key_count, -1))
    first_times = ranges[0]
    last_times = ranges[1]
    for index in range(len(keys)):
        key = keys[index]
        if key >= 0:
            if first_times[key] < 0:
                first_times[key] = times[index]
            last_times[key] = times[index]
    return ranges
