"""The window's sidebar: the page list, the monitor's state and the period selector."""

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QComboBox, QProgressBar, QWidget

from netappmine.concepts.clock import get_current_timestamp
from netappmine.concepts.time_units import DAY, HOUR, MINUTE
from netappmine.model.time_periods import ALL_TIME, Period
from netappmine.presentation.formatting import format_timestamp
from ui.dialogs.prompts import prompt_for_period
from ui.monitor_controller import STATE_TITLES, MonitorController
from ui.widgets import icons
from ui.widgets.cell_painting import RowStyle
from ui.widgets.colors import ColorRole
from ui.widgets.controls import IconView, create_button
from ui.widgets.labels import ElidedLabel, format_tooltip
from ui.widgets.layout import create_column, create_row, wrap_layout
from ui.widgets.pills import Pill
from ui.widgets.table_model import Column
from ui.widgets.table_view import KeyedTableView

MAX_SHOWN_COUNT = 99
ALL_TIME_LABEL = "All time"
CUSTOM_PERIOD_LABEL = "From and to…"
PERIOD_DURATIONS = {
    ALL_TIME_LABEL: 0,
    "Last 5 minutes": 5 * MINUTE,
    "Last 15 minutes": 15 * MINUTE,
    "Last hour": HOUR,
    "Last 24 hours": DAY,
    "Last 7 days": 7 * DAY,
    "Last 30 days": 30 * DAY,
}


class Sidebar(QWidget):
    period_changed = Signal(object, object)
    """Carries a `Period` and a duration. A duration other than 0 selects the end of the history instead."""

    def __init__(self, page_names: list[str], monitor: MonitorController | None) -> None:
        super().__init__()
        self.history_span: Period | None = None
        """The initial value of the custom period dialog."""
        self._monitor = monitor
        self._period_stack: list[str | Period] = [ALL_TIME_LABEL]
        """The last entry is the current period. The Back button pops it."""
        self._pills_by_page: dict[str, Pill | None] = {}
        self.page_list = self._create_page_list(page_names)
        self.period_box = QComboBox()
        self.period_box.setAccessibleName("Period")
        self.period_box.addItems([*PERIOD_DURATIONS, CUSTOM_PERIOD_LABEL])
        self.period_box.textActivated.connect(self.select_period)
        self._bound_labels = [ElidedLabel(scale=0.85), ElidedLabel(scale=0.85)]
        self.back_button = create_button("Back", self.restore_previous_period)
        self._custom_period_panel = wrap_layout(
            create_column(create_column(*self._bound_labels, gap=0), self.back_button, gap=4)
        )
        self.progress_bar = QProgressBar(textVisible=False)
        self.progress_bar.setAccessibleName("Working")
        self.progress_bar.setFixedHeight(6)
        self.progress_bar.hide()
        self._state_icon = IconView(18)
        self._state_label = ElidedLabel()
        self._recording_label = ElidedLabel("Recording to a file", muted=True)
        state_row = create_row(self._state_icon, (self._state_label, 1), gap=6)
        state_panel = wrap_layout(create_column(state_row, self._recording_label, gap=2))
        self.setLayout(
            create_column(
                (self.page_list, 1), self.progress_bar, state_panel, self.period_box, self._custom_period_panel, gap=8
            )
        )
        self.setFixedWidth(self.fontMetrics().horizontalAdvance("Connections") + 76)
        state_panel.setVisible(bool(monitor))
        self._custom_period_panel.hide()
        if monitor:
            monitor.changed.connect(self._show_status)
            self._show_status()

    def show_count(self, page_name: str, count: int, role: ColorRole = ColorRole.NEUTRAL) -> None:
        """Display `count` in a pill after `page_name` in the page list, unless it is 0."""
        text = str(count) if count <= MAX_SHOWN_COUNT else f"{MAX_SHOWN_COUNT}+"
        self._pills_by_page[page_name] = Pill(text, role, filled=role is ColorRole.ALARM) if count else None
        self.page_list.viewport().update()

    def show_progress(self, fraction: float | None) -> None:
        """Set the progress bar. A `fraction` of 0 makes it indeterminate, and None hides it."""
        self.progress_bar.setVisible(fraction is not None)
        self.progress_bar.setMaximum(0 if fraction == 0 else 100)
        self.progress_bar.setValue(round(100 * (fraction or 0)))

    def select_period(self, period: str | Period) -> None:
        """Select a key of `PERIOD_DURATIONS` or explicit bounds. `CUSTOM_PERIOD_LABEL` prompts for the bounds."""
        current = self._period_stack[-1]
        if period == CUSTOM_PERIOD_LABEL:
            self._show_period()  # the combo box keeps the current period if the dialog is canceled
            initial = (
                current
                if isinstance(current, Period)
                else self.history_span or Period(get_current_timestamp() - DAY, get_current_timestamp())
            )
            prompt_for_period(self, initial, self.select_period)
        elif period != current:
            self._period_stack = [period] if isinstance(period, str) else [*self._period_stack, period]
            self._apply_period()

    def restore_previous_period(self) -> None:
        if len(self._period_stack) > 1:
            self._period_stack.pop()
            self._apply_period()

    def _create_page_list(self, page_names: list[str]) -> KeyedTableView[str]:
        column = Column[str](
            "",
            str,
            get_icon=lambda name: icons.get_symbol_icon(name.lower()),
            get_pills=lambda name: [self._pills_by_page.get(name)],
        )
        page_list = KeyedTableView("Pages", [column], str)
        page_list.horizontalHeader().hide()
        page_list.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 18)
        page_list.viewport().setAutoFillBackground(False)
        page_list.get_row_style = lambda name: RowStyle(bold=name == page_list.get_current_row())
        page_list.show_rows(page_names)
        return page_list

    def _apply_period(self) -> None:
        self._show_period()
        period = self._period_stack[-1]
        if isinstance(period, str):
            self.period_changed.emit(ALL_TIME, PERIOD_DURATIONS[period])
        else:
            self.period_changed.emit(period, 0)

    def _show_period(self) -> None:
        period = self._period_stack[-1]
        self.period_box.setCurrentText(period if isinstance(period, str) else CUSTOM_PERIOD_LABEL)
        self._custom_period_panel.setVisible(isinstance(period, Period))
        if isinstance(period, Period):
            has_seconds = any(timestamp % MINUTE for timestamp in period)
            for label, timestamp in zip(self._bound_labels, period, strict=True):
                label.setText(format_timestamp(timestamp, with_seconds=has_seconds))

    def _show_status(self) -> None:
        assert self._monitor
        status = self._monitor.status
        # No check mark here, since it would stay beside open alarms.
        self._state_icon.show_symbol("live" if status.state == "watching" else status.state)
        self._state_icon.setToolTip(format_tooltip(status.headline))
        self._state_label.setText(STATE_TITLES[status.state])
        self._recording_label.setVisible(bool(status.recording_path))
