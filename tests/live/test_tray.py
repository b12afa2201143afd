"""The tray application as a real process, driven by key presses."""

import signal
import subprocess
import time

import psutil
import pytest

from tests.support.testbed import SERVER_IP, run_system_tray
from tests.support.waiting import wait_until, wait_until_equal

pytestmark = [pytest.mark.needs("Xvfb", "xdotool", "trayer", "xclip"), pytest.mark.usefixtures("display")]


def run_x_client(*command):
    return subprocess.run(command, capture_output=True, text=True, timeout=20).stdout


def find_window_ids():
    return run_x_client("xdotool", "search", "--onlyvisible", "--name", "^NetAppMine$").split()


def press_keys(*keys):
    window_id = wait_until(find_window_ids)[0]
    run_x_client("xdotool", "windowfocus", "--sync", window_id, "sleep", "0.2")
    run_x_client("xdotool", "key", "--delay=100", *keys)


def copy_selected_pattern():
    """Open the Patterns page, copy the selected pattern, and return the clipboard's text."""
    press_keys("ctrl+4", "ctrl+shift+c")
    return run_x_client("xclip", "-o", "-selection", "clipboard")


def wait_for_state(testbed, expected):
    wait_until_equal(lambda: testbed.get_status().state, expected)


def test_first_run_monitors_shows_pattern_and_exits_cleanly(testbed):
    with run_system_tray():
        application = testbed.start_tray_application(first_run=True, stderr=subprocess.PIPE)
        press_keys("ctrl+p")
        wait_for_state(testbed, "watching")
        testbed.client.run_script("tcp", SERVER_IP, 7000, 3, script=testbed.copy_traffic_script("client.py"))
        wait_until(lambda: f"{SERVER_IP} on TCP 7000" in copy_selected_pattern())

        press_keys("ctrl+w")
        wait_until_equal(find_window_ids, [])
        testbed.client.run_script("udp", SERVER_IP, 7001)
        wait_until(lambda: any(connection.proto == "udp" for connection in testbed.read_connections()))

        second_launch = testbed.start_tray_application()
        assert second_launch.wait(20) == 0
        press_keys("ctrl+p")
        assert len(find_window_ids()) == 1
        wait_for_state(testbed, "paused")

        application.send_signal(signal.SIGTERM)
        _, error_output = application.communicate(timeout=30)
        assert (error_output, application.returncode) == ("", 0)
        wait_until_equal(testbed.list_cgroup_pids, [])
        assert testbed.get_status().state == "off"
    assert "Icon=netappmine" in (testbed.directory / "home/applications/netappmine.desktop").read_text()
    assert (testbed.directory / "home/icons/hicolor/scalable/apps/netappmine.svg").exists()


def test_hidden_start_without_tray_shows_window_only_on_second_launch(testbed):
    testbed.start_tray_application("--hidden")
    wait_for_state(testbed, "watching")
    assert not find_window_ids()
    testbed.start_tray_application()
    assert wait_until(find_window_ids)


def test_killed_monitor_is_restarted_by_tray(testbed):
    with run_system_tray():
        application = testbed.start_tray_application("--hidden")
        wait_for_state(testbed, "watching")
        first_helper_pid = testbed.get_helper_pid()
        time.sleep(1)  # the tray must have received that status too, which cannot be observed from outside
        psutil.Process(application.pid).children()[0].kill()
        wait_until(
            lambda: (status := testbed.get_status()).state == "watching" and status.helper_pid != first_helper_pid
        )
