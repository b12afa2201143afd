"""Format routines, and the traffic that no routine explains, as sentences."""

import re
from collections.abc import Mapping, Sequence
from itertools import groupby

from netappmine.catalog.merging import merge_destination_infos
from netappmine.concepts.destinations import ZONE_DESTINATIONS
from netappmine.concepts.services import parse_service
from netappmine.concepts.significance import MAX_P_VALUE
from netappmine.concepts.time_units import DAY, MINUTE
from netappmine.detection.verdict_matching import MAX_LISTED_LEAD_HOSTS
from netappmine.enrichment.owners import MULTICAST_GROUP_LABELS
from netappmine.model.learning import RoutineTrait
from netappmine.model.patterns import (
    MAX_REGULAR_GAP_RATIO,
    DatasetPatterns,
    HourlyOccurrences,
    Pattern,
    PatternPart,
    Periodicity,
    RoutineTiming,
    TrafficTotals,
    UnexplainedTraffic,
)
from netappmine.model.purposes import Purpose
from netappmine.presentation.formatting import (
    format_count,
    format_date,
    format_duration,
    format_duration_range,
    format_frequency,
    format_list,
    format_size,
    format_time_of_day,
    format_timestamp,
)
from netappmine.presentation.programs import format_actor
from netappmine.presentation.purposes import format_destination_info, format_purpose

MAX_LISTED_PARTNERS = 6
MAX_LISTED_MINOR_PARTNERS = 3
"""The maximum number of listed partners that are occasional, or that belong to another actor."""
MAX_UNGROUPED_PARTS = 3
"""More parts than this are grouped by domain."""
MAX_LISTED_SERVICES = 3
MIN_CONSTANT_PARTNER_SHARE = 0.9
"""A partner that occurs in this share of the visits is described as always present."""
MAX_SINGLE_EVENT_DURATION = 10 * MINUTE
"""Unexplained traffic within this duration is shown with one time instead of a range."""
NIGHT_HOURS = range(6)
MIN_HOURS_PER_DAY = 3
"""With fewer active hours on an average day, the history is a sample that supports no daily rate."""
VERBS_BY_DIRECTION = {"out": "contacts", "in": "is contacted by"}
_TRAIT_PHRASES: dict[RoutineTrait, str] = {
    "threat": "reaches a listed threat",
    "location_anomaly": "runs from where installed programs do not",
    "inbound": "is called from the internet",
    "unnamed_address": "uses an address with no name",
    "upload": "sends far more than it receives",
    "tracker": "reaches a tracker",
    "script": "is a script's doing",
    "unpackaged": "comes from no package",
    "automatic": "goes on by itself",
}
_ADDRESS_POOL_PHRASES = {
    "local network": "addresses on the local network",
    "this computer": "addresses of this computer",
    "broadcast": "broadcast addresses",
    **dict.fromkeys(("multicast", *MULTICAST_GROUP_LABELS.values()), "multicast addresses"),
    "unknown owner": "addresses of unknown owners",
    "": "addresses",
}
"""By the destination of a part that has several unnamed addresses. Any other destination is their owner."""


def format_routine(routine: Pattern, timing: RoutineTiming) -> str:
    """Return the routine's purpose, its frequency or trigger, its lead and its partners, without a final period."""
    lead, *partners = routine.parts
    actor = _format_part_actor(lead)
    occasional_partners = [part for part in partners if part.role == "occasional"]
    usual_partners = [part for part in partners if part.role != "occasional"]
    own_partners = [
        part for part in usual_partners if _format_part_actor(part) == actor and part.direction == lead.direction
    ]
    other_partners = [part for part in usual_partners if part not in own_partners]

    purpose = routine.info.purpose
    lead_text = format_routine_part(lead, purpose, with_details=True, max_listed_hosts=MAX_LISTED_LEAD_HOSTS)
    if timing.connected_duration:
        text = f"{actor} stays connected to {lead_text}"
    else:
        schedule = _format_schedule(routine, timing)
        schedule = schedule.lower() if purpose else schedule
        text = f"{schedule}, {actor} {VERBS_BY_DIRECTION[lead.direction]} {lead_text}"
    if own_partners:
        are_constant = all(part.visit_share >= MIN_CONSTANT_PARTNER_SHARE for part in own_partners)
        adverb = "along" if are_constant else "usually"
        text += f", {adverb} with {_format_parts(own_partners, MAX_LISTED_PARTNERS, purpose)}"
    if occasional_partners:
        conjunction = "and sometimes" if own_partners else "sometimes with"
        text += f", {conjunction} {_format_parts(occasional_partners, MAX_LISTED_MINOR_PARTNERS, purpose)}"
    if clauses := _format_concurrent_clauses(other_partners, routine.parts):
        text += f", while {format_list(clauses)}"
    return f"{format_purpose(purpose)}: {text}" if purpose else text


