"""The heavy modules that each long-lived process may import. `benchmarks/memory.py` measures the memory itself."""

import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import pytest

from capture.framing import encode_message
from capture.live.launch import HELPER_MODULES
from capture.live.messages import Ping
from tests.support.commands import read_json_rows
from tests.support.scripted_monitor import ScriptedHelper
from tests.support.waiting import DEFAULT_TIMEOUT_SECONDS, wait_until

pytestmark = pytest.mark.linux

HEAVY_MODULES = {
    *("_hashlib", "_ssl", "asyncio", "http.client", "urllib.request"),
    *("click", "cryptography", "dateparser", "idna", "iptocc", "jinja2", "lz4", "psutil", "scapy", "sqlalchemy"),
    *("sqlalchemy.orm", "PySide6", "PySide6.QtNetwork", "PySide6.QtOpenGL", "PySide6.QtSvg"),
    *("capture.flows.tracker", "capture.replay", "netappmine.catalog.destinations", "netappmine.changes"),
    *("netappmine.detection", "netappmine.engine.api", "netappmine.mining", "netappmine.store.salvage"),
    *("ui.pages", "ui.window"),
}

PRINT_MODULES = "print(*(name for name, module in sys.modules.items() if module), file=sys.stderr)"
HELPER_SCRIPT = f"""
import importlib, sys
from capture.live.helper.main import main
main()
for module_name in sys.argv[1:]:
    importlib.import_module(module_name)
{PRINT_MODULES}
"""
MONITOR_SCRIPT = f"""
import sys, pathlib
from capture.live import client
from netappmine.cli.main import netappmine
client.select_route = lambda: pathlib.Path(sys.argv[1])
netappmine.main(["monitor", "--db", sys.argv[2]], standalone_mode=False)
{PRINT_MODULES}
"""
TRAY_SCRIPT = f"""
import linecache, sys
import netappmine.cli, ui.application, ui.tray.tray_application, ui.tray.freedesktop_notifications
print(*linecache.cache)
{PRINT_MODULES}
"""


def run_python(script, *arguments, **options):
    return subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, check=True, **options)


def select_heavy_modules(stderr):
    return HEAVY_MODULES.intersection(stderr.decode().splitlines()[-1].split())


def test_helper_imports_only_its_allowed_heavy_modules():
    resident_modules = [name for name in HELPER_MODULES if not name.startswith("scapy")]  # scapy's process exits
    result = run_python(HELPER_SCRIPT, *resident_modules, input=encode_message(Ping()))
    assert select_heavy_modules(result.stderr) == {"capture.flows.tracker", "cryptography", "psutil"}


def test_monitor_imports_only_its_allowed_heavy_modules(tmp_path):
    database_path = tmp_path / "history.db"
    with tempfile.TemporaryDirectory() as directory, closing(ScriptedHelper(Path(directory, "helper"))) as helper:
        command = [sys.executable, "-c", MONITOR_SCRIPT, Path(directory, "helper"), database_path]
        with subprocess.Popen(command, stderr=subprocess.PIPE) as monitor_process:
            try:
                assert b"Monitoring" in monitor_process.stderr.readline()
                helper.report_connection(host="www.example.org")
                wait_until(lambda: read_json_rows("connections", database_path))
            finally:
                monitor_process.terminate()
            _, stderr = monitor_process.communicate(timeout=DEFAULT_TIMEOUT_SECONDS)
    assert select_heavy_modules(stderr) == {
        *("asyncio", "click", "iptocc", "psutil", "sqlalchemy"),  # SQLAlchemy imports asyncio
        *("netappmine.catalog.destinations", "netappmine.detection"),
    }


def test_tray_imports_only_its_allowed_heavy_modules_and_caches_no_source():
    result = run_python(TRAY_SCRIPT)
    assert select_heavy_modules(result.stderr) == {"click", "PySide6"}
    assert b"netappmine/daemon" not in result.stdout
