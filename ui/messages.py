"""The IPC messages between the tray application and its clients: the window process, and a second launch.

There is one tray application for each history. A second launch only asks it to show the window.
The window runs in its own process, so that all its memory is released when it closes.
The tags are explicit, because a newly installed release may talk to a tray application of the previous one.
"""

from pathlib import Path

from msgspec import Struct

from netappmine.daemon.ipc.monitor_protocol import (
    AnswerQuestion,
    MonitorStatus,
    ReloadSettings,
    SetPaused,
    SetRecording,
    SuspendRules,
)
from netappmine.store.paths import get_sidecar_path

LEARNED_REVIEW_ID = "learned"
"""Replaces a finding id as the subject of the Findings page, to select the review of learned routines."""


class ShowWindow(Struct, frozen=True, tag="Show"):
    """Open or raise the window. If `page` is set, switch to it and pass it `subject`."""

    page: str = ""
    subject: str = ""
    activation_token: str = ""
    """Lets the window take the focus on Wayland."""


class AttachWindow(Struct, tag="Attach"):
    """Register the sender as the window process."""


class StartMonitor(Struct, tag="Start"):
    """Start a monitor, or make the running one reload its settings."""


class InstallService(Struct, tag="SetUp"):
    """Install or update the service, which prompts for a password, and then start monitoring."""

    always: bool | None = None
    """Whether the service also runs while the user is logged out. None keeps the current setting."""


class QuitApplication(Struct, tag="Quit"):
    """Make the receiving process exit."""


MonitorRequest = (
    StartMonitor | InstallService | SetPaused | SetRecording | ReloadSettings | SuspendRules | AnswerQuestion
)
TrayMessage = ShowWindow | AttachWindow | QuitApplication | MonitorRequest
"""What the tray application receives."""
WindowMessage = ShowWindow | MonitorStatus | QuitApplication
"""What the window process receives."""


def get_tray_socket_path(database_path: Path) -> Path:
    return get_sidecar_path(database_path, "tray")
