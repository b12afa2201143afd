"""The commands that list findings and learned routines, and that end a finding's processes."""

from itertools import groupby
from pathlib import Path

import click

from netappmine.cli import options
from netappmine.cli.databases import database_option, open_database
from netappmine.cli.output import print_message, write_heading, write_paragraph, write_rows
from netappmine.cli.reviews import detect_findings, detection_options
from netappmine.cli.sources import SourceQuery, inject_source_query, show_engine_progress
from netappmine.model.errors import UserError
from netappmine.model.findings import SEVERITY_NAMES, RelatedRoutine
from netappmine.model.traffic import QueryScope
from netappmine.model.verdicts import ReviewedFinding
from netappmine.presentation.export import FINDING_FIELDS, build_finding_row
from netappmine.presentation.finding_text import format_finding
from netappmine.presentation.findings import format_learning_progress
from netappmine.presentation.formatting import format_count, format_date, format_timestamp
from netappmine.presentation.programs import format_process
from netappmine.presentation.routines import format_routine, format_routine_details, format_routine_traits

EXIT_FINDINGS_PENDING = 3
LEARNED_FIELDS = ("id", "app", "on_behalf_of", "traits", "summary")


@click.command("findings")
@inject_source_query
@detection_options
@click.option("--all", "include_all", is_flag=True, help="List accepted findings too.")
@click.option("--exit-code", is_flag=True, help=f"Exit with {EXIT_FINDINGS_PENDING} if any finding is open or flagged.")
def list_findings(
    query: SourceQuery, learning_duration: int | None, baseline_path: Path | None, include_all: bool, exit_code: bool
) -> int:
    """List what is suspect or has changed: alarms in full, and then a digest of notes."""
    review = detect_findings(query, learning_duration, baseline_path)
    listed_findings = review.findings if include_all else review.pending_findings
    print_message(format_learning_progress(review.learning))
    with show_engine_progress("Finding patterns"):
        findings = [reviewed.finding for reviewed in review.findings]
        routines_by_id = query.api.findings.find_related_routines(query.scope, findings)
    if query.output_format:
        rows = (build_finding_row(reviewed, routines_by_id[reviewed.finding.id]) for reviewed in listed_findings)
        write_rows(query.output_format, FINDING_FIELDS, rows)
    elif listed_findings or review.learning.completed_share >= 1:
        alarms = [reviewed for reviewed in listed_findings if reviewed.finding.is_alarm]
        notes = [reviewed for reviewed in listed_findings if not reviewed.finding.is_alarm]
        for alarm in alarms:
            _write_alarm(alarm, routines_by_id[alarm.finding.id])
        _write_notes_by_day(notes, routines_by_id)
        hidden_count = len(review.findings) - len(listed_findings)
        hint = f"; --all lists {hidden_count:,} accepted or closed too" if hidden_count else ""
        print(f"\n{format_count(len(alarms), 'alarm')} and {format_count(len(notes), 'note')}{hint}")
    return EXIT_FINDINGS_PENDING if exit_code and review.pending_findings else 0


@click.command("learned")
@inject_source_query
def list_learned_routines(query: SourceQuery) -> None:
    """Review what was learned as normal, the least ordinary first."""
    print_message(format_learning_progress(query.api.findings.get_review(query.scope).learning))
    rows = []
    for routine, traits in query.api.findings.find_learned_routines():
        timing = routine.timing
        first_part = routine.parts[0]
        if timing and (not query.apps or first_part.app in query.apps):
            sentences = (
                format_routine(routine, timing),
                format_routine_details(routine, timing),
                format_routine_traits(traits),
            )
            rows.append(
                {
                    "id": routine.compute_id(first_part.app),
                    "app": first_part.app,
                    "on_behalf_of": first_part.on_behalf_of,
                    "traits": traits,
                    "summary": ". ".join(sentences),
                }
            )
    if query.output_format:
        write_rows(query.output_format, LEARNED_FIELDS, rows)
        return
    for row in rows:
        write_paragraph(f"{row['summary']} [{row['id']}]")
    print_message("Flag any that you do not know with `netappmine verdict flag ID`." if rows else "Nothing stands out.")


@click.command("end")
@click.argument("finding_id", metavar="ID")
@options.yes_option
@database_option
def end_processes(finding_id: str, assume_yes: bool, database_path: Path) -> None:
    """End the running processes that are behind a finding."""
    with open_database(database_path) as api:
        findings = (reviewed.finding for reviewed in api.findings.get_review(QueryScope()).findings)
        finding = next((finding for finding in findings if finding.id == finding_id), None)
        if finding is None:
            raise UserError(f"there is no finding {finding_id!r} in {database_path}")
        processes = api.findings.find_running_processes(finding)
        for process in processes:
            print_message(format_process(process))
        if processes:
            options.confirm_action("Unsaved work would be lost.", assume_yes)
        print_message(f"Ended {format_count(api.findings.terminate_processes(processes), 'process')}.")


def _write_alarm(alarm: ReviewedFinding, routines: list[RelatedRoutine]) -> None:
    finding, verdict = alarm
    text = format_finding(finding, routines)
    labels = (
        finding.id,
        format_timestamp(finding.time, with_seconds=False),
        SEVERITY_NAMES[finding.severity],
        verdict and verdict.answer,
    )
    print()
    write_heading(text.title, ", ".join(filter(None, labels)))
    for paragraph in filter(None, [text.summary, text.usual, text.destinations, "Evidence:" if text.evidence else ""]):
        write_paragraph(paragraph, prefix="  ")
    for item in text.evidence:
        write_paragraph(str(item), prefix="  - ")
    for paragraph in filter(None, [text.circumstances, text.extent, text.advice, verdict and verdict.note]):
        write_paragraph(paragraph, prefix="  ")


def _write_notes_by_day(notes: list[ReviewedFinding], routines_by_id: dict[str, list[RelatedRoutine]]) -> None:
    for day, day_notes in groupby(notes, lambda note: format_date(note.finding.time)):
        print()
        write_heading(f"Notes of {day}")
        for note in day_notes:
            finding, verdict = note
            labels = ", ".join(filter(None, [finding.id, verdict and verdict.answer, verdict and verdict.note]))
            text = format_finding(finding, routines_by_id[finding.id])
            write_paragraph(" ".join(filter(None, [text.summary, text.usual, text.destinations, f"[{labels}]"])))


COMMANDS = (list_findings, list_learned_routines, end_processes)
