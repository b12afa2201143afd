"""The daily digest: the notes and the changes that the user has not seen."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject

from netappmine.daemon.ipc.monitor_protocol import ActiveFinding
from netappmine.model.time_periods import Period
from netappmine.presentation.formatting import format_count, format_list
from netappmine.store.paths import get_history_path
from ui.tray.notifications import Notification

if TYPE_CHECKING:
    from netappmine.model.changes import Change, ChangeReport

DIGEST_PAGE = "Changes"
MAX_DESCRIBED_CHANGES = 2


def request_unseen_changes(since: int, on_result: Callable[[list[Change]], object], parent: QObject) -> None:
    """Pass the unseen changes from `since` on to `on_result`, or none if the history is too short or unreadable.

    A query worker compares the period and then exits, so neither the tray nor the monitor keeps that memory.
    """
    # Imported here, because they add 1 MB to the tray process.
    from netappmine.engine.interface import ChangeInterface
    from netappmine.model.traffic import QueryScope
    from ui.query_client import QueryClient

    if not get_history_path().exists():
        on_result([])
        return
    client = QueryClient((), parent)

    def deliver_changes(changes: list[Change]) -> None:
        client.abort()
        client.deleteLater()
        on_result(changes)

    def handle_report(report: ChangeReport) -> None:
        changes = report.changes if report.has_reliable_history else []
        deliver_changes([change for change in changes if change.is_unseen(max(since, report.viewed_until))])

    client.failed.connect(lambda _: deliver_changes([]))
    client.send_query(handle_report, ChangeInterface.read_changes, QueryScope(Period(since)), None, ())


def build_digest(notes: Sequence[ActiveFinding], changes: Sequence[Change]) -> Notification:
    """`changes` are ordered by notability. At least one of the two sequences is not empty."""
    from netappmine.presentation.changes import format_change  # loads the table of owners

    counts = [format_count(len(items), noun) for items, noun in ((changes, "change"), (notes, "note")) if items]
    sentences = [format_change(change, max_destinations=1) for change in changes[:MAX_DESCRIBED_CHANGES]]
    if notes:
        sentences.append(f"{format_list([note.title for note in notes])}.")
    return Notification(f"{' and '.join(counts)} to read", " ".join(sentences), page=DIGEST_PAGE)
