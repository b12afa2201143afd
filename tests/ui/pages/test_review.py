"""The review of routines on the Patterns page."""

import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest

from capture.process import Process
from sample_pcaps.synthesis import PlannedConnection
from tests.support.captures import MAILER, START_SECONDS
from tests.ui.helpers import WEEK_SAMPLE, find_menu_action, show_page, wait_until_idle

UPDATER = Process(8, "/usr/bin/updater")


def plan_routines(process, hosts, offset_seconds=0):
    return [
        PlannedConnection(
            process, START_SECONDS + offset_seconds + 100 * index + 3600 * hour, f"198.51.100.{index}", host
        )
        for index, host in enumerate(hosts, 1)
        for hour in range(12)
    ]


@pytest.fixture
def page(open_window):
    """The routines of mailer: three that are unexplained, and one with a purpose. updater has one more."""
    connections = plan_routines(MAILER, ["a.example", "b.example", "c.example", "deb.debian.org"])
    window = open_window([*connections, *plan_routines(UPDATER, ["d.example"], offset_seconds=1800)])
    return show_page(window, "Patterns", "mailer")


def trigger_and_wait(page, *actions):
    for action in actions:
        action.trigger()
    wait_until_idle(page.window())
    return page.review_bar.progress_label.text()


def test_verdict_bar_does_not_move_when_the_result_bar_appears(page):
    window = page.window()
    window.resize(window.minimumSize())
    trigger_and_wait(page)
    position = page.verdict_bar.mapTo(window, QPoint())
    trigger_and_wait(page, page.verdict_bar.accept_action)
    assert window.result_bar.isVisible()
    assert page.verdict_bar.mapTo(window, QPoint()) == position


def test_each_verdict_selects_the_next_routine_until_the_review_is_complete(page):
    accept = page.verdict_bar.accept_action
    assert trigger_and_wait(page) == "3 routines to review here, 4 in all."
    assert [row.value.unreviewed_count for row in page.roster_table.rows] == [4, 3, 1]
    assert trigger_and_wait(page, accept, page.verdict_bar.flag_action).startswith("1 routine to review here, 2 in all")
    assert trigger_and_wait(page, accept) == "Nothing to review here; 1 elsewhere. 1 flagged here."
    assert [routine.answer for routine in page.routine_table.rows] == ["accepted", "flagged", "accepted", None]
    assert trigger_and_wait(page, page.next_action) == "1 routine to review."
    assert page.app == "updater"
    assert trigger_and_wait(page, accept).startswith("Review complete")
    assert not page.review_bar.next_button.isVisible()
    trigger_and_wait(page, accept)
    assert len(page.source.review.verdicts) == 4


def test_next_skips_routines_and_then_moves_to_the_next_application(page):
    positions = []
    for _ in range(4):
        trigger_and_wait(page, page.next_action)
        positions.append((page.app, page.routine_table.currentIndex().row()))
    assert positions == [("mailer", 1), ("mailer", 2), ("updater", 0), ("mailer", 0)]


def test_undo_returns_to_the_routine(page):
    trigger_and_wait(page, page.verdict_bar.accept_action)
    assert trigger_and_wait(page, find_menu_action(page.window(), "Undo")).startswith("3 routines")
    assert page.routine_table.currentIndex().row() == 0


def test_verdict_on_all_routines_completes_the_application(page):
    page.verdict_bar.scope_box.setCurrentText("for all its routines")
    assert trigger_and_wait(page, page.verdict_bar.accept_action) == "Nothing to review here; 1 elsewhere."


def test_routine_list_uses_the_height_of_the_page(open_window):
    window = open_window(plan_routines(MAILER, [f"{letter}.example" for letter in "abcdefghijklmnopq"]))
    window.resize(1140, 760)
    table = show_page(window, "Patterns", "mailer").routine_table
    QTest.qWait(50)
    assert (len(table.rows), table.verticalScrollBar().maximum()) == (17, 0)


def test_heatmap_is_as_tall_as_its_days_and_is_never_clipped(open_window, page):
    week_page = show_page(open_window(WEEK_SAMPLE), "Patterns", "chronyd")
    for size in ((1140, 760), (800, 560), (1000, 640)):
        week_page.window().resize(*size)
        QTest.qWait(50)
        heatmap = week_page.heatmap
        assert not heatmap.isVisible() or heatmap.visibleRegion().boundingRect() == heatmap.rect()
    assert heatmap.isVisible()
    assert 2 * page.heatmap.sizeHint().height() < heatmap.height()


def test_time_of_day_charts_have_text_for_screen_readers(open_window, monkeypatch):
    monkeypatch.setenv("TZ", "UTC")
    page = show_page(open_window(plan_routines(MAILER, ["a.example"])), "Patterns", "mailer")
    time_of_day_cell = page.routine_table.row_model.index(0, 3)
    assert time_of_day_cell.data(Qt.ItemDataRole.AccessibleTextRole) == "00:00 to 12:00"
    assert page.heatmap.accessibleDescription() == "When it occurs. On 1 of 1 day, last on Mon 5 Jan. 00:00 to 12:00."
