"""Install and remove the systemd service, with which monitoring needs no password.

systemd listens on a socket that only the chosen user can open, and starts a helper for each connection to it.
The helper must run from files that only root can modify, so its code is copied unless a system package installed
it. A user unit runs the monitor, so only that user can read the history.
"""

import os
import pwd
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

from capture.live.client import check_helper_responds, get_service_socket_path
from capture.live.launch import HELPER_MODULES, build_python_command, find_package_paths
from netappmine.model.errors import UserError
from netappmine.system import runtime_copy, service_state
from netappmine.system.commands import build_command
from netappmine.system.service_state import (
    FINGERPRINT_PATH,
    PACKAGES_DIRECTORY,
    RUNTIME_DIRECTORY,
    SYSTEM_UNIT_DIRECTORY,
    USER_UNIT_DIRECTORY,
)
from netappmine.system.service_units import (
    HELPER_UNIT_TEMPLATE,
    MONITOR_UNIT_TEMPLATE,
    SOCKET_UNIT_TEMPLATE,
    format_exec_line,
)

HELPER_ENTRY_MODULE = "capture.live.helper"


def list_installed_uids() -> list[int]:
    """Return the ids of the users for whom the service is installed."""
    return [int(path.stem.partition("-")[2]) for path in SYSTEM_UNIT_DIRECTORY.glob("netappmine-[0-9]*.socket")]


