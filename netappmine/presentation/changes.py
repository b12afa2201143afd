"""Format a period's changes and its activity, as text and as rows for JSON and CSV."""

from collections.abc import Sequence

from netappmine.concepts.clock import get_local_hour
from netappmine.concepts.time_units import DAY, HOUR, MINUTE, SECOND
from netappmine.model.changes import (
    ActorActivity,
    Change,
    ChangedDestination,
    ChangeKind,
    ChangeReport,
    VolumeChange,
)
from netappmine.model.purposes import get_group_purposes
from netappmine.model.time_periods import Period, merge_periods
from netappmine.presentation.formatting import (
    format_count,
    format_duration,
    format_frequency,
    format_list,
    format_sentence,
    format_size,
    format_time_of_day,
    format_timestamp,
)
from netappmine.presentation.programs import format_actor, format_origin
from netappmine.presentation.writers import Row

CHANGE_FIELDS = (
    "change",
    "app",
    "on_behalf_of",
    "time",
    "hosts",
    "dropped_hosts",
    "purpose",
    "company",
    "summary",
    "interval",
    "previous_interval",
    "version",
    "previous_version",
    "bytes_out",
    "bytes_in",
    "alarm",
)
KIND_TITLES: dict[ChangeKind, str] = {
    "new-application": "New application",
    "new-version": "Update",
    "new-destination": "New destination",
    "new-routine": "New routine",
    "changed-interval": "Changed interval",
    "stopped-routine": "Stopped routine",
    "unusual-volume": "Unusual volume",
    "new-sites": "New sites",
}
MAX_LISTED_DESTINATIONS = 2
MAX_LISTED_SITES = 3
MAX_LISTED_ACTIVE_PERIODS = 3
MIN_LISTED_PAUSE = 30 * MINUTE


def format_change(change: Change, max_destinations: int = MAX_LISTED_DESTINATIONS) -> str:
    """Return the sentences that describe `change`. They start with its actor."""
    return f"{format_actor(change.app, change.on_behalf_of)} {_format_predicate(change, max_destinations)}"


def _format_predicate(change: Change, max_destinations: int) -> str:
    clauses = _format_destination_clauses(change, max_destinations)
    clauses += map(_format_volume, change.volumes)
    match change.kind:
        case "new-application":
            return f"{_format_arrival(change)} It {'; it '.join(clauses) or 'made only DNS or loopback connections'}."
        case "new-version":
            details = f"Since then it {'; it '.join(clauses)}" if clauses else "Its regular destinations are unchanged"
            return f"was updated{_format_versions(change)}. {details}."
        case "unusual-volume":
            destinations = _format_destinations(change.destinations, max_destinations)
            preposition = "to" if change.volumes[0].is_upload else "from"
            first_clause = _format_volume(change.volumes[0], f", mostly {preposition} {destinations}")
            return f"{'; it '.join([first_clause, *clauses[1:]])}."
        case "new-sites":
            sites = format_list(_list_sites(change.destinations), max(MAX_LISTED_SITES, max_destinations))
            return f"contacted new hosts at {sites}."
    return f"{'; it '.join(clauses)}."


def format_change_details(change: Change) -> str:
    """Return a short form of `format_change` for a table cell, without the actor and the kind."""
    phrases = [_format_volume(volume) for volume in change.volumes]
    if change.version and change.version.version:
        phrases.append(f"{change.version.previous_version} to {change.version.version}")
    if change.kind == "new-sites":
        phrases.append(format_list(_list_sites(change.destinations), MAX_LISTED_SITES))
    elif len(change.destinations) == 1 and not phrases:
        [destination] = change.destinations
        phrases.append(
            ", ".join(filter(None, [format_destination_name(destination), format_destination_timing(destination)]))
        )
    elif change.kind != "unusual-volume":
        names = [format_destination_name(item) for item in change.destinations if item.status != "dropped"]
        dropped_names = list(map(format_destination_name, change.select_destinations("dropped")))
        phrases.append(format_list(names, MAX_LISTED_DESTINATIONS))
        if dropped_names:
            phrases.append(f"no longer {format_list(dropped_names, MAX_LISTED_DESTINATIONS)}")
    return "; ".join(filter(None, phrases))


def format_destination_details(destination: ChangedDestination) -> str:
    """Return the company or owner, the service, the timing and the traffic of `destination`."""
    totals = destination.totals
    phrases = [
        destination.company if destination.is_named else destination.domain,
        destination.service,
        format_destination_timing(destination),
    ]
    if destination.status == "dropped":
        phrases.append(f"last {format_timestamp(destination.last_seen, with_seconds=False)}")
    else:
        phrases += (
            format_count(totals.connection_count, "connection"),
            format_size(totals.bytes_out + totals.bytes_in),
        )
    return ", ".join(filter(None, phrases))