def format_routine_frequency(routine: Pattern, timing: RoutineTiming) -> str:
    """Return a short form of the routine's frequency, for a table cell."""
    if timing.connected_duration:
        return "Stays connected"
    if timing.periodicity and not timing.periodicity.is_continuous:
        return f"At times {_format_period(timing.periodicity)}"
    return _format_schedule(routine, timing)


def format_routine_details(routine: Pattern, timing: RoutineTiming) -> str:
    """Return the routine's hours of the day, its date range, whether it continues, and its traffic totals."""
    if timing.day_count > 1:
        first_seen = format_date(routine.first_seen)
        last_seen = format_date(routine.last_seen)
    else:
        first_seen = format_timestamp(routine.first_seen, with_seconds=False)
        last_seen = format_time_of_day(routine.last_seen)
    phrases = []
    if timing.hour_range:
        start_hour, end_hour = timing.hour_range
        phrases.append(f"mostly between {start_hour:02}:00 and {end_hour:02}:00")
    if timing.connected_duration:
        phrases.append(f"connected for {format_duration(timing.connected_duration)} in all")
    if not timing.is_ongoing:
        phrases.append(f"from {first_seen} to {last_seen}, and not since")
    elif timing.is_recent:
        phrases.append(f"since {first_seen}")
    else:
        phrases.append(f"since {first_seen}, last on {format_date(routine.last_seen)}")
    return f"{', '.join(phrases).capitalize()}; {_format_totals(routine.totals)}"


def count_by_hour_of_day(hourly_counts: Mapping[int, int]) -> list[int]:
    """Return 24 sums of `hourly_counts`, whose keys are values of `get_local_hour`."""
    counts = [0] * 24
    for epoch_hour, count in hourly_counts.items():
        counts[epoch_hour % 24] += count
    return counts


def format_hours_of_day(counts_by_hour: Sequence[int]) -> str:
    """Describe the 24 counts of a time-of-day chart, as in `02:00 to 05:00, most at 03:00`."""
    if not any(counts_by_hour):
        return ""
    ranges = []
    for is_active, hour_group in groupby(range(24), key=lambda hour: counts_by_hour[hour] > 0):
        if is_active:
            hours = list(hour_group)
            ranges.append(f"{hours[0]:02}:00 to {hours[-1] + 1:02}:00")
    text = "At every hour" if all(counts_by_hour) else format_list(ranges)
    max_count = max(counts_by_hour)
    has_one_peak = counts_by_hour.count(max_count) == 1 and max_count < sum(counts_by_hour)
    return f"{text}, most at {counts_by_hour.index(max_count):02}:00" if has_one_peak else text


def format_night_share(occurrences: HourlyOccurrences) -> str | None:
    """Return how much of a pattern occurs at night, or None if the monitored hours support no such claim."""
    counts, monitored_hours = occurrences
    if not counts or len({hour % 24 for hour in monitored_hours}) < 24:
        return None
    if night_count := sum(count for hour, count in counts.items() if hour % 24 in NIGHT_HOURS):
        return f"{max(0.01, night_count / sum(counts.values())):.0%} of it is between midnight and 06:00"
    daytime_share = sum(hour % 24 not in NIGHT_HOURS for hour in monitored_hours) / len(monitored_hours)
    return "never between midnight and 06:00" if daytime_share ** len(counts) <= MAX_P_VALUE else None


def format_routine_traits(traits: Sequence[RoutineTrait]) -> str:
    """Return the sentence that says why a learned routine is worth reviewing."""
    return f"It {format_list([_TRAIT_PHRASES[trait] for trait in traits], len(traits))}."


