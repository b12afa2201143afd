"""The tables of the Runs page: the stored runs, and the tree of one run."""

from collections.abc import Iterator
from typing import NamedTuple

from netappmine.model.runs import RunDestination, RunNode, RunSummary, RunTree
from netappmine.presentation.formatting import format_list, format_size, format_timestamp
from netappmine.presentation.runs import (
    format_command,
    format_destination_notes,
    format_destination_services,
    format_run_duration,
)
from ui.widgets import icons
from ui.widgets.cell_painting import RowStyle
from ui.widgets.colors import ColorRole
from ui.widgets.pills import BLOCKED_PILL, NEW_PILL, Pill, get_purpose_pill
from ui.widgets.table_model import ELIDE_LEFT, Column, create_pill_column
from ui.widgets.table_view import KeyedTableView

MAX_INDENT_DEPTH = 6
STATUS_PILLS = {"allowed": None, "unlisted": Pill("Not allowed", ColorRole.WARNING), "blocked": BLOCKED_PILL}
MODE_LABELS = {"report": "Recorded", "audit": "Audited", "confine": "Confined"}


class RunTreeRow(NamedTuple):
    path: tuple[str, ...]
    """The applications from the root down to this row's own."""
    destination: RunDestination | None = None
    """None in the row of an application."""

    @property
    def name(self) -> str:
        return self.destination.name if self.destination else self.path[-1]


class RunTable(KeyedTableView[RunSummary]):
    def __init__(self) -> None:
        columns: list[Column[RunSummary]] = [
            Column("Run", lambda summary: str(summary.run.id), "000", numeric=True),
            Column(
                "Command",
                lambda summary: format_command(summary.run.command),
                min_characters=32,
                get_pills=_get_summary_pills,
            ),
            Column(
                "Started",
                lambda summary: format_timestamp(summary.run.start, with_seconds=False),
                "0000-00-00 00:00",
                optional=True,
            ),
            Column(
                "Destinations", lambda summary: f"{summary.destination_count:,}", "000", numeric=True, optional=True
            ),
            Column("Mode", lambda summary: MODE_LABELS[summary.run.mode], "Recorded", optional=True),
            Column(
                "Duration", lambda summary: format_run_duration(summary.run), "00 minutes", numeric=True, optional=True
            ),
            Column(
                "Traffic",
                lambda summary: format_size(summary.bytes_out + summary.bytes_in),
                "000 MB",
                numeric=True,
                optional=True,
            ),
        ]
        super().__init__("Runs", columns, lambda summary: summary.run.id)
        self.row_model.get_tooltip_lines = lambda summary: [f"In {summary.run.working_directory}"]


class RunTreeTable(KeyedTableView[RunTreeRow]):
    def __init__(self) -> None:
        columns: list[Column[RunTreeRow]] = [
            Column(
                "Program and destination",
                lambda row: row.name,
                min_characters=36,
                elide_mode=ELIDE_LEFT,
                get_icon=lambda row: None if row.destination else icons.get_app_icon(row.name),
                get_pills=_get_destination_pills,
            ),
            create_pill_column(
                "Purpose",
                lambda row: [get_purpose_pill(row.destination.purpose)] if row.destination else (),
                "Communication",
                sort_key=None,
                optional=True,
            ),
            Column("Sent", lambda row: _format_bytes(row, is_sent=True), "000 MB", numeric=True, optional=True),
            Column("Received", lambda row: _format_bytes(row, is_sent=False), "000 MB", numeric=True, optional=True),
            Column("Company", lambda row: (row.destination and row.destination.company) or "", "n" * 14, optional=True),
            Column(
                "Service",
                lambda row: format_destination_services(row.destination) if row.destination else "",
                "UDP 00000",
                optional=True,
            ),
        ]
        super().__init__(
            "The run's tree", columns, lambda row: (row.path, row.destination and (row.name, row.destination.status))
        )
        self.placeholder = "It made no connection."
        self.get_row_style = _get_row_style
        self.row_model.get_tooltip_lines = lambda row: (
            format_destination_notes(row.destination) if row.destination else []
        )

    def show_tree(self, tree: RunTree) -> None:
        self.show_rows(row for path, node in tree.iter_nodes() for row in _iter_node_rows(path, node))


def _iter_node_rows(path: tuple[str, ...], node: RunNode) -> Iterator[RunTreeRow]:
    yield RunTreeRow(path)
    yield from (RunTreeRow(path, destination) for destination in node.destinations)


def _get_row_style(row: RunTreeRow) -> RowStyle:
    return RowStyle(bold=not row.destination, depth=min(len(row.path) - 1, MAX_INDENT_DEPTH) + bool(row.destination))


def _get_summary_pills(summary: RunSummary) -> list[Pill | None]:
    run = summary.run
    unlisted_pill = STATUS_PILLS["unlisted" if run.is_audit else "blocked"]
    assert unlisted_pill
    unlisted_text = f"{summary.unlisted_count:,} {unlisted_pill.text.lower()}"
    return [
        unlisted_pill._replace(text=unlisted_text) if summary.unlisted_count else None,
        NEW_PILL._replace(text=f"{summary.new_count:,} new") if summary.new_count else None,
        Pill(f"Exit status {run.exit_status}") if run.exit_status else None,
    ]


def _get_destination_pills(row: RunTreeRow) -> list[Pill | None]:
    if (destination := row.destination) is None:
        return []
    return [
        STATUS_PILLS[destination.status],
        NEW_PILL if destination.is_new else None,
        Pill("Unverified name", ColorRole.WARNING) if destination.sent_names else None,
        Pill(format_list(destination.lists, 1), ColorRole.TRACKING, "tracker") if destination.lists else None,
    ]


def _format_bytes(row: RunTreeRow, *, is_sent: bool) -> str:
    destination = row.destination
    if destination is None or not destination.has_traffic:
        return ""
    return format_size(destination.bytes_out if is_sent else destination.bytes_in)
