"""The window on a running monitor, with real programs in a testbed."""

import shlex
import signal
import subprocess
import sys
import threading

import pytest

from netappmine.daemon.ipc import monitor_client
from netappmine.store.atomic_files import write_private_file
from netappmine.store.paths import get_settings_path
from tests.support.testbed import CURL, SERVER_IP
from tests.ui.helpers import click_and_wait, show_page, trigger_row_action, wait_for_ui, wait_until_idle
from ui.background_reader import BackgroundReader
from ui.dialogs.add_list import AddListDialog
from ui.tray.tray_icon import TrayIcon

PUBLIC_IP = "151.101.1.69"
"""Assigned to the testbed's own server, so that the server has an owner in the address database."""
UPLOAD_SCRIPT = """
import socket, sys, time
with socket.socket(type=socket.SOCK_DGRAM) as udp_socket:
    for _ in range(60 * 50):
        time.sleep(0.02)
        for _ in range(10):
            udp_socket.sendto(bytes(1400), (sys.argv[1], 9000))
"""
"""Sends up to 700 kB/s for about a minute."""


@pytest.fixture
def window(testbed, monitor, open_window):
    """A window on a monitor whose learning period lasts one second."""
    write_private_file(get_settings_path(), 'learning = "1s"')
    testbed.server.run_ip_commands(f"addr add {PUBLIC_IP}/32 dev wire")
    testbed.client.run_ip_commands(f"route add default via {SERVER_IP}")
    testbed.database = monitor.database_path
    testbed.database.parent.mkdir(parents=True)
    testbed.start_monitor()
    status_reader = BackgroundReader(monitor)
    status_reader.received.connect(monitor.set_status)
    status_reader.start(lambda: monitor_client.stream_status(testbed.database))
    testbed.client.run_script("tcp", SERVER_IP, 7000)
    window = open_window(monitor=monitor)
    wait_for_ui(lambda: monitor.status.state == "watching" and window.source.summary)
    yield window
    status_reader.stop()


def build_curl_command(host):
    return [*CURL, "-k", "--resolve", f"{host}:8443:{PUBLIC_IP}", f"https://{host}:8443/"]


def can_run(testbed, *command):
    """Return whether `command` succeeds in the client's namespace."""
    return testbed.client.run(*command, check=False).returncode == 0


def wait_for_finding(window, kind):
    """Return the first pending finding of `kind`, as soon as there is one."""

    def find_finding():
        findings = (reviewed.finding for reviewed in window.source.review.pending_findings)
        return next((finding for finding in findings if kind in finding.kinds), None)

    return wait_for_ui(find_finding)


def accept_dialog(window, dialog):
    wait_until_idle(window)  # the preview enables the OK button
    click_and_wait(window, dialog.ok_button)


@pytest.mark.needs("openssl")
def test_now_page_ranks_an_upload_first_and_unsubscribes_when_hidden(testbed, window, monitor, save_screenshots):
    testbed.start_https_server()
    testbed.server.start_script("resolve", SERVER_IP)
    testbed.client.start_script("serve", 8080, script=testbed.copy_traffic_script("share.py"))
    testbed.client.start(sys.executable, "-IS", testbed.write_script("backup.py", UPLOAD_SCRIPT), PUBLIC_IP)
    fetches = "; ".join(shlex.join(build_curl_command(host)) for host in ("api.weather.example", "feeds.news.example"))
    polling_script = testbed.write_script("widgets.sh", f"for n in $(seq 20); do {fetches}; sleep 3; done")
    testbed.client.start("bash", polling_script, stdout=subprocess.DEVNULL)
    page = window.page
    activity_table = page.activity_table
    wait_for_ui(lambda: len(activity_table.rows) >= 5 and activity_table.rows[0].value.rates[-12])
    wait_for_ui(lambda: page.listener_table.rows)
    total, destination = (node.value.activity for node in activity_table.rows[:2])
    assert (total.app, destination.host, destination.country) == ("backup.py", PUBLIC_IP, "US")
    assert 400e3 < total.rate_out < 800e3
    assert "Fastly" in destination.owner
    listeners = {(listener.app, listener.port, listener.reachable_from) for listener in page.listener_table.rows}
    assert listeners == {("share.py", 8080, "lan")}
    assert max(page.chart.steps, key=lambda step: step.bytes_out).app == "backup.py"
    save_screenshots(window, "now")

    tray_icon = TrayIcon(monitor)
    tray_icon.contextMenu().aboutToShow.emit()
    wait_for_ui(lambda: tray_icon.busiest_actions[0].text().startswith("backup.py: "))
    thread_count = threading.active_count()
    tray_icon.contextMenu().aboutToHide.emit()
    show_page(window, "Overview")
    wait_for_ui(lambda: threading.active_count() <= thread_count - 2)