def format_destination_name(destination: ChangedDestination) -> str:
    if destination.peer_count == 1:
        return f"{destination.name} (inbound)" if destination.direction == "in" else destination.name
    if destination.is_named:
        return f"{destination.name} ({destination.peer_count:,} hosts)"
    return f"{destination.peer_count:,} addresses ({destination.name})"


def format_destination_timing(destination: ChangedDestination) -> str:
    """Return the frequency of a routine, or an empty string for any other destination."""
    if destination.interval and destination.previous_interval:
        return f"{format_frequency(destination.interval)} instead of {format_frequency(destination.previous_interval)}"
    if destination.interval:
        return format_frequency(destination.interval)
    if destination.previous_interval:
        return f"previously {format_frequency(destination.previous_interval)}"
    if destination.is_persistent:
        return "previously always connected" if destination.status == "dropped" else "stays connected"
    return ""


def format_period(period: Period) -> str:
    """Return the bounds of `period`. The date of its end is omitted if it is that of its start."""
    is_one_day = get_local_hour(period.since) // 24 == get_local_hour(period.until) // 24
    until = format_time_of_day(period.until) if is_one_day else format_timestamp(period.until, with_seconds=False)
    return f"{format_timestamp(period.since, with_seconds=False)} to {until}"


def format_comparison(report: ChangeReport) -> str:
    """Return what the period was compared with, or why it was not."""
    if not report.monitored_duration:
        return "Nothing was monitored in this period."
    if not report.earlier_duration:
        return "There is no earlier history to compare this period with, so no changes can be listed."
    duration = format_duration(report.earlier_duration)
    if not report.has_reliable_history:
        return f"The history before this period covers only {duration}, so much of what is listed may be normal."
    return f"Compared with the {duration.removeprefix('1 ')} before."