def format_routine_coverage(patterns: DatasetPatterns) -> str:
    """Return the number of routines, and the share of the connections that they explain."""
    routine_count = len(patterns.patterns)
    routines = format_count(routine_count, "routine")
    connections = format_count(patterns.connection_count, "connection")
    if not patterns.connection_count:
        return routines
    if not routine_count:
        return f"no routine in {connections}"
    if patterns.unexplained:
        share = f"{max(1, 100 * patterns.explained_count // patterns.connection_count)}% of"
    else:
        share = "all" if patterns.connection_count > 1 else "its"
    return f"{routines} {'explains' if routine_count == 1 else 'explain'} {share} {connections}"


def format_unexplained_traffic(traffic: UnexplainedTraffic, is_all_traffic: bool) -> str:
    """Return the busiest destinations and the totals. `is_all_traffic` means that the application has no routine."""
    names = [
        ("from " if part.direction == "in" else "") + format_routine_part(part, with_details=is_all_traffic)
        for part in traffic.top_parts
    ]
    if omitted_count := traffic.destination_count - len(names):
        names.append(format_count(omitted_count, "other destination"))
    destinations = format_list(names, len(names))
    if not is_all_traffic:
        return f"The rest: {destinations}; {_format_totals(traffic.totals)}"
    first_seen = format_timestamp(traffic.first_seen, with_seconds=False)
    if traffic.last_seen - traffic.first_seen < MAX_SINGLE_EVENT_DURATION:
        time_range = f"On {first_seen}"
    else:
        time_range = f"From {first_seen} to {format_timestamp(traffic.last_seen, with_seconds=False)}"
    return f"{time_range}: {destinations}; {_format_byte_counts(traffic.totals)}"


def format_routine_part(
    part: PatternPart, stated_purpose: Purpose | None = None, *, with_details: bool = False, max_listed_hosts: int = 1
) -> str:
    """Return the part's hosts or addresses, and its services unless it is ordinary web traffic to a named host.

    Its purpose is added unless it is `stated_purpose`. `with_details` adds a named host's company and description, or
    else its network owner. The owner of a single unnamed address is always added.
    """
    annotations: list[str] = [part.list_kind] if part.list_kind else []
    if part.info.purpose not in (None, stated_purpose) and part.hosts:  # without a host, the service implies it
        annotations.append(str(part.info.purpose))
    if part.hosts:
        if part.peer_count <= max_listed_hosts:
            text = " or ".join(sorted(part.hosts))
        else:
            text = f"{part.peer_count:,} hosts under {part.destination}"
        if with_details and (details := _format_host_details(part)):
            annotations.append(details)
    elif part.peer_count == 1:
        text = part.destination
        if part.owner:
            annotations.append(part.owner)
    else:
        pool = _ADDRESS_POOL_PHRASES.get(part.destination, f"addresses of {part.destination}")
        text = f"{part.peer_count:,} {pool}"
    if annotations:
        text += f" ({', '.join(annotations)})"
    return text if part.is_web and part.hosts else f"{text} {_format_services(part.services)}"


def _format_host_details(part: PatternPart) -> str:
    if details := format_destination_info(part.info.company, part.info.description):
        return details
    return f"at {part.owner}" if part.owner and not _is_owner_in_domain(part.owner, part.domain) else ""


def _format_concurrent_clauses(parts: Sequence[PatternPart], all_parts: Sequence[PatternPart]) -> list[str]:
    """Return a clause for each actor and direction in `parts`. Both ends of a loopback connection share a clause."""
    loopback_parts = [part for part in all_parts if part.domain == ZONE_DESTINATIONS["loopback"]]
    servers_by_services = {part.services: part for part in loopback_parts if part.direction == "in"}
    paired_services = {part.services for part in loopback_parts if part.direction == "out"} & servers_by_services.keys()
    clauses = []
    parts_by_prefix: dict[str, list[PatternPart]] = {}
    for part in parts:
        actor = _format_part_actor(part)
        if part not in loopback_parts or part.services not in paired_services:
            parts_by_prefix.setdefault(f"{actor} {VERBS_BY_DIRECTION[part.direction]}", []).append(part)
        elif part.direction == "out":
            server = _format_part_actor(servers_by_services[part.services])
            clauses.append(f"{actor} contacts {server} {_format_services(part.services)}")
        elif all_parts[0] in loopback_parts:
            clauses.append(f"{actor} answers")
    for prefix, actor_parts in parts_by_prefix.items():
        clauses.append(f"{prefix} {_format_parts(actor_parts, MAX_LISTED_MINOR_PARTNERS)}")
    return clauses


