import pytest
from PySide6.QtCore import Qt

from tests.support.commands import read_json_rows, run_netappmine
from tests.support.paths import SAMPLES_DIRECTORY
from tests.support.user_catalog import write_user_purposes
from tests.ui.helpers import (
    MAILER_CONNECTIONS,
    WEEK_SAMPLE,
    add_to_history,
    click_and_wait,
    show_page,
    trigger_row_action,
    wait_for_ui,
    wait_until_idle,
)
from ui.dialogs.rules import BlockDialog
from ui.rule_targets import RuleTarget


@pytest.mark.linux
def test_block_dialog_validates_and_adds_a_rule_whose_removal_can_be_undone(open_window, tmp_path):
    database_path = tmp_path / "week.db"
    run_netappmine("replay", SAMPLES_DIRECTORY / WEEK_SAMPLE, "--db", database_path, check=True)
    window = open_window(database_path)
    table = show_page(window, "Applications", "firefox").destination_table
    dialog = trigger_row_action(table, table.row_model.keys.index("adwatch.example"), "Block")
    wait_until_idle(window)
    assert "208 connections of firefox" in dialog.preview_label.text()

    dialog.destination_box.setCurrentText("not a host")
    assert not dialog.ok_button.isEnabled()
    assert "is not a host" in dialog.preview_label.text()

    dialog.destination_box.setCurrentText("https://Pixel.adwatch.example/x")
    wait_until_idle(window)
    click_and_wait(window, dialog.ok_button)
    rules = read_json_rows("block", "list", "--db", database_path)
    assert [(rule["app"], rule["to"]) for rule in rules] == [("firefox", "pixel.adwatch.example")]
    assert "only while a monitor runs" in window.result_bar.text_label.text()

    page = show_page(window, "Rules")
    click_and_wait(window, page.remove_rule_button)
    assert not window.source.rules
    click_and_wait(window, window.result_bar.button)
    assert len(page.rule_table.rows) == 1

    click_and_wait(window, page.toggle_button)
    click_and_wait(window, page.edit_button)
    dialog = next(dialog for dialog in window.findChildren(BlockDialog) if dialog.isVisible())
    dialog.country_edit.setText("de")
    dialog.interface_edit.setText("wg0")
    wait_until_idle(window)
    click_and_wait(window, dialog.ok_button)
    (rule,) = read_json_rows("block", "list", "--db", database_path)
    assert rule["summary"] == "Block traffic of firefox with pixel.adwatch.example in DE, except on wg0"
    assert rule["state"] == "disabled"


@pytest.mark.linux
def test_dialogs_add_a_purpose_rule_and_a_lock_that_excludes_the_purpose(open_window, tmp_path):
    write_user_purposes({"adwatch.example": "telemetry"})
    database_path = tmp_path / "week.db"
    run_netappmine("replay", SAMPLES_DIRECTORY / WEEK_SAMPLE, "--db", database_path, check=True)
    window = open_window(database_path)
    table = show_page(window, "Applications", "firefox").destination_table
    dialog = trigger_row_action(table, 0, "Block")
    dialog.destination_box.setCurrentText("Anywhere")
    dialog.purpose_box.setCurrentText("Telemetry")
    wait_until_idle(window)
    assert "257 connections of firefox" in dialog.preview_label.text()
    assert "What will break: Usually nothing" in dialog.preview_label.text()
    assert dialog.preview_label.height() >= dialog.preview_label.heightForWidth(dialog.preview_label.width())
    click_and_wait(window, dialog.ok_button)

    dialog = trigger_row_action(table, 0, "Lock")
    wait_until_idle(window)
    assert "adwatch.example" in dialog.entry_list.get_checked_values()
    dialog.purpose_list.item(0).setCheckState(Qt.CheckState.Checked)
    dialog.by_host_box.setChecked(True)
    wait_until_idle(window)
    click_and_wait(window, dialog.ok_button)
    rule, lock = read_json_rows("block", "list", "--db", database_path)
    assert (rule["app"], rule["to"], rule["purpose"]) == ("firefox", "", "telemetry")
    assert (lock["by_host"], lock["excluded_purposes"]) == (True, ["telemetry"])
    assert lock["allowed"]
    assert not any("adwatch" in entry for entry in lock["allowed"])


def test_ok_is_the_default_button_of_the_block_dialog(open_window, monitor, qapp):
    add_to_history(MAILER_CONNECTIONS)
    window = open_window(monitor.database_path)
    window.rule_editor.open_block_dialog(RuleTarget("mailer"))
    dialog = qapp.activeModalWidget()
    dialog.activateWindow()
    wait_for_ui(lambda: dialog.ok_button.isEnabled() and dialog.isActiveWindow())
    assert dialog.ok_button.isDefault()
    dialog.reject()
