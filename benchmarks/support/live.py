"""Set up and control the live product. All of its traffic stays in a test bed's network namespaces."""

import ctypes
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from tests.support.testbed import SERVER_IP, TRAFFIC_SCRIPT, Testbed, run_system_tray
from tests.support.waiting import wait_until

TCP_SERVER_PORT = 7000


@contextmanager
def open_testbed() -> Iterator[Testbed]:
    """Yield a test bed whose client reuses ports in TIME_WAIT, so that a high connection rate cannot exhaust them."""
    with tempfile.TemporaryDirectory() as directory, Testbed(Path(directory)) as testbed:
        testbed.client.run("sysctl", "net.ipv4.tcp_tw_reuse=1")
        yield testbed


@contextmanager
def run_desktop() -> Iterator[None]:
    """Run a system tray, and keep a connection to the X server open until this process exits.

    Xvfb resets whenever its last client disconnects, and a program that connects during a reset fails to start.
    """
    ctypes.CDLL("libX11.so.6").XOpenDisplay(None)
    with run_system_tray():
        yield


def wait_until_monitoring(testbed: Testbed) -> None:
    wait_until(lambda: testbed.get_status().state == "watching")


def make_tcp_connections(testbed: Testbed, connection_count: int, connections_per_second: int) -> None:
    """Connect from the client to the server, and return after the last connection."""
    testbed.client.run_script("tcp", SERVER_IP, TCP_SERVER_PORT, connection_count, connections_per_second, timeout=600)


def start_tcp_connections(testbed: Testbed, connection_count: int, connections_per_second: int) -> None:
    """Connect from the client to the server in the background."""
    arguments = ("tcp", SERVER_IP, TCP_SERVER_PORT, connection_count, connections_per_second)
    testbed.client.start(sys.executable, "-IS", TRAFFIC_SCRIPT, *arguments)


def start_iperf_server(testbed: Testbed) -> None:
    testbed.server.start("iperf3", "--server", stdout=subprocess.DEVNULL)


def kill_processes(processes: Sequence[psutil.Process]) -> None:
    """Send SIGKILL to each of `processes` that has not exited yet."""
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()


def press_keys(*keys: str, delay_ms: int) -> None:
    """Wait for the main window, focus it, and press `keys`, which are in xdotool's notation."""
    search_command = ["xdotool", "search", "--onlyvisible", "--sync", "--name", "^NetAppMine$"]
    subprocess.run([*search_command, "windowfocus"], check=True)
    subprocess.run(["xdotool", "key", f"--delay={delay_ms}", *keys], check=True)
