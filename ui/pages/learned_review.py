"""The panel that lists the most unusual routines of the learning period, so that the user can flag them."""

from PySide6.QtWidgets import QWidget

from netappmine.detection.routine_review import find_routine_verdict
from netappmine.detection.verdict_matching import build_routine_subject
from netappmine.engine.interface import FindingInterface
from netappmine.model.applications import ALL_APPS
from netappmine.model.learning import LearnedRoutine, RoutineTrait
from netappmine.model.patterns import DatasetPatterns, Pattern
from netappmine.model.verdicts import Verdict
from netappmine.presentation.routines import format_routine, format_routine_details, format_routine_traits
from ui.pages.page import Page
from ui.pages.routine_table import RoutineTable
from ui.widgets.cell_painting import RowStyle
from ui.widgets.controls import create_button
from ui.widgets.labels import WrappingLabel
from ui.widgets.layout import Card, create_column, create_row

HELP_TEXT = "What was going on during learning raises no alarm later. Flag any of these that you do not know."


class LearnedReview(QWidget):
    def __init__(self, page: Page) -> None:
        super().__init__()
        self._source = page.source
        self._traits_by_key: dict[str, tuple[RoutineTrait, ...]] = {}
        self._queried_progress: tuple[int, float] | None = None
        """The duration and the completed fraction of the learning period at the last query."""
        self.routine_table = RoutineTable(with_app_column=True)
        self.routine_table.dataset = ALL_APPS
        self.routine_table.get_row_style = lambda routine: RowStyle(muted=bool(routine.answer))
        self.verdict_bar = page.create_verdict_bar()
        self.summary_label = WrappingLabel(scale=1.15, bold=True)
        self.reason_label = WrappingLabel()
        self._block_button = create_button("Block…", page.block_current_row)
        connections_button = create_button(
            "Connections", lambda: page.show_connections(self.routine_table.get_connection_filter())
        )
        buttons = create_row(self._block_button, None, connections_button)
        self._detail_card = Card(create_column(self.summary_label, self.reason_label, buttons, self.verdict_bar, gap=6))
        table_card = Card(create_column(WrappingLabel(HELP_TEXT), self.routine_table), margin=8)
        self.setLayout(create_column((table_card, 1), self._detail_card))
        self.routine_table.current_row_changed.connect(self._show_current_routine)
        self.verdict_bar.verdict_given.connect(self._select_next_routine)
        self.routine_table.row_activated.connect(connections_button.click)
        page.add_row_menu(self.routine_table, self.routine_table.get_rule_target)

    def refresh_routines(self) -> None:
        """Update the panel. The routines are mined again only if learning has advanced by a percentage point."""
        if (review := self._source.review) is None:
            return
        progress = (review.learning.duration, round(review.learning.completed_share, 2))
        if progress != self._queried_progress:
            self._queried_progress = progress
            self.routine_table.placeholder = ""
            self._source.client.send_query(self._show_routines, FindingInterface.find_learned_routines)
        self._update_rows(tuple(self.routine_table.rows))

    def _show_routines(self, learned_routines: list[LearnedRoutine]) -> None:
        self._traits_by_key = {learned.routine.key: learned.traits for learned in learned_routines}
        self.routine_table.placeholder = "Nothing stands out."
        self._update_rows(tuple(learned.routine for learned in learned_routines))

    def _update_rows(self, routines: tuple[Pattern, ...]) -> None:
        dataset = self._source.apply_verdicts(DatasetPatterns(ALL_APPS, patterns=routines))
        self.routine_table.show_rows(dataset.patterns)
        self.routine_table.ensure_selection()
        self._show_current_routine()

    def _select_next_routine(self, verdict: Verdict) -> None:
        """Select the next routine that neither `verdict` nor an earlier one covers."""
        index = self.routine_table.find_next_index(
            lambda routine: not (routine.answer or find_routine_verdict(routine, [verdict])), wrap=True
        )
        if index is not None:
            self.routine_table.selectRow(index)

    def _show_current_routine(self) -> None:
        routine = self.routine_table.get_current_row()
        review = self._source.review
        self._detail_card.setVisible(bool(routine))
        if routine and routine.timing and review:
            self.summary_label.setText(f"{format_routine(routine, routine.timing)}.")
            reasons = format_routine_traits(self._traits_by_key[routine.key])
            self.reason_label.setText(f"{reasons} {format_routine_details(routine, routine.timing)}.")
            self._block_button.setVisible(self._source.can_block)
            verdict = find_routine_verdict(routine, review.verdicts)
            self.verdict_bar.show_subject(build_routine_subject(routine), verdict)