def format_active_time(report: ChangeReport) -> str:
    """Return when the computer had traffic, and how much of the period was not monitored."""
    active_periods = merge_periods(report.active_periods, max_gap=MIN_LISTED_PAUSE - 1)
    duration = report.period.until - report.period.since
    active_duration = sum(until - since for since, until in active_periods)
    if not active_periods:
        text = "No connection was opened"
    elif len(active_periods) == 1 and duration - active_duration < min(MIN_LISTED_PAUSE, duration // 10):
        text = "Active throughout"
    elif len(active_periods) <= MAX_LISTED_ACTIVE_PERIODS and duration <= DAY:
        text = f"Active {format_list([_format_clock_range(period) for period in active_periods])}"
    else:
        text = f"Active for {format_duration(active_duration)}"
    if (unmonitored_duration := duration - report.monitored_duration) >= MINUTE:
        text += f"; not monitored for {format_duration(unmonitored_duration)}"
    return format_sentence(text)


def format_connection_summary(report: ChangeReport) -> str:
    app_count = len({entry.app for entry in report.activity})
    return (
        f"{format_count(app_count, 'application')} made {format_count(report.totals.connection_count, 'connection')}."
    )


def format_traffic_summary(report: ChangeReport) -> str:
    return f"Sent {format_size(report.totals.bytes_out)}, received {format_size(report.totals.bytes_in)}."


def format_incident_summary(report: ChangeReport) -> str:
    """Return the counts of alarms, notes and blocked connections."""
    alarm_count = len(report.alarms)
    note_count = len(report.findings) - alarm_count
    phrases = [format_count(alarm_count, "alarm") if alarm_count else "no alarms"]
    if note_count:
        phrases.append(format_count(note_count, "note"))
    blocked = sorted(
        (entry for entry in report.activity if entry.blocked_count), key=lambda entry: -entry.blocked_count
    )
    if blocked:
        actors = format_list([format_actor(entry.app, entry.on_behalf_of) for entry in blocked])
        phrases.append(f"{format_count(report.blocked_count, 'blocked connection')}, of {actors}")
    else:
        phrases.append("nothing blocked")
    return f"{format_sentence(', '.join(phrases)).removesuffix('.')}."


def format_activity_subject(entry: ActorActivity) -> str:
    """Return the main domains of `entry`, followed by its purposes."""
    domains = ", ".join(entry.domains)
    return f"{domains} ({', '.join(entry.purposes)})" if entry.purposes else domains


def build_change_row(change: Change) -> Row:
    """`hosts` and the fields of one destination describe those that were gained, except in a stopped routine."""
    dropped = change.select_destinations("dropped")
    gained = [destination for destination in change.destinations if destination.status != "dropped"]
    subjects = dropped if change.kind == "stopped-routine" else gained
    lead = subjects[0] if subjects else None
    return {
        "change": change.kind,
        "app": change.app,
        "on_behalf_of": change.on_behalf_of,
        "time": change.time / SECOND,
        "hosts": _list_peers(subjects),
        "dropped_hosts": _list_peers(dropped),
        "purpose": lead and lead.purpose,
        "company": lead and lead.company,
        "summary": format_change(change),
        "interval": lead and lead.interval and lead.interval / SECOND,
        "previous_interval": lead and lead.previous_interval and lead.previous_interval / SECOND,
        "version": change.version and change.version.version,
        "previous_version": change.version and change.version.previous_version,
        "bytes_out": sum(destination.totals.bytes_out for destination in gained),
        "bytes_in": sum(destination.totals.bytes_in for destination in gained),
        "alarm": change.alarm_id,
    }


def _list_peers(destinations: Sequence[ChangedDestination]) -> list[str]:
    return list(dict.fromkeys(peer for destination in destinations for peer in destination.peers))


def _format_destination_clauses(change: Change, max_destinations: int) -> list[str]:
    """Return one clause, without its subject, for each status and direction among the destinations."""
    is_arrival = change.kind == "new-application"
    verbs = {
        ("new", "out"): "contacted" if is_arrival else "began to contact",
        ("new", "in"): "was contacted by" if is_arrival else "was contacted for the first time by",
        ("began", "out"): "now regularly contacts",
        ("began", "in"): "is now regularly contacted by",
        ("changed-interval", "out"): "now contacts",
        ("changed-interval", "in"): "is now contacted by",
        ("dropped", "out"): "no longer contacts",
        ("dropped", "in"): "is no longer contacted by",
    }
    clauses = []
    for (status, direction), verb in verbs.items():
        selected = [item for item in change.destinations if (item.status, item.direction) == (status, direction)]
        if selected:
            clauses.append(f"{verb} {_format_destinations(selected, max_destinations)}")
    return clauses


def _format_destinations(destinations: Sequence[ChangedDestination], max_count: int) -> str:
    return format_list(list(dict.fromkeys(map(_format_destination, destinations))), max_count)


def _format_destination(destination: ChangedDestination) -> str:
    name = destination.name
    details = [destination.purpose or "", destination.company or ""]
    if destination.peer_count > 1:
        name = f"{destination.peer_count:,} {'hosts' if destination.is_named else 'addresses'}"
        name += f" like {destination.peers[0]}"
    if not destination.is_named and destination.direction == "out":
        details.append(destination.domain)
    details += (destination.service, format_destination_timing(destination))
    if destination.status == "dropped":
        details.append(f"last {format_timestamp(destination.last_seen, with_seconds=False)}")
    details_text = ", ".join(filter(None, details))
    return f"{name} ({details_text})" if details_text else name


def _list_sites(destinations: Sequence[ChangedDestination]) -> list[str]:
    """Return the domains by descending connection count. Those of trackers, which sites load, are last."""
    tracking_purposes = get_group_purposes("tracking")
    ordered = sorted(destinations, key=lambda item: (item.purpose in tracking_purposes, -item.totals.connection_count))
    return list(dict.fromkeys(item.domain for item in ordered))


def _format_arrival(change: Change) -> str:
    program = change.program
    facts = [program.path, format_origin(program.path, program.origin, program.package)] if program else []
    details = ", ".join(filter(None, facts))
    return f"is new ({details})." if details else "is new."


def _format_versions(change: Change) -> str:
    version = change.version
    text = f" from {version.previous_version} to {version.version}" if version and version.version else ""
    program = change.program
    if program and program.origin not in (None, "packaged"):
        text += f" ({format_origin(program.path, program.origin, program.package)})"
    return text


def _format_volume(volume: VolumeChange, destinations: str = "") -> str:
    window = {DAY: "a day", HOUR: "an hour"}.get(volume.window) or format_duration(volume.window)
    return (
        f"{'sent' if volume.is_upload else 'received'} {format_size(volume.byte_count)} within {window}"
        f"{destinations}, against at most {format_size(volume.previous_byte_count)} before"
    )


def _format_clock_range(period: Period) -> str:
    return f"from {format_time_of_day(period.since)} to {format_time_of_day(period.until)}"
