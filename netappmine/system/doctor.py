"""Check each requirement of NetAppMine, without capturing a packet or attaching a probe."""

import ctypes.util
import os
import platform
import re
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple, Protocol

from capture.flows import tracker
from capture.live.client import check_helper_responds, get_service_socket_path, select_route
from netappmine.model.errors import DamagedDatabaseError, UserError
from netappmine.presentation.formatting import format_count, format_losses, format_size
from netappmine.store.database import Database
from netappmine.store.locking import is_monitored
from netappmine.store.paths import get_history_path, get_settings_path
from netappmine.store.settings import load_settings
from netappmine.system import service_state
from netappmine.system.permissions import get_permission_fix_command
from netappmine.system.qt_libraries import get_library_install_command

if sys.platform == "linux":
    from capture.live.bpf.libbpf import BpfError, BpfObject, load_library
    from capture.live.enforcer.kernel_modules import find_missing_modules, format_missing_modules
    from capture.live.enforcer.netfilter import TABLE_PREFIX

MIN_FREE_BYTES = 200 * 10**6
MIN_PROBE_KERNEL_VERSION = (5, 15)
SAVED_FIREWALL_PATHS = (Path("/etc/nftables.conf"), Path("/etc/sysconfig/nftables.conf"))
NO_PROBE_CONSEQUENCE = "so psutil is used and brief connections may be (unknown)"


class CheckResult(NamedTuple):
    level: Literal["ok", "note", "fault"]
    detail: str
    fix: str = ""
    """The command or action that resolves a note or fault, if one is known."""


class MonitorHealth(Protocol):
    """The fields of the monitor's status that are checked. The daemon, which defines the status, is a higher layer."""

    @property
    def state(self) -> str: ...
    @property
    def problem(self) -> str: ...
    @property
    def losses(self) -> dict[str, int]: ...


def run_checks(database_path: Path, monitor_health: MonitorHealth) -> Iterator[tuple[str, CheckResult]]:
    """Yield the name and result of each check."""
    checks: dict[str, Callable[[], CheckResult]] = {
        "Speed": _check_compiled_modules,
        "Settings": _check_settings,
        "History": partial(_check_database, database_path),
        "Permission": _check_capture_permission,
        "Attribution": _check_probe_support,
        "Rules": _check_rule_support,
        "Monitor": partial(_check_monitor, database_path, monitor_health),
        "Window": _check_qt_libraries,
    }
    for name, run_check in checks.items():
        try:
            yield name, run_check()
        except UserError as error:
            yield name, CheckResult("fault", str(error))


def _check_compiled_modules() -> CheckResult:
    if tracker.__file__.endswith(".py"):
        detail = "running as plain Python, which is many times slower"
        return CheckResult("note", detail, "install a C compiler, then reinstall")
    return CheckResult("ok", "the hot loops are compiled")


def _check_settings() -> CheckResult:
    load_settings()
    path = get_settings_path()
    return CheckResult("ok", str(path) if path.exists() else f"{path} (absent, so the defaults apply)")


def _check_database(path: Path) -> CheckResult:
    lost_page_count = 0
    if path.exists():
        try:
            with Database(path, should_migrate=False) as database:
                if damage := database.find_damage():
                    raise DamagedDatabaseError(str(path), damage)
                lost_page_count = database.count_lost_pages()
        except DamagedDatabaseError as error:
            return CheckResult("fault", f"{path} is damaged: {error.cause}", error.salvage_command)
    elif path != get_history_path():
        raise UserError(f"there is no database at {path}")
    existing_directory = next(directory for directory in path.absolute().parents if directory.exists())
    free_bytes = shutil.disk_usage(existing_directory).free
    size_text = format_size(path.stat().st_size) if path.exists() else "not created yet"
    detail = f"{path} ({size_text}; {format_size(free_bytes)} free)"
    if free_bytes <= MIN_FREE_BYTES:
        return CheckResult("fault", detail, "free some space")
    if lost_page_count:
        return CheckResult("note", f"{detail}; its upgrade skipped {format_count(lost_page_count, 'damaged page')}")
    return CheckResult("ok", detail)


