"""The Patterns page: the routines of one application, with the current routine's items connected to the roster."""

from PySide6.QtCore import QEvent, QObject, QSize, Qt
from PySide6.QtGui import QActionGroup, QGuiApplication, QKeyEvent, QResizeEvent
from PySide6.QtWidgets import QLayout, QMenu

from netappmine.detection.routine_review import find_routine_verdict
from netappmine.detection.verdict_matching import build_routine_subject
from netappmine.engine.interface import ApplicationInterface, PatternInterface
from netappmine.model.applications import ALL_APPS
from netappmine.model.items import Item
from netappmine.model.patterns import DatasetPatterns, HourlyOccurrences, Pattern, PatternPart
from netappmine.model.roster import RosterNode
from netappmine.model.verdicts import ACCEPTED, FLAGGED, Verdict
from netappmine.presentation.formatting import format_sentence
from netappmine.presentation.patterns import (
    format_pattern,
    format_pattern_details,
    format_pattern_part,
    format_patterns_heading,
)
from netappmine.presentation.routines import format_unexplained_traffic
from ui.blocking.selections import select_routine
from ui.data_source import DataSource
from ui.dialogs.rule_editor import RuleEditor
from ui.pages.page import ConnectionFilter, format_app_name
from ui.pages.roster_page import RosterPage
from ui.pages.roster_table import REVIEW_COLUMN, ROUTINE_COUNT_COLUMN, RosterRow
from ui.pages.routine_table import RoutineTable
from ui.rule_targets import RuleTarget, get_part_target, parse_destinations
from ui.widgets.cell_painting import RowStyle
from ui.widgets.connector_lines import ConnectorLines
from ui.widgets.controls import IconView, create_action, create_separator
from ui.widgets.hour_heatmap import HourHeatmap
from ui.widgets.labels import ElidedLabel, WrappingLabel
from ui.widgets.layout import Card, Divider, create_column, create_row, wrap_layout
from ui.widgets.review_bar import ReviewBar
from ui.widgets.table_model import Column
from ui.widgets.tree_table import TreeNode, TreeTable

SUPPORT_PERCENTAGES = (50, 20, 10, 5, 2, 1)
MIN_SIZE_WITH_HEATMAP = QSize(760, 560)
MIN_ROSTER_WIDTH = 185
DETAIL_PANEL_HEIGHT = 180
"""The details are padded to this height if there is room, so that Accept stays in position between routines."""
TEXT_AND_BARS_HEIGHT = 210
"""The typical height of everything in the routine column except its two tables."""
PLACEHOLDER_ROW_COUNT = 3
MIN_ITEM_ROW_COUNT = 3
"""The item table is given up to this many rows, even if the routine table then has to scroll."""
ARROW_KEY_OFFSETS: dict[int, int] = {Qt.Key.Key_Left: -1, Qt.Key.Key_Right: 1}

type ItemNode = TreeNode[PatternPart | Item]
"""A part of the pattern at depth 0, and one of its items at depth 1."""