def _format_schedule(routine: Pattern, timing: RoutineTiming) -> str:
    """Return the capitalized phrase that says how often, or on which trigger, the routine runs."""
    if periodicity := timing.periodicity:
        if periodicity.is_continuous:
            return _format_period(periodicity).capitalize()
        return (
            f"In episodes that add up to {format_duration(periodicity.total_duration)}, {_format_period(periodicity)}"
        )
    if timing.is_on_wake:
        return "When the computer starts or wakes"
    duration = routine.last_seen - routine.first_seen
    if duration < 2 * DAY:
        return f"{routine.count:,} times in {format_duration(duration)}"
    if timing.active_hour_count < MIN_HOURS_PER_DAY * timing.active_day_count:
        return f"{routine.count:,} times on {format_count(timing.day_count, 'day')}"
    is_daily = timing.day_count == timing.active_day_count and 2 * timing.active_day_count > timing.calendar_day_count
    days = "every day" if is_daily else f"on {timing.day_count:,} of {timing.active_day_count:,} days"
    daily_count = round(routine.count / timing.day_count)
    if daily_count < 2:
        return days.capitalize()
    times = "twice" if daily_count == 2 else f"{daily_count:,} times"
    return f"About {times} a day" if is_daily else f"About {times} a day {days}"


def _format_period(periodicity: Periodicity) -> str:
    if periodicity.high_gap <= MAX_REGULAR_GAP_RATIO * periodicity.low_gap:
        return f"about {format_frequency(periodicity.period)}"
    return f"every {format_duration_range(periodicity.low_gap, periodicity.high_gap)}"


def _format_parts(parts: Sequence[PatternPart], max_listed: int, stated_purpose: Purpose | None = None) -> str:
    """List `parts`, grouped by domain if there are many. Count the trackers among those beyond `max_listed`."""
    if len(parts) <= MAX_UNGROUPED_PARTS:
        return format_list([format_routine_part(part, stated_purpose) for part in parts])
    parts_by_domain: dict[str, list[PatternPart]] = {}
    for part in parts:
        parts_by_domain.setdefault(part.domain if part.hosts else format_routine_part(part), []).append(part)
    names = [_format_domain_group(domain, group, stated_purpose) for domain, group in parts_by_domain.items()]
    text = format_list(names, max_listed)
    is_truncated = len(names) > max_listed + 1
    omitted_groups = list(parts_by_domain.values())[max_listed:] if is_truncated else []
    if tracker_count := sum(group[0].list_kind == "tracker" for group in omitted_groups):
        text += f" ({tracker_count:,} of them on a tracker list)"
    return text


def _format_domain_group(domain: str, parts: list[PatternPart], stated_purpose: Purpose | None) -> str:
    if len(parts) == 1:
        return format_routine_part(parts[0], stated_purpose)
    text = f"{sum(part.peer_count for part in parts):,} hosts under {domain}"
    list_kind = next((part.list_kind for part in parts if part.list_kind), None)
    purpose = merge_destination_infos(part.info for part in parts).purpose
    annotations = ", ".join(filter(None, [list_kind, purpose if purpose != stated_purpose else None]))
    return f"{text} ({annotations})" if annotations else text


def _format_services(services: Sequence[str]) -> str:
    if len(services) > MAX_LISTED_SERVICES:
        return "on changing ports"
    if services[0] == "other IP":
        return "by another IP protocol" if len(services) == 1 else "by several protocols"
    text = f"on {format_list(services)}"
    protocol_name = parse_service(services[0]).name
    is_name_informative = len(services) == 1 and protocol_name not in ("", "Web", services[0])
    return f"{text} ({protocol_name})" if is_name_informative else text


def _is_owner_in_domain(owner: str, domain: str) -> bool:
    """Return whether the first word of `owner` that has at least four letters occurs in `domain`."""
    match = re.search(r"[a-z]{4,}", owner.lower())
    return match is not None and match[0] in domain


def _format_part_actor(part: PatternPart) -> str:
    return format_actor(part.app, part.on_behalf_of)


def _format_totals(totals: TrafficTotals) -> str:
    return f"{format_count(totals.connection_count, 'connection')}, {_format_byte_counts(totals)}"


def _format_byte_counts(totals: TrafficTotals) -> str:
    received = format_size(totals.bytes_in) if totals.bytes_in else "nothing"
    return f"{format_size(totals.bytes_out)} sent, {received} received"
