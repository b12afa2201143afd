"""A table of routines, each with a sparkline of its occurrences by hour of the day."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from PySide6.QtGui import QIcon, QResizeEvent

from netappmine.model.patterns import Pattern
from netappmine.model.verdicts import ACCEPTED, FLAGGED
from netappmine.presentation.formatting import format_count
from netappmine.presentation.patterns import format_pattern, get_lead_part
from netappmine.presentation.routines import count_by_hour_of_day, format_hours_of_day, format_routine_frequency
from ui.pages.page import ConnectionFilter, format_actor_name
from ui.rule_targets import RuleTarget, get_part_target
from ui.widgets import icons
from ui.widgets.pills import ACCEPTED_PILL, FLAGGED_PILL, UNEXPLAINED_PILL, Pill, get_purpose_pill
from ui.widgets.table_model import ELIDE_LEFT, ELIDE_MIDDLE, Column, create_pill_column
from ui.widgets.table_view import KeyedTableView

PILLS_BY_ANSWER = {None: UNEXPLAINED_PILL, ACCEPTED: ACCEPTED_PILL, FLAGGED: FLAGGED_PILL}
"""The pill that replaces the purpose of a routine that has none."""
MIN_WIDTH_FOR_LONG_PURPOSES = 400
NARROW_PURPOSE_SAMPLE = "Unexplainednnn"
APP_COLUMN = Column[Pattern](
    "Application",
    lambda pattern: format_actor_name(pattern.parts[0].app, pattern.parts[0].on_behalf_of),
    get_icon=lambda pattern: icons.get_app_icon(pattern.parts[0].app),
    elide_mode=ELIDE_MIDDLE,
)


class RoutineTable(KeyedTableView[Pattern]):
    def __init__(self, with_app_column: bool = False) -> None:
        self.dataset = ""
        """The application whose records were mined, or `ALL_APPS`. Pattern ids and names depend on it."""
        self._has_several_leads = False
        columns = (
            create_pill_column(
                "Purpose", _get_purpose_pills, "Connectivity check", optional=with_app_column, sort_key=None
            ),
            Column[Pattern](
                "Routine",
                self._format_name,
                elide_mode=ELIDE_LEFT,
                get_icon=None if with_app_column else self._get_lead_icon,
                get_badge=_get_badge,
            ),
            Column[Pattern]("How often", _format_occurrence_rate, optional=True),
            Column[Pattern](
                "Time of day",
                lambda pattern: format_hours_of_day(_count_by_hour_of_day(pattern)),
                "n" * 10,
                optional=True,
                tooltip="From midnight to midnight",
                get_sparkline=_count_by_hour_of_day,
            ),
        )
        super().__init__(
            "Routines",
            (APP_COLUMN, *columns) if with_app_column else columns,
            lambda pattern: pattern.compute_id(self.dataset),
        )
        self.row_model.get_tooltip_lines = lambda pattern: [format_pattern(pattern, self.dataset)]

    def resizeEvent(self, event: QResizeEvent) -> None:
        """In a narrow table, long purposes are elided so that the routines' names stay readable."""
        index = [column.title for column in self.columns].index("Purpose")
        purpose_column = self.columns[index]
        if self.width() < MIN_WIDTH_FOR_LONG_PURPOSES:
            purpose_column = replace(purpose_column, width_sample=NARROW_PURPOSE_SAMPLE)
        self.horizontalHeader().resizeSection(index, self._compute_column_width(purpose_column))
        super().resizeEvent(event)

    def show_routines(self, dataset: str, routines: Sequence[Pattern]) -> None:
        self.dataset = dataset
        leads = (get_lead_part(routine, dataset) for routine in routines)
        self._has_several_leads = any((lead.on_behalf_of or lead.app) != dataset for lead in leads)
        self.show_rows(routines)

    def find_next_index(self, is_match: Callable[[Pattern], bool], wrap: bool) -> int | None:
        """Return the first matching row after the current one. With `wrap`, continue with the rows before it."""
        current_index = self.currentIndex().row()
        indexes = [*range(current_index + 1, len(self.rows)), *range(current_index if wrap else 0)]
        return next((index for index in indexes if is_match(self.rows[index])), None)

    def get_rule_target(self, pattern: Pattern) -> RuleTarget:
        return get_part_target(get_lead_part(pattern, self.dataset))

    def get_connection_filter(self) -> ConnectionFilter:
        """Return the filter for the connections of the current routine."""
        if (pattern := self.get_current_row()) is None:
            return ConnectionFilter()
        items = tuple(item for part in pattern.parts for item in part.filter_items)
        return ConnectionFilter(title=self._format_name(pattern), items=items)

    def _get_lead_icon(self, pattern: Pattern) -> QIcon | None:
        """Return the icon of the application that leads `pattern`, unless the table has only its routines."""
        if not self._has_several_leads:
            return None
        lead = get_lead_part(pattern, self.dataset)
        return icons.get_app_icon(lead.on_behalf_of or lead.app)

    def _format_name(self, pattern: Pattern) -> str:
        """Return the destination of the primary part, followed by the number of other parts."""
        primary_part = get_lead_part(pattern, self.dataset)
        other_count = len(pattern.parts) - 1
        name = f"from {primary_part.destination}" if primary_part.direction == "in" else primary_part.destination
        return f"{name} +{other_count:,}" if other_count else name


def _get_purpose_pills(pattern: Pattern) -> list[Pill | None]:
    """An itemset of classic mode has no timing, and takes no verdict."""
    return [get_purpose_pill(pattern.info.purpose) or (PILLS_BY_ANSWER[pattern.answer] if pattern.timing else None)]


def _format_occurrence_rate(pattern: Pattern) -> str:
    return format_routine_frequency(pattern, pattern.timing) if pattern.timing else format_count(pattern.count, "time")


def _count_by_hour_of_day(pattern: Pattern) -> list[int]:
    return count_by_hour_of_day(pattern.timing.hourly_counts) if pattern.timing else []


def _get_badge(pattern: Pattern) -> QIcon | None:
    list_kinds = {part.list_kind for part in pattern.parts}
    if "threat" in list_kinds:
        return icons.get_symbol_icon("high")
    if pattern.answer and pattern.info.purpose:
        return icons.get_symbol_icon(pattern.answer)
    return icons.get_symbol_icon("tracker") if "tracker" in list_kinds else None
