"""Ask a database once, after the window has loaded it, whether it has changes that the user has not seen."""

from PySide6.QtCore import QObject, Signal

from netappmine.engine.interface import ChangeInterface
from netappmine.model.changes import ChangeReport
from netappmine.model.traffic import QueryScope
from ui.data_source import DataSource


class UnseenChangeCheck(QObject):
    found = Signal(object)
    """Carries the `ChangeReport` of the default scope."""

    def __init__(self, source: DataSource) -> None:
        super().__init__(source)
        self._source = source
        self._is_requested = False
        source.review_changed.connect(self._request_report)

    def _request_report(self) -> None:
        source = self._source
        if self._is_requested or not (source.review and source.summary and source.summary.is_database):
            return
        self._is_requested = True
        if source.scope == QueryScope():
            source.client.send_query(self._handle_report, ChangeInterface.read_changes, source.scope, None, ())

    def _handle_report(self, report: ChangeReport) -> None:
        """Within the first day nearly everything is new, so that is no reason to open the page."""
        if report.unseen_count and report.has_reliable_history and self._source.scope == QueryScope():
            self.found.emit(report)
