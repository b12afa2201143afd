"""The check box on an application's page that blocks its telemetry."""

from collections.abc import Iterable

from PySide6.QtWidgets import QCheckBox

from netappmine.model.block_states import TrafficSelection
from netappmine.presentation.block_states import format_status_lines
from ui.blocking.selections import select_purposes
from ui.data_source import DataSource
from ui.dialogs.rule_editor import RuleEditor
from ui.widgets.labels import format_tooltip

HELP_TEXT = "Block every analytics and crash report host that the catalog knows, for this application only."


class TelemetryBox(QCheckBox):
    def __init__(self, source: DataSource, rule_editor: RuleEditor) -> None:
        super().__init__("Block telemetry")
        self._source = source
        self._rule_editor = rule_editor
        self._selection: TrafficSelection = ()
        self.hide()
        source.block_statuses.changed.connect(self._show_status)

    def show_apps(self, apps: Iterable[str]) -> None:
        """The box is hidden unless a rule can name each of `apps`."""
        self._selection = tuple(selector for app in apps for selector in select_purposes(app, ["telemetry"]))
        self._show_status()

    def nextCheckState(self) -> None:
        """The box changes only once the rules have, since the change can fail or be canceled."""
        if status := self._source.get_block_status(self._selection):
            self._rule_editor.set_blocked(self._selection, not status.is_switched_on)

    def _show_status(self) -> None:
        status = self._source.get_block_status(self._selection)
        if status or not (self._selection and self._source.can_block):  # keep the layout while a status is loading
            self.setVisible(bool(status and status.can_toggle))
        self.setChecked(bool(status and status.is_switched_on))
        self.setToolTip(format_tooltip(HELP_TEXT, *(format_status_lines(status, self._source.rules) if status else ())))
