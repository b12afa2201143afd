"""A tree table of findings: one row for each alarm, then one expandable row for the notes of each day."""

from itertools import groupby

from netappmine.model.verdicts import ACCEPTED, CLOSED, FLAGGED, ReviewedFinding
from netappmine.presentation.finding_text import format_finding
from netappmine.presentation.formatting import format_count, format_date, format_list, format_timestamp
from ui.pages.page import format_actor_name
from ui.widgets import icons
from ui.widgets.cell_painting import RowStyle
from ui.widgets.pills import ACCEPTED_PILL, FLAGGED_PILL, Pill, get_severity_pill
from ui.widgets.table_model import ELIDE_LEFT, ELIDE_MIDDLE, Column, create_pill_column
from ui.widgets.tree_table import TreeNode, TreeTable

MAX_EXPANDED_NOTES = 5
"""With more notes than this, all days start collapsed."""
MAX_TOOLTIP_FINDINGS = 8
STATUS_PILLS = {ACCEPTED: ACCEPTED_PILL, FLAGGED: FLAGGED_PILL, CLOSED: ACCEPTED_PILL._replace(text="Closed")}

type FindingNode = TreeNode[ReviewedFinding]
"""A node with children groups the notes of one day. Its value is the first of those notes."""


def _format_title(node: FindingNode) -> str:
    finding = node.value.finding
    if node.children:
        return f"{format_count(len(node.children), 'note')} of {format_date(finding.time)}"
    return format_finding(finding).kind_title


def _format_actors(node: FindingNode) -> str:
    findings = (member.value.finding for member in node.children or [node])
    names = dict.fromkeys(format_actor_name(finding.app, finding.on_behalf_of) for finding in findings)
    return format_list(list(names), 1)


def get_status_pill(reviewed: ReviewedFinding) -> Pill | None:
    """Return None for an open finding."""
    return STATUS_PILLS.get(reviewed.status)


def _get_pills(node: FindingNode) -> list[Pill]:
    """Return the severity of an open finding, and the status of any other."""
    if node.children:
        return []
    return [get_status_pill(node.value) or get_severity_pill(node.value.finding.severity)._replace(symbol="")]


def _get_row_style(node: FindingNode) -> RowStyle:
    is_pending = node.value.is_pending
    return RowStyle(bold=node.value.finding.is_alarm and is_pending, muted=not (node.children or is_pending))


def _get_tooltip_lines(node: FindingNode) -> list[str]:
    members = node.children or [node]
    return [format_finding(member.value.finding).summary for member in members[:MAX_TOOLTIP_FINDINGS]]


COLUMNS = (
    Column[FindingNode](
        "What changed",
        _format_title,
        get_icon=lambda node: None if node.children else icons.get_severity_icon(node.value.finding.severity),
    ),
    Column[FindingNode](
        "Who",
        _format_actors,
        get_icon=lambda node: None if node.children else icons.get_app_icon(node.value.finding.app),
        elide_mode=ELIDE_MIDDLE,
    ),
    Column[FindingNode](
        "Where",
        lambda node: "" if node.children else format_list(node.value.finding.destinations[:1]),
        elide_mode=ELIDE_LEFT,
        optional=True,
    ),
    create_pill_column("Severity", _get_pills, "nn Accepted", sort_key=None, optional=True),
    Column[FindingNode](
        "Found",
        lambda node: "" if node.children else format_timestamp(node.value.finding.time, with_seconds=False),
        "0000-00-00 00:00",
        optional=True,
    ),
)


class FindingTable(TreeTable[ReviewedFinding]):
    def __init__(self) -> None:
        super().__init__("Findings", COLUMNS)
        self._has_shown_findings = False
        self.get_row_style = _get_row_style
        self.row_model.get_tooltip_lines = _get_tooltip_lines

    def show_findings(self, findings: list[ReviewedFinding], group_notes: bool = True) -> None:
        """Display `findings` by descending severity, then by descending time."""
        ordered = sorted(findings, key=lambda reviewed: (-reviewed.finding.severity, -reviewed.finding.time))
        nodes = [
            TreeNode(reviewed.finding.id, reviewed)
            for reviewed in ordered
            if reviewed.finding.is_alarm or not group_notes
        ]
        notes = ordered[len(nodes) :]
        for day, day_notes in groupby(notes, lambda note: format_date(note.finding.time)):
            children = [TreeNode(note.finding.id, note) for note in day_notes]
            nodes.append(TreeNode(day, children[0].value, children))
        if findings and not self._has_shown_findings:
            self._has_shown_findings = True
            self.reset_expansion(expanded=len(notes) <= MAX_EXPANDED_NOTES)
        self.show_nodes(nodes)
