"""The command that compares a period with the history before it."""

import sys
from collections.abc import Sequence

import click

from netappmine.cli.output import print_message, write_heading, write_paragraph, write_rows, write_table
from netappmine.cli.sources import SourceQuery, inject_source_query, show_engine_progress
from netappmine.concepts.time_units import DAY
from netappmine.model.changes import ChangeReport
from netappmine.model.time_periods import ALL_TIME
from netappmine.presentation import changes as text
from netappmine.presentation.findings import format_finding_title
from netappmine.presentation.formatting import format_size, format_time_of_day, format_timestamp
from netappmine.presentation.programs import format_actor

MAX_CHANGES = 10
MAX_ALARMS = 3
MAX_APPLICATIONS = 5
ACTIVITY_HEADINGS = ("Application", "Connections>", "Sent>", "Received>", "Mostly")


@click.command("changes")
@inject_source_query
@click.option("--all", "show_all", is_flag=True, help="List every change, destination, alarm and application.")
@click.option("--unseen", is_flag=True, help="Only the changes since the last --unseen, or view of the Changes page.")
def show_changes(query: SourceQuery, show_all: bool, unseen: bool) -> None:
    """Compare a period with the history before it, and summarize its activity.

    The default period is the last 24 hours of the history, or its second half if that is shorter.
    """
    if unseen and (query.scope.period != ALL_TIME or query.apps):
        raise click.UsageError("--unseen cannot be combined with --since, --until or --app")
    with show_engine_progress("Comparing"):
        report = query.api.changes.read_changes(query.scope, None if unseen else 0, query.apps)
    if unseen:
        report = report._replace(changes=[change for change in report.changes if change.is_unseen(report.viewed_until)])
    if query.output_format:
        if not (report.has_reliable_history and report.monitored_duration):
            print_message(text.format_comparison(report))
        write_rows(query.output_format, text.CHANGE_FIELDS, map(text.build_change_row, report.changes))
    elif report.monitored_duration or report.activity:
        write_heading(f"Changes from {text.format_period(report.period)}")
        write_paragraph(text.format_comparison(report), prefix="")
        _write_changes(report, show_all, "Nothing new since you last looked." if unseen else "Nothing changed.")
        _write_activity(report, show_all)
    else:
        print_message(f"{text.format_comparison(report)} `netappmine status` shows the monitored times.")
    if unseen:
        query.api.changes.mark_changes_viewed(report.period.until)


def _write_changes(report: ChangeReport, show_all: bool, empty_message: str) -> None:
    if not report.earlier_duration:
        return
    print()
    if not report.changes:
        print(empty_message)
    max_destinations = sys.maxsize if show_all else text.MAX_LISTED_DESTINATIONS
    changes = report.changes if show_all else report.changes[:MAX_CHANGES]
    times = _format_times([change.time for change in changes], report)
    for change, time in zip(changes, times, strict=True):
        alarm_suffix = f" Alarm {change.alarm_id}." if change.alarm_id else ""
        write_paragraph(text.format_change(change, max_destinations) + alarm_suffix, prefix=f"{time}  ")
    _write_omitted_count(len(report.changes) - len(changes))


def _format_times(timestamps: Sequence[int], report: ChangeReport) -> list[str]:
    """Omit the dates if the period identifies them."""
    since, until = report.period
    if until - since <= DAY and all(timestamp >= since for timestamp in timestamps):
        return list(map(format_time_of_day, timestamps))
    return [format_timestamp(timestamp, with_seconds=False) for timestamp in timestamps]


def _write_activity(report: ChangeReport, show_all: bool) -> None:
    print()
    sentences = (
        text.format_active_time(report),
        text.format_connection_summary(report),
        text.format_traffic_summary(report),
        text.format_incident_summary(report),
    )
    write_paragraph(" ".join(sentences), prefix="")
    cited_ids = {change.alarm_id for change in report.changes[: None if show_all else MAX_CHANGES]}
    alarms = [reviewed.finding for reviewed in report.alarms if reviewed.finding.id not in cited_ids]
    listed_alarms = alarms if show_all else alarms[:MAX_ALARMS]
    for alarm in listed_alarms:
        start = format_timestamp(alarm.time, with_seconds=False)
        write_paragraph(f"Alarm {alarm.id}, since {start}: {format_finding_title(alarm)}")
    _write_omitted_count(len(alarms) - len(listed_alarms))
    if entries := report.activity if show_all else report.activity[:MAX_APPLICATIONS]:
        print()
        rows = (
            (
                format_actor(entry.app, entry.on_behalf_of),
                f"{entry.totals.connection_count:,}",
                format_size(entry.totals.bytes_out),
                format_size(entry.totals.bytes_in),
                text.format_activity_subject(entry),
            )
            for entry in entries
        )
        write_table(ACTIVITY_HEADINGS, rows)
        _write_omitted_count(len(report.activity) - len(entries))


def _write_omitted_count(count: int) -> None:
    if count:
        print(f"... and {count:,} more; --all lists them")


COMMANDS = (show_changes,)
