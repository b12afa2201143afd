"""The switches, the undo stack and the Rules page, on a database that no monitor writes."""

import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication, QLabel

from capture.process import Process
from netappmine.model.rules import Rule
from sample_pcaps.synthesis import PlannedConnection
from tests.support.captures import MAILER, START_SECONDS, store_planned_connections
from tests.support.commands import run_netappmine
from tests.support.paths import SAMPLES_DIRECTORY
from tests.support.user_catalog import write_user_purposes
from tests.ui.helpers import (
    WEEK_SAMPLE,
    click_and_wait,
    click_switch,
    find_menu_action,
    read_block_state,
    show_page,
    trigger_row_action,
    wait_until_idle,
)

pytestmark = pytest.mark.linux

CONNECTIONS = [
    PlannedConnection(process, START_SECONDS + 60 * index, f"45.9.1.{index}", host)
    for index, (process, host) in enumerate(
        [
            (MAILER, "post.example"),
            (MAILER, "stats.post.example"),
            (Process(8, "/usr/bin/reader"), "stats.post.example"),
        ]
    )
]
READER_ROW, STATS_ROW, APEX_ROW = range(3)


@pytest.fixture
def open_connections(open_window, tmp_path):
    def open_connections(*rules):
        write_user_purposes({"stats.post.example": "telemetry"})
        with store_planned_connections(CONNECTIONS, tmp_path / "history.db") as api:
            api.firewall.add_rules(list(rules))
        window = open_window(tmp_path / "history.db")
        return window, show_page(window, "Connections").table

    return open_connections


def read_states(window, table):
    return [read_block_state(window, table, index) for index in range(len(table.rows))]


def trigger_menu_action(window, text):
    find_menu_action(window, text).trigger()
    wait_until_idle(window)


def test_switch_blocks_only_its_row_and_undo_outlasts_the_result_bar(open_connections):
    window, table = open_connections()
    undo_action = find_menu_action(window, "Undo")
    assert not undo_action.isEnabled()
    click_switch(window, table, STATS_ROW)
    assert read_states(window, table) == ["Allowed", "Blocked", "Allowed"]
    assert "only while a monitor runs" in window.result_bar.text_label.text()
    assert not window.page.inspector.isVisible()

    table.selectRow(READER_ROW)
    trigger_menu_action(window, "Block or unblock")
    show_page(window, "Rules")
    for app in ("reader", "mailer"):
        assert undo_action.text() == f"&Undo “Blocked stats.post.example for {app}”"
        trigger_menu_action(window, "Undo")
    assert window.result_bar.text_label.text() == "Undone: Blocked stats.post.example for mailer."
    assert (window.source.rules, undo_action.isEnabled()) == ([], False)


def test_switch_makes_an_exception_that_the_inspector_explains(open_connections):
    window, table = open_connections(Rule(purpose="telemetry"))
    click_switch(window, table, STATS_ROW)
    assert read_states(window, table) == ["Blocked", "Allowed", "Allowed"]
    table.selectRow(STATS_ROW)
    table.row_activated.emit()
    wait_until_idle(window)
    expected = "Rule 2: Always allow traffic of mailer with stats.post.example"
    assert window.page.facts.values["Now allowed by"] == expected
    click_and_wait(window, window.page.rule_button)
    assert window.page.rule_table.get_current_row().is_exception


def test_switch_asks_before_blocking_a_subdomain(open_connections):
    window, table = open_connections()
    click_switch(window, table, APEX_ROW)
    dialog = QApplication.activeModalWidget()
    assert any("also blocks stats.post.example" in label.text() for label in dialog.findChildren(QLabel))
    assert not window.source.rules
    click_and_wait(window, dialog.ok_button)
    assert read_states(window, table) == ["Allowed", "Blocked", "Blocked"]


def test_row_menu_blocks_and_unblocks_the_telemetry_of_one_application(open_connections):
    window, table = open_connections()
    trigger_row_action(table, APEX_ROW, "Block telemetry of mailer")
    assert read_states(window, table) == ["Allowed", "Blocked", "Allowed"]
    trigger_row_action(table, APEX_ROW, "Unblock telemetry of mailer")
    wait_until_idle(window)
    assert not window.source.rules


def test_capture_has_no_switch(open_window):
    table = show_page(open_window(CONNECTIONS), "Connections").table
    assert "Block" not in [column.title for column in table.columns]


def test_rules_page_adds_an_exception_and_edits_a_lock(open_connections):
    window, _ = open_connections(Rule("mailer", allowed=("post.example", "news.example")))
    page = show_page(window, "Rules")
    old_rules = window.source.rules
    page.edit_button.click()
    dialog = QApplication.activeModalWidget()
    dialog.entry_list.item(1).setCheckState(Qt.CheckState.Unchecked)
    click_and_wait(window, dialog.ok_button)
    page.exception_button.click()
    dialog = QApplication.activeModalWidget()
    dialog.country_edit.setText("de")
    wait_until_idle(window)
    click_and_wait(window, dialog.ok_button)
    lock, exception = window.source.rules
    assert (lock.allowed, exception.is_exception, exception.country) == (("post.example",), True, "DE")
    for _ in range(2):
        trigger_menu_action(window, "Undo")
    assert window.source.rules == old_rules


def test_switch_of_a_routine_blocks_no_other_routine(open_window, tmp_path):
    run_netappmine("replay", SAMPLES_DIRECTORY / WEEK_SAMPLE, "--db", tmp_path / "week.db", check=True)
    window = open_window(tmp_path / "week.db")
    table = show_page(window, "Patterns", "firefox").routine_table
    click_switch(window, table, 0)
    first_state, *other_states = read_states(window, table)
    assert (first_state, set(other_states)) == ("Blocked", {"Allowed"})
    click_switch(window, table, 0)
    assert not window.source.rules