class PatternsPage(RosterPage):
    name = "Patterns"
    has_verdict_bar = True

    def __init__(self, source: DataSource, rule_editor: RuleEditor) -> None:
        super().__init__(source, rule_editor, (REVIEW_COLUMN, ROUTINE_COUNT_COLUMN))
        self.dataset_patterns = DatasetPatterns("")
        self._participating_apps: set[str] = set()
        self._requested_pattern_id = ""
        """The pattern to select when the next result arrives."""
        self._displayed_pattern_id = ""
        self._icon_view = IconView(36)
        self.title_label = ElidedLabel(scale=1.3, bold=True)
        self.description_label = ElidedLabel(muted=True)
        self.coverage_label = ElidedLabel(muted=True)
        self.next_action = create_action(self, "&Next routine to review", self._select_next_to_review, "Ctrl+N")
        self.review_bar = ReviewBar(self.next_action)
        self.routine_table = RoutineTable()
        self.item_table = TreeTable[PatternPart | Item]("Who takes part", [Column("Who takes part", _format_item)])
        self.summary_label = WrappingLabel(scale=1.1)
        self.details_label = ElidedLabel(muted=True)
        self.verdict_bar = self.create_verdict_bar()
        self.verdict_bar.verdict_given.connect(self._select_next_after_verdict)
        texts = create_column(self.summary_label, self.details_label, gap=2)
        self._detail_panel = wrap_layout(
            create_column(Divider(), texts, self.item_table, None, self.verdict_bar, gap=5)
        )
        self.connector_lines = ConnectorLines(self.item_table, self.roster_table, self._get_roster_indexes)
        self.heatmap = HourHeatmap()
        self._heatmap_label = WrappingLabel()
        self._heatmap_panel = wrap_layout(create_column(Divider(), self._heatmap_label, self.heatmap, gap=6))
        self._add_actions()
        self._configure_tables()
        self.setLayout(self._create_layout())
        self.setFocusProxy(self.routine_table)

    @property
    def pattern(self) -> Pattern | None:
        return self.routine_table.get_current_row()

    def set_subject(self, subject: object) -> None:
        """`subject` is an application name, or a tuple of an application name and a pattern id."""
        self.app, self._requested_pattern_id = subject if isinstance(subject, tuple) else (str(subject), "")

    def request_details(self, node: RosterNode) -> None:
        self.client.send_query(
            self._show_patterns, ApplicationInterface.mine_combined_patterns, self.scope, node.app, node.apps
        )

    def refresh_review(self) -> None:
        super().refresh_review()
        if self.dataset_patterns.dataset == self.app:
            self._show_patterns(self.dataset_patterns)

    def select_node(self, node: RosterNode) -> None:
        super().select_node(node)
        self._update_review_bar()
        self.connector_lines.update()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """When the routine table is resized, as by longer details, keep its current row in view."""
        if event.type() == QEvent.Type.Resize:
            self._update_detail_layout()
            self.routine_table.scrollTo(self.routine_table.currentIndex())
            self.connector_lines.update()
        return False

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """The left and right arrow keys cycle through the routines, whichever table has the focus."""
        table = self.routine_table
        if event.key() in ARROW_KEY_OFFSETS and table.rows:
            table.selectRow((table.currentIndex().row() + ARROW_KEY_OFFSETS[event.key()]) % len(table.rows))
        else:
            super().keyPressEvent(event)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._update_detail_layout()

    def _create_layout(self) -> QLayout:
        """Height goes to the routine table until all rows fit, then to the details, and the rest stays empty."""
        titles = create_column(create_row(self.title_label, (self.description_label, 1)), self.coverage_label, gap=0)
        routine_column = create_column(
            create_row(self._icon_view, (titles, 1)),
            self.review_bar,
            (self.routine_table, 10_000),
            (self._detail_panel, 100),
            None,
            gap=5,
        )
        self.roster_table.setMinimumWidth(MIN_ROSTER_WIDTH)
        roster_column = create_column((self.roster_table, 1), self._heatmap_panel, gap=0)
        content = create_row((routine_column, 27), (self.connector_lines, 2), (roster_column, 10), gap=0)
        return create_column(Card(content, margin=10))

    def _add_actions(self) -> None:
        self.hide_accepted_action = create_action(self, "&Hide accepted routines", self.refresh_review)
        self.classic_action = create_action(
            self, "Classic mode: networks, by a fixed share", self._apply_mining_options
        )
        self.support_actions = QActionGroup(self)
        for percentage in (None, *SUPPORT_PERCENTAGES):
            text = f"In {percentage}% of the application's active time" if percentage else "Let NetAppMine decide"
            action = self.support_actions.addAction(create_action(self, text, self._apply_mining_options))
            action.setData(percentage)
        support_menu = QMenu("Only what is frequent", self)
        support_menu.addActions(self.support_actions.actions())
        for action in (self.hide_accepted_action, self.classic_action, *self.support_actions.actions()):
            action.setCheckable(True)
        self.support_actions.actions()[0].setChecked(True)
        self.addActions(
            [
                self.verdict_bar.accept_action,
                self.verdict_bar.flag_action,
                self.next_action,
                create_action(self, "&Copy the sentence", self._copy_summary, "Ctrl+Shift+C"),
                self.hide_accepted_action,
                create_separator(self),
                support_menu.menuAction(),
                self.classic_action,
                create_separator(self),
                *self.app_editor.edit_actions,
            ]
        )

    def _configure_tables(self) -> None:
        routine_action = create_action(
            self, "Show its connections", lambda: self.show_connections(self.routine_table.get_connection_filter())
        )
        self.routine_table.current_row_changed.connect(self._show_current_pattern)
        self.routine_table.row_activated.connect(routine_action.trigger)
        self.routine_table.viewport().installEventFilter(self)
        self.add_row_menu(self.routine_table, self.routine_table.get_rule_target, routine_action)
        self.add_block_column(self.routine_table, select_routine)

        item_action = create_action(self, "Show its connections", self._open_item_connections)
        self.item_table.get_row_style = lambda node: RowStyle(muted=bool(node.depth), depth=node.depth)
        self.item_table.row_model.get_tooltip_lines = lambda node: [format_app_name(node.value.app)]
        self.item_table.row_activated.connect(item_action.trigger)
        self.item_table.horizontalHeader().hide()
        self.item_table.row_model.rowsInserted.connect(self._update_detail_layout)
        self.item_table.row_model.rowsRemoved.connect(self._update_detail_layout)
        self.add_row_menu(self.item_table, _get_item_target, item_action)

        self.roster_table.get_row_style = self._get_roster_style
        self.roster_table.row_activated.connect(lambda: self.show_application(self.app))
        self.add_roster_menu()

    def _get_roster_style(self, row: RosterRow) -> RowStyle:
        is_current = row.key == self.app
        is_participating = not self._participating_apps.isdisjoint(row.value.apps)
        return RowStyle(
            bold=is_current, muted=not (is_current or is_participating), highlighted=is_participating, depth=row.depth
        )

    def _get_roster_indexes(self, node: ItemNode) -> set[int]:
        """A tool's part is connected to the tool, and to the application that it acts for."""
        behalf = node.value.on_behalf_of if isinstance(node.value, PatternPart) else None
        indexes = (self.roster_table.find_row_index(app) for app in (node.value.app, behalf) if app)
        return {index for index in indexes if index is not None}

    def _update_detail_layout(self) -> None:
        """Size the tables by their rows. The item table scrolls first if the page is too short for both."""
        row_height = self.item_table.verticalHeader().defaultSectionSize()
        routine_row_count = 1 + (len(self.routine_table.rows) or PLACEHOLDER_ROW_COUNT)  # with the header
        spare_row_count = (self.height() - TEXT_AND_BARS_HEIGHT) // row_height - routine_row_count
        item_row_count = min(len(self.item_table.rows), max(MIN_ITEM_ROW_COUNT, spare_row_count))
        self.routine_table.setMaximumHeight(row_height * routine_row_count)
        self.item_table.setFixedHeight(row_height * item_row_count)
        self.item_table.setVisible(bool(self.pattern))
        content_height = self._detail_panel.heightForWidth(self._detail_panel.width())
        self._detail_panel.setMaximumHeight(max(DETAIL_PANEL_HEIGHT, content_height))
        has_room = self.size().expandedTo(MIN_SIZE_WITH_HEATMAP) == self.size()
        self._heatmap_panel.setVisible(bool(self.pattern) and has_room)

    def _update_review_bar(self) -> None:
        all_apps_node = self.find_node(ALL_APPS)
        has_routines = bool(all_apps_node and all_apps_node.entry.patterns and not self.scope.classic)
        self.review_bar.setVisible(has_routines)
        self.next_action.setEnabled(bool(all_apps_node and all_apps_node.unreviewed_count))
        if self.node and all_apps_node and self.node.app == self.dataset_patterns.dataset:
            flagged_count = sum(pattern.answer == FLAGGED for pattern in self.dataset_patterns.patterns)
            self.review_bar.show_progress(self.node.unreviewed_count, all_apps_node.unreviewed_count, flagged_count)

    def _select_next_after_verdict(self, verdict: Verdict) -> None:
        """Move on before `verdict` is stored, so that a quick second key press applies to the next routine."""
        index = self.routine_table.find_next_index(
            lambda routine: routine.needs_review and not find_routine_verdict(routine, [verdict]), wrap=True
        )
        if index is not None:
            self.routine_table.selectRow(index)

    def _select_next_to_review(self) -> None:
        """Go to the next routine that needs review, or after the last one to the next application that has any."""
        next_node = self._find_next_node()
        can_leave_app = bool(self.pattern and self.pattern.needs_review and next_node)
        index = self.routine_table.find_next_index(lambda routine: routine.needs_review, wrap=not can_leave_app)
        if index is not None:
            self.routine_table.selectRow(index)
        elif next_node:
            self.select_node(next_node)
        self.routine_table.setFocus()

    def _find_next_node(self) -> RosterNode | None:
        """Return the roster's next top-level node that has routines to review, wrapping around."""
        if self.app == ALL_APPS:
            return None
        rows = self.roster_table.rows
        current_index = self.roster_table.currentIndex().row()
        candidates = (row.value for row in (*rows[current_index + 1 :], *rows[:current_index]) if not row.depth)
        return next((node for node in candidates if node.unreviewed_count and node.app != ALL_APPS), None)

    def _apply_mining_options(self) -> None:
        percentage = self.support_actions.checkedAction().data()
        min_support = (percentage, 100) if percentage else None
        self.source.set_scope(self.scope._replace(support=min_support, classic=self.classic_action.isChecked()))

    def _show_patterns(self, dataset_patterns: DatasetPatterns) -> None:
        """Display `dataset_patterns`. The current pattern stays selected if its rank changes."""
        dataset_patterns = self.source.apply_verdicts(dataset_patterns)
        table = self.routine_table
        previous = self.dataset_patterns
        is_same_app = dataset_patterns.dataset == previous.dataset
        previous_index = table.currentIndex().row() if is_same_app else 0
        if not is_same_app:
            table.show_rows([])
        self.dataset_patterns = dataset_patterns
        self._show_heading()
        if dataset_patterns.patterns:
            table.placeholder = "You have accepted all of these."
        else:
            table.placeholder = "Nothing has repeated often enough to be a routine."
        visible_patterns = [pattern for pattern in dataset_patterns.patterns if not self._is_hidden(pattern)]
        table.show_routines(dataset_patterns.dataset, visible_patterns)
        # Start at the first routine to review, and return to one whose verdict was undone.
        answered_keys = {pattern.key for pattern in previous.patterns if pattern.answer}
        for pattern in table.rows:
            is_reopened = pattern.key in answered_keys and not pattern.answer
            if is_reopened or (pattern.needs_review and not is_same_app):
                table.select_key(pattern.compute_id(table.dataset))
                break
        table.select_key(self._requested_pattern_id)
        self._requested_pattern_id = ""
        table.ensure_selection(previous_index)
        self._show_current_pattern()

    def _show_heading(self) -> None:
        dataset = self.dataset_patterns.dataset
        node = self.find_node(dataset)
        self._icon_view.show_application(dataset)
        label = format_app_name(node.label if node else dataset)
        self.title_label.setText("All applications" if dataset == ALL_APPS else label)
        self.description_label.setText((node and node.entry.description) or "")
        coverage = format_sentence(format_patterns_heading(self.dataset_patterns, self.scope.classic))
        unexplained = self.dataset_patterns.unexplained
        if unexplained and self.dataset_patterns.patterns:  # without routines, the summary label has this text
            coverage += f" {format_unexplained_traffic(unexplained, is_all_traffic=False)}."
        self.coverage_label.setText(coverage)
        self._update_review_bar()

    def _show_current_pattern(self) -> None:
        pattern = self.pattern
        dataset_patterns = self.dataset_patterns
        if pattern:
            self.summary_label.setText(f"{format_pattern(pattern, dataset_patterns.dataset)}.")
        else:
            self.summary_label.setText(
                f"{format_unexplained_traffic(dataset_patterns.unexplained, not dataset_patterns.patterns)}."
                if dataset_patterns.unexplained
                else ""
            )
        self.details_label.setText(format_pattern_details(pattern, dataset_patterns) if pattern else "")
        self._show_items(pattern)
        self._update_detail_layout()
        self.client.send_query(
            self._show_occurrences,
            PatternInterface.count_occurrences,
            self.scope,
            dataset_patterns.dataset,
            pattern,
        )
        if pattern and pattern.timing:
            review = self.source.review
            verdict = find_routine_verdict(pattern, review.verdicts) if review else None
            self.verdict_bar.show_subject(build_routine_subject(pattern), verdict)
            self.verdict_bar.show()
        else:  # a pattern without timing is no routine, so it takes no verdict
            self.verdict_bar.show_subject(None, None)
            self.verdict_bar.hide()

    def _show_occurrences(self, occurrences: HourlyOccurrences) -> None:
        self.heatmap.show_occurrences(occurrences)
        self._heatmap_label.setText(self.heatmap.format_title())

    def _show_items(self, pattern: Pattern | None) -> None:
        """List the parts of `pattern` in the order of the roster, so that the connector lines do not cross."""
        parts = pattern.parts if pattern else ()
        self._participating_apps = {app for part in parts for app in (part.app, part.on_behalf_of) if app}
        self.roster_table.viewport().update()
        pattern_id = pattern.compute_id(self.dataset_patterns.dataset) if pattern else ""
        if pattern_id != self._displayed_pattern_id:
            self._displayed_pattern_id = pattern_id
            self.item_table.reset_expansion(expanded=self.scope.classic)
        sorted_parts = sorted(parts, key=lambda part: self.roster_table.find_row_index(part.app) or 0)
        self.item_table.show_nodes(map(_build_part_node, sorted_parts))
        self.connector_lines.update()

    def _is_hidden(self, pattern: Pattern) -> bool:
        return self.hide_accepted_action.isChecked() and pattern.answer == ACCEPTED

    def _copy_summary(self) -> None:
        QGuiApplication.clipboard().setText(self.summary_label.text())

    def _open_item_connections(self) -> None:
        if node := self.item_table.get_current_row():
            value = node.value
            if isinstance(value, Item):
                self.show_connections(ConnectionFilter(title=str(value), items=(value,)))
            else:
                self.show_connections(ConnectionFilter(title=value.destination, items=tuple(value.filter_items)))


def _build_part_node(part: PatternPart) -> ItemNode:
    children: list[ItemNode] = [TreeNode((item, 1), item, depth=1) for item in part.items]
    return TreeNode((part.items[0], part.destination, part.services, part.on_behalf_of), part, children)


def _format_item(node: ItemNode) -> str:
    value = node.value
    return f"{value.kind.capitalize()} {value}" if isinstance(value, Item) else format_pattern_part(value)


def _get_item_target(node: ItemNode) -> RuleTarget:
    value = node.value
    if isinstance(value, Item):
        return RuleTarget(value.app, destinations=parse_destinations([value.destination]))
    return get_part_target(value)