class ServiceInstaller:
    """Manages the units of the user `uid`. With a `root` other than /, it only writes files, under that directory."""

    def __init__(self, uid: int, root: Path = Path("/")) -> None:
        self._uid = uid
        self._root = root.absolute()
        self._is_running_system = self._root == Path("/")
        self._socket_unit = SYSTEM_UNIT_DIRECTORY / f"netappmine-{uid}.socket"
        self._helper_unit = service_state.get_helper_unit_path(uid)
        self._monitor_unit = USER_UNIT_DIRECTORY / f"netappmine-{uid}.service"
        self._linger_marker = Path(f"/var/lib/netappmine/linger-{uid}")
        """Exists if this installer enabled lingering, so that `uninstall` disables it only in that case."""
        self._units_by_symlink = {
            SYSTEM_UNIT_DIRECTORY / "sockets.target.wants" / self._socket_unit.name: self._socket_unit,
            USER_UNIT_DIRECTORY / "default.target.wants" / self._monitor_unit.name: self._monitor_unit,
        }

    def install(self, linger: bool | None = None) -> None:
        """Write and start the units. `linger` sets whether they run while the user is logged out; None keeps that."""
        if self._is_running_system and not service_state.has_systemd():
            raise UserError("the service needs systemd; without it, `netappmine monitor` asks through sudo")
        os.umask(0o022)
        interpreter_path, package_directories = self._prepare_trusted_runtime()
        helper_command = build_python_command(HELPER_ENTRY_MODULE, str(interpreter_path), package_directories)
        monitor_command = build_command("monitor", "--via", "service", "--stay", "--wait")
        template_values = {
            "uid": self._uid,
            "library_directory": _get_library_directory(interpreter_path),
            "socket_path": get_service_socket_path(self._uid),
            "helper_command": format_exec_line(helper_command),
            "interpreter": format_exec_line(monitor_command[:1]),
            "monitor_command": format_exec_line(monitor_command),
        }
        for unit, template in (
            (self._socket_unit, SOCKET_UNIT_TEMPLATE),
            (self._helper_unit, HELPER_UNIT_TEMPLATE),
            (self._monitor_unit, MONITOR_UNIT_TEMPLATE),
        ):
            unit_path = self._resolve_in_root(unit)
            unit_path.parent.mkdir(parents=True, exist_ok=True)
            unit_path.write_text(template.format_map(template_values))
        for symlink, unit in self._units_by_symlink.items():
            symlink_path = self._resolve_in_root(symlink)
            symlink_path.parent.mkdir(exist_ok=True)
            symlink_path.unlink(missing_ok=True)
            symlink_path.symlink_to(unit)
        if self._is_running_system:
            self._start_units()
            if linger is not None:
                self._set_lingering(linger)

    def uninstall(self) -> None:
        """Stop and delete the units. The shared runtime copy is deleted with the last user's units."""
        can_use_systemd = self._is_running_system and service_state.has_systemd()
        if can_use_systemd and self._socket_unit.exists():
            with suppress(UserError):  # the user's systemd instance may be shutting down
                self._run_user_systemctl("stop", self._monitor_unit.name)
            _run_command("systemctl", "stop", self._socket_unit.name, self._helper_unit.name.replace("@", "@*"))
        socket_path = get_service_socket_path(self._uid)
        for path in (*self._units_by_symlink, self._socket_unit, self._helper_unit, self._monitor_unit, socket_path):
            self._resolve_in_root(path).unlink(missing_ok=True)
        if not any(self._resolve_in_root(SYSTEM_UNIT_DIRECTORY).glob("netappmine-*.socket")):
            for directory in (RUNTIME_DIRECTORY, socket_path.parent):
                shutil.rmtree(self._resolve_in_root(directory), ignore_errors=True)
        if can_use_systemd:
            _run_command("systemctl", "daemon-reload")
            with suppress(UserError):
                self._run_user_systemctl("daemon-reload")
            if self._linger_marker.exists():
                self._set_lingering(False)

    def _resolve_in_root(self, absolute_path: Path) -> Path:
        return self._root / absolute_path.relative_to("/")

    def _start_units(self) -> None:
        _run_command("systemctl", "daemon-reload")
        _run_command("systemctl", "restart", self._socket_unit.name)
        if cause := check_helper_responds(get_service_socket_path(self._uid)):
            raise UserError(f"the helper does not start ({cause}); see `journalctl -u 'netappmine-*'`")
        self._run_user_systemctl("daemon-reload")
        self._run_user_systemctl("restart", self._monitor_unit.name)

    def _set_lingering(self, enabled: bool) -> None:
        if not enabled:
            self._linger_marker.unlink(missing_ok=True)
            with suppress(OSError):
                self._linger_marker.parent.rmdir()
        elif not service_state.is_lingering_enabled(self._get_user_name()):
            self._linger_marker.parent.mkdir(exist_ok=True)
            self._linger_marker.touch()
        _run_command("loginctl", "enable-linger" if enabled else "disable-linger", str(self._uid))

    def _get_user_name(self) -> str:
        return pwd.getpwuid(self._uid).pw_name

    def _run_user_systemctl(self, *arguments: str) -> None:
        """Run `systemctl --user ARGUMENTS` as the user. Do nothing if the user's systemd instance is not running."""
        xdg_runtime_directory = Path(f"/run/user/{self._uid}")
        if (xdg_runtime_directory / "systemd/private").exists():
            prefix = ["runuser", "-u", self._get_user_name(), "--", "env", f"XDG_RUNTIME_DIR={xdg_runtime_directory}"]
            _run_command(*prefix, "systemctl", "--user", *arguments)

    def _prepare_trusted_runtime(self) -> tuple[Path, list[Path] | None]:
        """Return an interpreter and package directories that only root can modify, and copy them if necessary.

        The directories are None if the installed packages can be used where they are.
        """
        interpreter_path = runtime_copy.get_interpreter_path()
        is_trusted = runtime_copy.is_trusted_system_path
        is_interpreter_trusted = is_trusted(interpreter_path) and is_trusted(runtime_copy.get_stdlib_path())
        if is_interpreter_trusted and all(map(is_trusted, {path.parent for path in find_package_paths()})):
            return interpreter_path, None

        runtime_directory = self._resolve_in_root(RUNTIME_DIRECTORY)
        runtime_directory.parent.mkdir(parents=True, exist_ok=True)
        if writable_path := runtime_copy.find_non_root_writable_path(runtime_directory.parent, self._root):
            raise UserError(
                f"{writable_path} can be changed by others than root, so the helper cannot be installed under it"
            )
        staging_directory = runtime_directory.with_suffix(".new")
        shutil.rmtree(staging_directory, ignore_errors=True)
        for path in find_package_paths():
            runtime_copy.copy_contents(path, staging_directory / PACKAGES_DIRECTORY.name / path.name)
        if not is_interpreter_trusted:
            staged_interpreter_path = runtime_copy.copy_interpreter(staging_directory / "python")
            interpreter_path = RUNTIME_DIRECTORY / staged_interpreter_path.relative_to(staging_directory)
        (staging_directory / FINGERPRINT_PATH.name).write_text(service_state.compute_code_fingerprint())
        shutil.rmtree(runtime_directory, ignore_errors=True)
        staging_directory.rename(runtime_directory)
        if restorecon := shutil.which("restorecon"):  # under SELinux, new files inherit their directory's label
            subprocess.run([restorecon, "-R", runtime_directory])
        _precompile_helper_modules(
            interpreter_path if is_interpreter_trusted else self._resolve_in_root(interpreter_path),
            self._resolve_in_root(PACKAGES_DIRECTORY),
        )
        return interpreter_path, [PACKAGES_DIRECTORY]


def _precompile_helper_modules(interpreter_path: Path, packages_directory: Path) -> None:
    """Write the bytecode now. The sandboxed helper cannot, and would compile its modules at every start."""
    script = f"import sys; sys.path += sys.argv[1:]; import {', '.join(HELPER_MODULES)}"
    environment = {"LD_LIBRARY_PATH": str(_get_library_directory(interpreter_path))}
    subprocess.run([interpreter_path, "-IS", "-c", script, packages_directory], env=environment, cwd="/")


def _get_library_directory(interpreter_path: Path) -> Path:
    return interpreter_path.parents[1] / "lib"


def _run_command(*command: str) -> None:
    result = subprocess.run(command, capture_output=True, text=True, cwd="/")
    if result.returncode:
        raise UserError(f"{' '.join(command)} failed: {result.stderr.strip()}")