def _check_capture_permission() -> CheckResult:
    fix = get_permission_fix_command()
    if sys.platform == "darwin" and not os.access("/dev/bpf0", os.R_OK | os.W_OK):
        return CheckResult("fault", "/dev/bpf* cannot be opened", fix)
    if sys.platform == "win32" and not Path(os.environ["WINDIR"], "System32", "Npcap").is_dir():
        return CheckResult("fault", "Npcap is not installed", fix)
    route = select_route()
    if route == "direct":
        return CheckResult("ok", "this user may capture")
    if route == "service":
        if service_state.is_outdated():
            return CheckResult("fault", service_state.OUTDATED_MESSAGE, fix)
        socket_path = get_service_socket_path(os.getuid())
        if cause := check_helper_responds(socket_path):
            return CheckResult("fault", f"the service's helper does not start: {cause}", "journalctl -u 'netappmine-*'")
        return CheckResult("ok", f"the service answers at {socket_path}")
    if route:
        return CheckResult("note", f"{route} will ask for a password at each start", fix)
    return CheckResult("fault", "this user may not capture", fix)


def _check_probe_support() -> CheckResult:
    if sys.platform != "linux":
        macos_remark = "; so are Safari and the system's daemons" if sys.platform == "darwin" else ""
        return CheckResult("note", f"the probe needs Linux, {NO_PROBE_CONSEQUENCE}{macos_remark}")
    if not load_settings().probe:
        return _build_no_probe_note("the probe is turned off", f"remove `probe = false` from {get_settings_path()}")
    kernel_version = tuple(map(int, re.findall(r"\d+", platform.release())[:2]))
    if kernel_version < MIN_PROBE_KERNEL_VERSION:
        version_text = ".".join(map(str, MIN_PROBE_KERNEL_VERSION))
        return _build_no_probe_note(f"the probe may need Linux {version_text} or later", "upgrade the kernel")
    try:
        load_library()
    except OSError:
        if ctypes.util.find_library("bpf"):
            fix = "install NetAppMine's Debian package, which includes a newer libbpf"
            return _build_no_probe_note("libbpf is older than 1.0", fix)
        fix = "sudo apt install libbpf1  # or: sudo dnf install libbpf"
        return _build_no_probe_note("libbpf is not installed", fix)
    try:
        BpfObject("probe", lambda event: None)
    except BpfError as error:
        if os.geteuid() != 0 and "not permitted" in str(error):  # only the privileged helper may load the probe
            return CheckResult("ok", "the probe's requirements are met")
        return _build_no_probe_note(str(error))
    return CheckResult("ok", "the kernel accepts the probe")


def _build_no_probe_note(cause: str, fix: str = "") -> CheckResult:
    return CheckResult("note", f"{cause}, {NO_PROBE_CONSEQUENCE}", fix)


def _check_rule_support() -> CheckResult:
    if sys.platform != "linux":
        return CheckResult("note", "rules need Linux")
    for path in SAVED_FIREWALL_PATHS:
        with suppress(OSError):
            if f"table ip {TABLE_PREFIX}".encode() in path.read_bytes():
                detail = f"{path} was saved while rules were in force, and nft cannot load it"
                return CheckResult("fault", detail, f"delete the two {TABLE_PREFIX}* tables from {path}")
    if missing_modules := find_missing_modules():
        return CheckResult("note", format_missing_modules(missing_modules), "sudo dnf install kernel-modules-extra")
    return CheckResult("ok", "no kernel module that rules need is known to be missing")


def _check_monitor(database_path: Path, health: MonitorHealth) -> CheckResult:
    if health.state == "off" and is_monitored(database_path):
        fix = "quit the tray application, and start it again"
        return CheckResult("fault", "a monitor of an earlier release is running", fix)
    if health.state == "off":
        return CheckResult("note", "not running", "netappmine monitor")
    detail = "; ".join(filter(None, [health.state, health.problem, *format_losses(health.losses)]))
    return CheckResult("fault" if health.state == "trouble" else "ok", detail)


def _check_qt_libraries() -> CheckResult:
    if install_command := get_library_install_command():
        has_display = os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
        return CheckResult("fault" if has_display else "note", "Qt lacks system libraries", install_command)
    return CheckResult("ok", "Qt has its system libraries")
