"""The roster's groups, and renaming and merging applications in the window."""

import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication, QLineEdit

from tests.support.developer_traffic import store_developer_history
from tests.ui.helpers import click_and_wait, find_menu_action, show_page, trigger_row_action, wait_until_idle
from ui.pages.roster_table import get_byte_count

BETA_CLIENT = "client (/opt/beta)"


@pytest.fixture
def window(open_window, tmp_path):
    store_developer_history(tmp_path / "history.db").database.close()
    return open_window(tmp_path / "history.db")


def open_row_dialog(page, action_text):
    return trigger_row_action(page.roster_table, page.roster_table.currentIndex().row(), action_text)


def undo_last_action(window):
    find_menu_action(window, "Undo").trigger()
    wait_until_idle(window)


def test_group_shows_the_traffic_of_its_children_and_expands(window, qtbot):
    page = show_page(window, "Applications", "git")
    table = page.roster_table
    assert table.row_model.keys == ["client", BETA_CLIENT, "curl", "git", "npm"]
    assert {row.key for row in page.destination_table.rows if not row.depth} == {"git.example", "ci.example"}
    assert len(page.routine_table.rows) == 2
    qtbot.keyClick(table, Qt.Key.Key_Space)
    table.horizontalHeader().setSortIndicator(0, Qt.SortOrder.DescendingOrder)
    assert table.row_model.keys[:5] == ["npm", "git", "pre-push", "git-remote-https", "curl"]
    qtbot.keyClick(table, Qt.Key.Key_Return)
    wait_until_idle(window)
    assert {connection.host for connection in window.page.table.rows} == {"git.example", "ci.example"}


def test_search_finds_a_script_by_its_package(window):
    page = show_page(window, "Applications")
    page.search_box.setText("bundler")
    assert [row.value.label for row in page.roster_table.rows] == ["npm", "install.js (bundler)"]


def test_lines_to_a_child_end_at_its_group_while_that_is_collapsed(window):
    page = show_page(window, "Patterns", "npm")
    table = page.roster_table
    assert table.rows[table.find_row_index("install.js")].key == "npm"
    show_page(window, "Patterns", "install.js")
    assert table.rows[table.find_row_index("install.js")].key == "install.js"


def test_rename_keeps_the_application_selected_and_can_be_undone(window):
    page = show_page(window, "Patterns", "client")
    dialog = open_row_dialog(page, "Rename")
    dialog.findChild(QLineEdit).setText("<b>Shop</b>")
    click_and_wait(window, dialog.ok_button)
    assert page.title_label.text() == page.roster_table.get_current_row().key == "<b>Shop</b>"
    assert "<b>Shop</b> contacts staging.example" in page.summary_label.text()
    undo_last_action(window)
    assert page.title_label.text() == "client"


def test_overview_lists_merged_applications_as_one(window):
    overview = window.page
    byte_counts = {row.key: get_byte_count(row) for row in overview.app_table.rows}
    app_count = int(overview.stat_buttons["Applications"].value_label.text())
    page = show_page(window, "Applications", BETA_CLIENT)
    click_and_wait(window, open_row_dialog(page, "Merge").ok_button)
    show_page(window, "Overview")
    byte_counts["client"] += byte_counts.pop(BETA_CLIENT)
    assert {row.key: get_byte_count(row) for row in overview.app_table.rows} == byte_counts
    assert overview.stat_buttons["Applications"].value_label.text() == str(app_count - 1)


def test_merge_combines_rows_until_they_are_split(window):
    page = show_page(window, "Applications", BETA_CLIENT)
    click_and_wait(window, open_row_dialog(page, "Merge").ok_button)
    assert (page.app, page.summary_facts.values["Merged with"]) == ("client", BETA_CLIENT)
    assert len(page.routine_table.rows) == 2
    assert BETA_CLIENT not in page.roster_table.row_model.keys
    if page.source.can_block:
        page.block_button.click()
        menu = QApplication.activePopupWidget()
        assert [action.text() for action in menu.actions()] == ["client", BETA_CLIENT]
        menu.close()
    click_and_wait(window, open_row_dialog(page, "Split").ok_button)
    assert (len(page.routine_table.rows), BETA_CLIENT in page.roster_table.row_model.keys) == (1, True)
    undo_last_action(window)
    assert BETA_CLIENT not in page.roster_table.row_model.keys