@pytest.mark.needs("openssl")
def test_finding_of_a_new_script_can_block_and_terminate_the_script(testbed, window, monitor, save_screenshots, qapp):
    testbed.start_https_server()
    wait_for_ui(lambda: monitor.status.is_learning_complete)
    curl_command = build_curl_command("collect.metrics.example")
    script = testbed.write_script("report.sh", f"{shlex.join(curl_command)} && sleep ${{1:-0}}; exit $?")
    process = testbed.client.start("bash", script, 100, stdout=subprocess.DEVNULL)
    detail = show_page(window, "Findings", wait_for_finding(window, "application").id).detail
    assert detail.process_tree.names[-2:] == ["report.sh", "curl"]
    assert "Fastly" in detail.facts.values["Address"]
    save_screenshots(window, "finding")

    click_and_wait(window, detail.block_button)
    dialog = qapp.activeModalWidget()
    save_screenshots(dialog, "block")
    assert dialog.app_box.currentText() == "report.sh"
    accept_dialog(window, dialog)
    assert not can_run(testbed, "bash", script)
    assert can_run(testbed, *curl_command)
    assert detail.unblock_button.isVisible()
    assert not detail.block_button.isVisible()
    save_screenshots(window, "blocked")

    click_and_wait(window, window.result_bar.button)
    assert can_run(testbed, "bash", script)
    assert not window.source.rules

    wait_for_ui(lambda: show_page(window, "Findings") and detail.end_button.isVisible())
    detail.end_button.click()
    dialog = qapp.activeModalWidget()
    save_screenshots(dialog, "end")
    accept_dialog(window, dialog)
    assert process.wait(5) == -signal.SIGTERM

    page = show_page(window, "Applications", "report.sh")
    wait_for_ui(lambda: page.title_label.text() == "report.sh" and page.destination_table.rows)
    assert page.summary_facts.values["Runs"] == "curl"
    assert page.destination_table.rows[0].value.name == "metrics.example"
    save_screenshots(window, "script")


def test_lock_blocks_a_new_destination_until_allowed_from_the_finding(testbed, window, save_screenshots):
    command = [sys.executable, "-IS", testbed.copy_traffic_script("weather.py"), "tcp"]
    assert can_run(testbed, *command, SERVER_IP, 7000)
    app_table = show_page(window, "Applications").roster_table
    wait_for_ui(lambda: "weather.py" in app_table.row_model.keys)
    dialog = trigger_row_action(app_table, app_table.row_model.keys.index("weather.py"), "Lock")
    wait_until_idle(window)
    save_screenshots(dialog, "lock")
    accept_dialog(window, dialog)
    assert can_run(testbed, *command, SERVER_IP, 7000)
    assert not can_run(testbed, *command, PUBLIC_IP, 7000)

    detail = show_page(window, "Findings", wait_for_finding(window, "refused").id).detail
    save_screenshots(window, "refused")
    click_and_wait(window, detail.allow_button)
    assert can_run(testbed, *command, PUBLIC_IP, 7000)
    assert not detail.allow_button.isVisible()
    click_and_wait(window, window.result_bar.button)
    assert not can_run(testbed, *command, PUBLIC_IP, 7000)

    page = show_page(window, "Rules")
    wait_for_ui(lambda: page.rule_table.rows[0].blocked_count)
    save_screenshots(window, "rules")
    click_and_wait(window, page.blocked_connections_button)
    assert {(connection.remote_ip, connection.blocked) for connection in window.page.table.rows} == {(PUBLIC_IP, True)}


def test_new_listener_has_a_badge_and_its_port_can_be_blocked(testbed, window, monitor, save_screenshots):
    wait_for_ui(lambda: monitor.status.is_learning_complete)
    testbed.client.start_script("serve", 2323, script=testbed.copy_traffic_script("door.py"))
    page = window.page
    wait_for_ui(lambda: page.listener_table.rows and page.get_severity_badge("door.py") and page.source.summary)
    accept_dialog(window, trigger_row_action(page.listener_table, 0, "Block"))
    assert [(rule.app, rule.port, rule.direction) for rule in window.source.rules] == [("door.py", 2323, "in")]
    assert show_page(window, "Findings", wait_for_finding(window, "listener").id).detail.unblock_button.isVisible()
    save_screenshots(window, "listener")


@pytest.mark.needs("chromium", "openssl")
def test_added_list_marks_the_trackers_of_a_browser(testbed, window, save_screenshots):
    list_path = testbed.directory / "trackers.txt"
    list_path.write_text("||widgets.example^\n")
    testbed.start_https_server()
    testbed.server.start_script("resolve", PUBLIC_IP)
    page = show_page(window, "Rules")
    page.add_list_button.click()
    dialog = page.findChild(AddListDialog)
    dialog.name_edit.setText("mine")
    dialog.source_edit.setText(str(list_path))
    save_screenshots(dialog, "list")
    accept_dialog(window, dialog)
    assert [(info.name, info.name_count) for info in page.list_table.rows] == [("mine", 1)]

    browser_command = [*testbed.build_browser_command("profile"), "https://www.news.example:8443/"]
    testbed.client.run(*testbed.build_resolver_prefix(), *browser_command)
    page = show_page(window, "Applications")
    wait_for_ui(lambda: "chromium" in page.roster_table.row_model.keys)
    show_page(window, "Applications", "chromium")
    wait_for_ui(lambda: {"news.example", "widgets.example"} <= set(page.destination_table.row_model.keys))
    save_screenshots(window, "browser")
    click_and_wait(window, page.only_listed_box)
    assert [node.value.name for node in page.destination_table.rows if not node.depth] == ["widgets.example"]

    page = show_page(window, "Connections")
    assert page.table.rows
    assert 53 not in {connection.remote_port for connection in page.table.rows}
    page.table.selectRow([connection.host for connection in page.table.rows].index("cdn.widgets.example"))
    page.table.row_activated.emit()
    assert page.facts.values["Listed on"] == "mine"
    save_screenshots(window, "inspector")
