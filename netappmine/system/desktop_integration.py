"""Install NetAppMine's menu and autostart entries, and read other applications' entries for their icons."""

import re
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import platformdirs

from netappmine.attribution.desktop_entries import DesktopEntry, read_desktop_entries
from netappmine.store.atomic_files import write_private_file
from netappmine.system.commands import build_command

if sys.platform == "win32":
    import winreg
elif sys.platform == "darwin":
    import plistlib

DESKTOP_ENTRY_TEMPLATE = """\
[Desktop Entry]
Type=Application
Name=NetAppMine
Comment=See what your programs habitually do on the network
TryExec={program}
Exec={command}
Icon=netappmine
Categories=System;Monitor;Network;
StartupNotify=true
StartupWMClass=netappmine
"""
MIME_TYPE_LINE = "MimeType=application/vnd.tcpdump.pcap;application/x-pcapng;\n"
SYSTEM_MENU_ENTRY_PATH = Path("/usr/share/applications/netappmine.desktop")
WINDOWS_RUN_KEY = r"Software\Microsoft\Windows\CurrentVersion\Run"
WINDOWS_RUN_VALUE_NAME = "NetAppMine"


def format_menu_entry(command: list[str]) -> str:
    """Return the desktop entry that opens the window. `command` is the argument vector that runs `netappmine`."""
    return _format_desktop_entry(command, "gui %F") + MIME_TYPE_LINE


def install_menu_entry(icon_svg: str) -> None:
    """Write the user's freedesktop menu entry and icon, unless a system package has installed an entry."""
    if sys.platform in ("win32", "darwin") or SYSTEM_MENU_ENTRY_PATH.exists():
        return
    data_directory = platformdirs.user_data_path()
    for path, text in (
        (data_directory / "applications/netappmine.desktop", format_menu_entry(build_command())),
        (data_directory / "icons/hicolor/scalable/apps/netappmine.svg", icon_svg),
    ):
        if not path.exists() or path.read_bytes() != text.encode():
            write_private_file(path, text)


def is_autostart_enabled() -> bool:
    """Return whether the tray application starts at login."""
    if sys.platform == "win32":
        with suppress(OSError), winreg.OpenKey(winreg.HKEY_CURRENT_USER, WINDOWS_RUN_KEY) as key:
            return bool(winreg.QueryValueEx(key, WINDOWS_RUN_VALUE_NAME))
        return False
    return _get_autostart_path().exists()


def set_autostart(enabled: bool) -> None:
    """Set whether the tray application starts at login."""
    command = build_command("gui", "--hidden")
    if sys.platform == "win32":
        command[0] = str(Path(command[0]).with_name("pythonw.exe"))  # pythonw opens no console window
        with winreg.CreateKey(winreg.HKEY_CURRENT_USER, WINDOWS_RUN_KEY) as key:
            if enabled:
                winreg.SetValueEx(key, WINDOWS_RUN_VALUE_NAME, 0, winreg.REG_SZ, subprocess.list2cmdline(command))
            elif is_autostart_enabled():
                winreg.DeleteValue(key, WINDOWS_RUN_VALUE_NAME)
    elif not enabled:
        _get_autostart_path().unlink(missing_ok=True)
    elif sys.platform == "darwin":
        launch_agent = {"Label": "netappmine", "ProgramArguments": command, "RunAtLoad": True}
        write_private_file(_get_autostart_path(), plistlib.dumps(launch_agent).decode())
    else:
        write_private_file(_get_autostart_path(), _format_desktop_entry(build_command(), "gui --hidden"))


def read_installed_applications() -> dict[str, DesktopEntry]:
    """Return the desktop entries by id, and by command name where the command's arguments launch nothing else."""
    entries = {}
    for entry in read_desktop_entries():
        entries[entry.id] = entry
        program, *arguments = entry.command or [""]
        if all(argument.startswith(("%", "--")) and "=" not in argument for argument in arguments):
            entries.setdefault(program.rpartition("/")[2], entry)
    return entries


def _get_autostart_path() -> Path:
    if sys.platform == "darwin":
        return Path.home() / "Library/LaunchAgents/netappmine.plist"
    return platformdirs.user_config_path() / "autostart/netappmine.desktop"


def _format_desktop_entry(command: list[str], unquoted_arguments: str) -> str:
    return DESKTOP_ENTRY_TEMPLATE.format(
        program=_escape_string_value(command[0]),
        command=" ".join([*map(_quote_exec_argument, command), unquoted_arguments]),
    )


def _quote_exec_argument(argument: str) -> str:
    """Apply the Desktop Entry Specification's two levels of escaping: within the quotes, then as a string value."""
    escaped = re.sub(r'["`$\\]', r"\\\g<0>", argument)
    return '"' + _escape_string_value(escaped).replace("%", "%%") + '"'


def _escape_string_value(value: str) -> str:
    return value.replace("\\", "\\\\")
