"""The top of the Overview: what most needs the user's attention, and the state of the monitor or the source."""

from typing import NamedTuple

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QProgressBar

from netappmine.daemon.ipc.monitor_protocol import MonitorStatus
from netappmine.model.findings import MEDIUM
from netappmine.model.traffic import QueryScope
from netappmine.model.verdicts import FLAGGED, FindingReview
from netappmine.presentation.breakdown import format_one_way_warning
from netappmine.presentation.findings import format_learning_progress
from netappmine.presentation.formatting import format_count, format_list, format_losses, format_sentence
from ui.data_source import DataSource
from ui.monitor_controller import PASSWORD_HINT, STATE_TITLES
from ui.pages.page import format_app_name
from ui.widgets import icons
from ui.widgets.colors import ColorRole
from ui.widgets.controls import IconView, create_button
from ui.widgets.labels import ElidedLabel, WrappingLabel
from ui.widgets.layout import Card, create_column, create_row, wrap_layout

STATE_HINTS = {
    "off": "New connections are not being recorded. Start monitoring to keep the patterns current.",
    "starting": PASSWORD_HINT,
    "paused": "New connections are not being recorded until you resume.",
}
ICON_SIZE = 40


class Headline(NamedTuple):
    symbol: str
    title: str
    role: ColorRole | None = None
    """The tint of the banner."""
    subtitle: str = ""


def choose_headline(status: MonitorStatus | None, review: FindingReview | None, is_whole_history: bool) -> Headline:
    """An alarm precedes a monitor that is not watching. Only the absence of both gets a check mark.

    `status` is None for a file. `review` covers the selected period, and is None until it has been computed.
    """
    pending_findings = review.pending_findings if review else []
    alarms = [
        reviewed.finding for reviewed in pending_findings if reviewed.finding.is_alarm or reviewed.status == FLAGGED
    ]
    if alarms:
        alarms.sort(key=lambda alarm: (-alarm.severity, -alarm.time))
        apps = dict.fromkeys(format_app_name(alarm.on_behalf_of or alarm.app) for alarm in alarms)
        symbol = icons.SEVERITY_SYMBOLS[max(MEDIUM, alarms[0].severity)]
        title = format_count(len(alarms), "open alarm")
        return Headline(symbol, title, ColorRole.ALARM, f"From {format_list(list(apps))}.")
    if status and status.alarms and not (review and is_whole_history):
        title = format_count(len(status.alarms), "open alarm")
        return Headline("medium", title, ColorRole.ALARM, "Outside the selected period." if review else "")
    if status and status.state != "watching":
        role = ColorRole.WARNING if status.state == "trouble" else None
        return Headline(status.state, STATE_TITLES[status.state], role)
    if review is None:
        return Headline("starting", "Looking for alarms…")
    title = "No open alarms" if is_whole_history else "No open alarms in this period"
    subtitle = format_learning_progress(review.learning) if review.learning.completed_share >= 1 else ""
    return Headline("watching", title, ColorRole.OK, subtitle)


def _format_monitor_status(status: MonitorStatus) -> str:
    losses = [format_sentence(loss) for loss in format_losses(status.losses)] or ["Nothing has been dropped."]
    hint = STATE_HINTS.get(status.state) if status.migration_percent is None else status.headline
    return hint or format_sentence(status.problem) or " ".join([status.headline, *losses])


class StatusBanner(Card):
    findings_requested = Signal()

    def __init__(self, source: DataSource) -> None:
        layout = create_row(gap=12)
        super().__init__(layout, margin=14)
        self._source = source
        self.icon_view = IconView(ICON_SIZE)
        self.heading_label = ElidedLabel(scale=1.45, bold=True)
        self.subtitle_label = ElidedLabel()
        self.detail_label = WrappingLabel(muted=True)
        self.warning_label = WrappingLabel()
        self.learning_label = WrappingLabel(muted=True)
        self.findings_button = create_button("", self.findings_requested.emit)
        self.toggle_button = create_button("", source.monitor.toggle_monitoring if source.monitor else lambda: None)
        self._learning_bar = QProgressBar(textVisible=False)
        self._learning_bar.setFixedSize(120, 6)
        self._learning_bar.setAccessibleName("Learning")
        self._learning_row = wrap_layout(create_row((self.learning_label, 1), self._learning_bar))
        warning_icon = IconView(16)
        warning_icon.show_symbol("trouble")
        self._warning_row = wrap_layout(create_row(warning_icon, (self.warning_label, 1), gap=6))
        buttons = create_row(self.findings_button, self.toggle_button, gap=6)
        lines = create_column(
            create_row((self.heading_label, 1), buttons),
            self.subtitle_label,
            self._warning_row,
            self.detail_label,
            self._learning_row,
            gap=2,
        )
        layout.addWidget(self.icon_view, alignment=Qt.AlignmentFlag.AlignTop)
        layout.addLayout(lines, stretch=1)
        self.toggle_button.setVisible(bool(source.monitor))

    def refresh_status(self) -> None:
        source = self._source
        review = source.review
        status = source.monitor.status if source.monitor else None
        whole_history = QueryScope(support=source.scope.support, classic=source.scope.classic)
        self._show_headline(choose_headline(status, review, source.scope == whole_history))
        self._show_source(status)
        finding_count = len(review.pending_findings) if review else 0
        self.findings_button.setVisible(finding_count > 0)
        self.findings_button.setText(f"Review {format_count(finding_count, 'finding')}")
        self._learning_row.setVisible(bool(review and review.learning.completed_share < 1))
        if review:
            self.learning_label.setText(format_learning_progress(review.learning))
            self._learning_bar.setValue(int(100 * review.learning.completed_share))

    def _show_headline(self, headline: Headline) -> None:
        self.headline = headline
        self.icon_view.show_symbol(headline.symbol)
        self.heading_label.setText(headline.title)
        self.subtitle_label.setText(headline.subtitle)
        self.subtitle_label.setVisible(bool(headline.subtitle))
        self.set_role(headline.role)

    def _show_source(self, status: MonitorStatus | None) -> None:
        """Show the monitor's status or the file's notes. A problem gets a warning sign, also below an alarm."""
        source = self._source
        warnings = []
        if status is None:
            notes = [f"This file, {source.name}, is kept apart from your own history", *source.notes]
            detail = " ".join(map(format_sentence, notes))
        else:
            detail = _format_monitor_status(status)
            if status.state != "watching" and self.headline.role is ColorRole.ALARM:
                warnings.append(f"{STATE_TITLES[status.state].rstrip('…')}: {detail}")
                detail = ""
        if source.monitor:
            self.toggle_button.setText(source.monitor.toggle_label)
        if source.summary and source.summary.missing_direction:
            warnings.append(format_sentence(format_one_way_warning(source.summary.missing_direction)))
        self.detail_label.setText(detail)
        self.detail_label.setVisible(bool(detail))
        self.warning_label.setText(" ".join(warnings))
        self._warning_row.setVisible(bool(warnings))
