"""The `monitor` command."""

import gc
import signal
import sys
import time
from pathlib import Path

import click

from capture.openssl import disable_openssl
from netappmine.cli import options
from netappmine.cli.databases import database_option
from netappmine.store.locking import is_monitored
from netappmine.system.upgrades import restart_process

LOCK_POLL_INTERVAL_SECONDS = 1
GC_THRESHOLD = 5000
"""Far lower than that of the other commands, because the monitor runs for weeks."""
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM))


@click.command("monitor")
@database_option
@click.option(
    "--interface", "interfaces", metavar="NAME", multiple=True, help="Monitor only this interface. Repeatable."
)
@click.option("--cgroup", type=options.PATH_TYPE, help="Probe only the processes in this cgroup.")
@click.option(
    "--duration", "duration_seconds", type=click.FloatRange(0), metavar="SECONDS", help="Stop after this long."
)
@click.option(
    "--record",
    "recording_path",
    type=options.PATH_TYPE,
    help="Also write headers, handshakes and processes to this pcapng file.",
)
@click.option("--no-probe", is_flag=True, help="Identify each socket's process with psutil only.")
@options.route_option
@click.option("--stay", "keep_running", is_flag=True, help="If it cannot start, wait and say why in its status.")
@click.option("--wait", "wait_for_lock", is_flag=True, help="If another monitor is running, take over when it ends.")
def run_monitor(
    database_path: Path,
    interfaces: tuple[str, ...],
    cgroup: Path | None,
    duration_seconds: float | None,
    recording_path: Path | None,
    no_probe: bool,
    route: str | None,
    keep_running: bool,
    wait_for_lock: bool,
) -> None:
    """Monitor this computer without a window, and store its history."""
    while wait_for_lock and is_monitored(database_path):
        time.sleep(LOCK_POLL_INTERVAL_SECONDS)
    disable_openssl()
    # These take 36 MB, which a process that only waits for the lock must not use.
    from netappmine.cli.status_output import StatusPrinter
    from netappmine.daemon.log import open_log
    from netappmine.daemon.monitor.core import Monitor

    setting_overrides: dict[str, object] = {}
    if interfaces:
        setting_overrides["interfaces"] = interfaces
    if cgroup:
        setting_overrides["cgroup"] = str(cgroup.absolute())
    if no_probe:
        setting_overrides["probe"] = False
    open_log()
    status_printer = StatusPrinter()
    monitor = Monitor(database_path, setting_overrides, route, status_printer.print_changes, keep_running)
    for signal_number in STOP_SIGNALS:
        signal.signal(signal_number, lambda *_: monitor.stop())
    gc.collect()
    gc.freeze()
    gc.set_threshold(GC_THRESHOLD)
    monitor.run(duration_seconds, recording_path)
    if monitor.needs_restart:
        restart_process(*sys.argv[1:])
    status_printer.print_summary()


COMMANDS = (run_monitor,)
