"""Check whether the user may capture packets, and give the command that grants the permission."""

import shlex
import shutil
import sys

from capture.live.client import select_route
from netappmine.model.errors import UserError
from netappmine.system.commands import build_privileged_command
from netappmine.system.service_state import has_systemd

PASSWORDLESS_ROUTES = ("direct", "service")
"""The routes to the helper that never prompt for a password."""


class CapturePermissionError(UserError):
    """The user may not capture packets. The command from `get_permission_fix_command` grants the permission."""


def get_permission_fix_command() -> str:
    """Return the shell command that grants the capture permission permanently."""
    if sys.platform == "darwin":
        return "brew install --cask wireshark-chmodbpf"
    if sys.platform == "win32":
        return "start https://npcap.com/#download"
    return shlex.join(build_privileged_command("sudo", "service", "install"))


def format_error_with_fix(error: UserError) -> str:
    """Return the message of `error`, followed by the fix if it is a `CapturePermissionError`."""
    if isinstance(error, CapturePermissionError):
        return f"{error}. To grant it permanently, run: {get_permission_fix_command()}"
    return str(error)


def can_install_service() -> bool:
    """Return whether the service can be installed from the desktop, which requires systemd and pkexec."""
    return sys.platform == "linux" and has_systemd() and bool(shutil.which("pkexec"))


def has_capture_permission() -> bool:
    """Return whether monitoring can start without a password prompt."""
    return select_route() in PASSWORDLESS_ROUTES
