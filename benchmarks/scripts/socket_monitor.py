"""Run a monitor that captures from the helper at a Unix socket, such as a scripted one.

Usage: socket_monitor.py DATABASE HELPER_SOCKET
"""

import sys
from pathlib import Path

from netappmine.daemon.monitor.core import Monitor

LIFETIME_SECONDS = 600


def main(database_path: Path, socket_path: Path) -> None:
    monitor = Monitor(database_path, setting_overrides={}, route=socket_path, on_status=lambda status: None)
    monitor.run(duration_seconds=LIFETIME_SECONDS)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
