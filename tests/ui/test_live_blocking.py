"""Switches, refusals, questions and runs in the window, with the real enforcer in a testbed."""

import shlex
import subprocess
import sys

import pytest
from PySide6.QtWidgets import QApplication

from netappmine.daemon.ipc import monitor_client
from tests.live.test_new_programs import CLIENT_SOURCE
from tests.support.commands import read_json_rows, run_netappmine
from tests.support.runs import CURL_COMMAND, RunLauncher
from tests.support.testbed import SERVER_IP
from tests.ui.helpers import click_and_wait, click_switch, find_menu_action, show_page, wait_for_ui, wait_until_idle
from tests.ui.test_live import PUBLIC_IP, build_curl_command, can_run, window
from ui.background_reader import BackgroundReader

__all__ = ["window"]

TELEMETRY_HOST = "www.google-analytics.com"
CONTENT_HOST = "api.github.com"
CLOSED_PORT = 7999


@pytest.mark.needs("openssl")
def test_telemetry_of_one_application_is_blocked_and_now_shows_the_refusals(testbed, window, save_screenshots):
    testbed.start_https_server()
    telemetry_command = build_curl_command(TELEMETRY_HOST)
    content_command = build_curl_command(CONTENT_HOST)
    closed_port_command = f"{CURL_COMMAND} http://{SERVER_IP}:{CLOSED_PORT}/"
    script = testbed.write_script(
        "jotter.sh",
        f"{shlex.join(content_command)} || exit 2; {closed_port_command}; {shlex.join(telemetry_command)} || exit 3",
    )
    assert can_run(testbed, "bash", script)
    page = show_page(window, "Overview")
    page.tabs.setCurrentIndex(page.tabs.indexOf(page.privacy_table.parentWidget()))
    wait_for_ui(lambda: page.privacy_table.rows)
    click_switch(window, page.privacy_table, 0)
    assert [(rule.app, rule.purpose) for rule in window.source.rules] == [("jotter.sh", "telemetry")]
    save_screenshots(window, "telemetry-overview")

    page = show_page(window, "Now")
    assert testbed.client.run("bash", script, check=False).returncode == 3
    assert can_run(testbed, *telemetry_command)
    table = page.refusal_table
    wait_for_ui(lambda: len(table.rows) == 2)
    assert {row.host: table.columns[2].format_text(row) for row in table.rows} == {
        TELEMETRY_HOST: "Rule 1: Block traffic of jotter.sh for telemetry",
        SERVER_IP: f"The peer refused TCP {CLOSED_PORT}",
    }
    assert table.isVisible()
    save_screenshots(window, "refusals")
    rows = read_json_rows("now", "--db", testbed.database)
    assert [(row["host"], row["rule_id"], row["refused"]) for row in rows if row["blocked"]] == [(TELEMETRY_HOST, 1, 0)]
    assert "[1 blocked by rule 1]" in run_netappmine("now", "--db", testbed.database).stdout

    page = show_page(window, "Connections")
    wait_for_ui(lambda: any(connection.blocked for connection in page.table.rows))
    save_screenshots(window, "blocked-connections")
    page.table.selectRow([connection.blocked for connection in page.table.rows].index(True))
    page.table.row_activated.emit()
    wait_until_idle(window)
    assert page.facts.values["Blocked by"].startswith("Rule 1: ")
    save_screenshots(window, "deciding-rule")

    page = show_page(window, "Applications", "jotter.sh")
    wait_for_ui(page.telemetry_box.isChecked)
    save_screenshots(window, "telemetry-application")
    click_and_wait(window, page.telemetry_box)
    assert can_run(testbed, "bash", script)
    find_menu_action(window, "Undo").trigger()
    wait_until_idle(window)
    assert not can_run(testbed, "bash", script)


def test_question_is_answered_from_the_bar_and_the_answer_can_be_undone(testbed, window, monitor, save_screenshots):
    command_sender = BackgroundReader(monitor)
    monitor.requested.connect(
        lambda command: command_sender.start(lambda: [monitor_client.send_command(testbed.database, command)])
    )
    policy_box = show_page(window, "Rules").new_programs_panel.policy_box
    policy_box.setCurrentIndex(policy_box.findData("ask"))
    policy_box.activated.emit(policy_box.currentIndex())
    wait_until_idle(window)
    command = [sys.executable, "-IS", testbed.write_script("updater.py", CLIENT_SOURCE), "tcp", PUBLIC_IP]
    client = testbed.client.start(*command)
    wait_for_ui(window.question_bar.isVisible)
    save_screenshots(window, "waiting-question")
    window.question_bar.answer_button.click()
    dialog = QApplication.activeModalWidget()
    assert "Fastly" in dialog.facts.values["Network"]
    save_screenshots(dialog, "question")
    dialog.answer_buttons["allow-destination"].click()
    wait_for_ui(lambda: client.poll() is not None and len(window.source.rules) == 2)
    assert (client.returncode, window.source.rules[1].allowed) == (0, (PUBLIC_IP,))
    wait_for_ui(window.question_bar.isHidden)
    save_screenshots(window, "answered")
    click_and_wait(window, window.result_bar.button)
    assert [rule.new_programs for rule in window.source.rules] == ["ask"]


@pytest.mark.needs("nft", "openssl")
def test_run_appears_on_the_open_runs_page(testbed, window, save_screenshots):
    testbed.start_https_server()
    page = show_page(window, "Runs")
    launcher = RunLauncher(testbed)
    fetches = [
        f"{CURL_COMMAND} -k https://{host}:8443/" for host in ("registry.npmjs.org", CONTENT_HOST, TELEMETRY_HOST)
    ]
    for options, fetch_count in (([], 2), (["--allow", "registry.npmjs.org", "--allow", CONTENT_HOST], 3)):
        testbed.write_script("install.sh", "; ".join([*fetches[:fetch_count], "true"]))
        launcher.start(*options, "--", "bash", "install.sh", stdout=subprocess.DEVNULL).wait(40)
    wait_for_ui(lambda: len(page.run_table.rows) == 2)
    page.run_table.selectRow(0)
    wait_until_idle(window)
    assert [
        (row.name, row.destination.is_new)
        for row in page.tree_table.rows
        if row.destination and row.destination.status == "blocked"
    ] == [(TELEMETRY_HOST, True)]
    save_screenshots(window, "run")
