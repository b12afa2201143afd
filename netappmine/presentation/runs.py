"""Format a run's tree and summary, and the rows of `runs`."""

import shlex
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from netappmine.concepts.time_units import MINUTE, SECOND
from netappmine.model.runs import Run, RunDestination, RunNode, RunReport, RunSummary, RunTree, summarize_run
from netappmine.presentation.formatting import (
    escape_control_characters,
    format_count,
    format_duration,
    format_list,
    format_size,
)

MAX_COMMAND_LENGTH = 80
MAX_LABEL_WIDTH = 60
RUN_FIELDS = (
    *("id", "command", "working_directory", "uid", "start", "end", "exit_status", "mode", "allowed"),
    *("connections", "bytes_out", "bytes_in", "destinations", "new", "unlisted"),
)
RUN_DESTINATION_FIELDS = ("run", "app", "chain", *RunDestination.__struct_encode_fields__)

_STATUS_LABELS = {"allowed": "", "unlisted": "NOT ALLOWED", "blocked": "BLOCKED"}
_COLUMN_ALIGNMENTS = "<<<>><"


def format_command(command: Sequence[str]) -> str:
    text = shlex.join(command)
    return text if len(text) <= MAX_COMMAND_LENGTH else f"{text[: MAX_COMMAND_LENGTH - 1]}…"


def format_run_duration(run: Run) -> str:
    duration = run.end - run.start
    return f"{duration / SECOND:.1f} s" if duration < 3 * MINUTE else format_duration(duration)


def format_run_report(report: RunReport) -> list[str]:
    """Return the lines of the heading, the tree, the findings and the totals. Untrusted text is escaped."""
    run = report.run
    title = f"Run {run.id}" if run.id else "Run"
    heading = f"{title}: {format_command(run.command)} ({format_run_duration(run)}, exit status {run.exit_status})"
    lines = [heading, *_format_tree(report.tree), *_format_findings(report), format_run_totals(report)]
    return list(map(escape_control_characters, lines))


def build_run_row(summary: RunSummary) -> dict[str, Any]:
    run = summary.run
    row = msgspec.structs.asdict(run) | {
        "start": run.start / SECOND,
        "end": run.end / SECOND,
        "mode": run.mode,
        "connections": summary.connections,
        "bytes_out": summary.bytes_out,
        "bytes_in": summary.bytes_in,
        "destinations": summary.destination_count,
        "new": summary.new_count,
        "unlisted": summary.unlisted_count,
    }
    return {field: row[field] for field in RUN_FIELDS}


def iter_destination_rows(report: RunReport) -> Iterator[dict[str, Any]]:
    """`chain` lists the ancestors within the run, the nearest first, as in a connection."""
    for path, node in report.tree.iter_nodes():
        for destination in node.destinations:
            yield {"run": report.run.id, "app": node.app, "chain": path[-2::-1], **msgspec.structs.asdict(destination)}


def _format_tree(tree: RunTree) -> list[str]:
    rows = [row for root in tree.roots for row in _iter_tree_rows(root, "", "")]
    leaves = [[escape_control_characters(cell) for cell in row] for row in rows if len(row) > 1]
    widths = [min(MAX_LABEL_WIDTH, max(map(len, column))) for column in zip(*leaves, strict=True)]
    return [
        "  ".join(
            f"{escape_control_characters(cell):{alignment}{width}}"
            for cell, alignment, width in zip(row, _COLUMN_ALIGNMENTS, widths, strict=False)
            if width
        ).rstrip()
        for row in rows
    ]


def _iter_tree_rows(node: RunNode, label_prefix: str, child_prefix: str) -> Iterator[tuple[str, ...]]:
    """Yield a row of one cell for each application, and a row of all columns for each destination."""
    yield (label_prefix + node.app,)
    branches: list[RunDestination | RunNode] = [*node.destinations, *node.children]
    for branch in branches:
        connector, indent = ("└─ ", "   ") if branch is branches[-1] else ("├─ ", "│  ")
        if isinstance(branch, RunNode):
            yield from _iter_tree_rows(branch, child_prefix + connector, child_prefix + indent)
        else:
            yield child_prefix + connector + branch.name, *_format_destination(branch)


def _format_destination(destination: RunDestination) -> tuple[str, ...]:
    """Return the cells that follow the destination's name."""
    marks = (_STATUS_LABELS[destination.status], "new" if destination.is_new else "")
    return (
        ", ".join(filter(None, marks)),
        format_destination_services(destination),
        f"{format_size(destination.bytes_out)} sent" if destination.has_traffic else "",
        f"{format_size(destination.bytes_in)} received" if destination.has_traffic else "",
        ", ".join(format_destination_notes(destination)),
    )


def format_destination_services(destination: RunDestination) -> str:
    services = format_list(destination.services) or "lookup"
    return f"caller on {services}" if destination.is_inbound else services


def format_destination_notes(destination: RunDestination) -> list[str]:
    notes = [note for note in (destination.purpose, destination.company) if note]
    if destination.sent_names:
        notes.append(f"unverified name {format_list(destination.sent_names)}")
    if destination.lists:
        notes.append(f"on {format_list(destination.lists)}")
    return notes


def _format_findings(report: RunReport) -> list[str]:
    if not report.findings:
        return []
    from netappmine.presentation.finding_text import format_finding  # most runs have no finding

    return [
        f"{'Alarm' if finding.is_alarm else 'Note'}: {format_finding(finding).summary}"
        for finding, _ in report.findings
    ]


def format_run_totals(report: RunReport) -> str:
    summary = summarize_run(report.run, report.tree)
    if not summary.connections:
        return "No connections."
    parts = [format_count(summary.destination_count, "destination")]
    if summary.unlisted_count:
        parts.append(f"{summary.unlisted_count:,} {'not allowed' if report.run.is_audit else 'blocked'}")
    if report.tree.previous_run_id:
        parts.append(f"{summary.new_count or 'none'} new since run {report.tree.previous_run_id}")
    sizes = f"{format_size(summary.bytes_out)} sent, {format_size(summary.bytes_in)} received"
    return f"{', '.join(parts)}; {format_count(summary.connections, 'connection')}, {sizes}."
