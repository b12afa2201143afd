"""The entry point of `netappmine gui`: run Qt as the tray application or as a window process."""

import gc
import os
import signal
import socket
import sys
from collections.abc import Sequence
from pathlib import Path

from PySide6.QtCore import QSocketNotifier
from PySide6.QtWidgets import QApplication

from netappmine.daemon.ipc import transport
from netappmine.model.errors import UserError
from netappmine.store.paths import get_history_path
from netappmine.system import upgrades
from ui.messages import ShowWindow, TrayMessage, WindowMessage, get_tray_socket_path
from ui.theme import ThemeWatcher
from ui.widgets import icons

GC_THRESHOLD = 5000
"""The other commands almost disable cyclic garbage collection, but this process runs for weeks."""


def run_application(source: Sequence[Path], hidden: bool, as_window: bool) -> None:
    """Run until the user quits.

    With `source`, open a window on those files. With `as_window`, run the window of the running tray application.
    Otherwise start the tray application, or ask the running one to show its window unless `hidden` is set.
    """
    tray_channel = (
        None if source else transport.connect_channel(get_tray_socket_path(get_history_path()), WindowMessage)
    )
    if source or as_window:
        _run_window_process(source, tray_channel)
    elif tray_channel:
        with tray_channel:
            if not hidden:
                tray_channel.send(ShowWindow(activation_token=_get_activation_token()))
    else:
        _run_tray_process(hidden)


def _run_window_process(
    source: Sequence[Path], tray_channel: transport.Channel[WindowMessage, TrayMessage] | None
) -> None:
    # These would add 4 MB to the tray process.
    from ui.widgets.flat_style import install_flat_style
    from ui.window.window_registry import WindowRegistry

    qt_app = _create_qt_application()
    install_flat_style()
    registry = WindowRegistry()
    if source:
        registry.open_window(source)
    elif tray_channel:
        registry.attach_to_tray(tray_channel, get_history_path())
    else:
        raise UserError("the tray application is not running")
    _run_event_loop(qt_app)
    registry.close()


def _run_tray_process(hidden: bool) -> None:
    from ui.tray.tray_application import TrayApplication  # would add 5% to the import time of a window process

    qt_app = _create_qt_application()
    tray_application = TrayApplication(get_history_path(), hidden)
    _run_event_loop(qt_app)
    tray_application.close()
    if tray_application.needs_restart:
        upgrades.restart_process("gui", "--hidden")


def _create_qt_application() -> QApplication:
    qt_app = QApplication(sys.argv[:1])
    qt_app.setApplicationName("netappmine")
    qt_app.setDesktopFileName("netappmine")
    qt_app.setWindowIcon(icons.get_logo_icon())
    qt_app.setQuitOnLastWindowClosed(False)
    ThemeWatcher(qt_app)
    return qt_app


def _get_activation_token() -> str:
    """Return the launcher's activation token. Before GLib 2.76, launchers set only X11's DESKTOP_STARTUP_ID."""
    return os.environ.get("XDG_ACTIVATION_TOKEN") or os.environ.get("DESKTOP_STARTUP_ID", "")


def _run_event_loop(qt_app: QApplication) -> None:
    """Run Qt's event loop until the application exits, or SIGINT or SIGTERM arrives."""
    gc.freeze()
    gc.set_threshold(GC_THRESHOLD)
    # Python runs no signal handler while Qt waits for events, so signals reach Qt through a socket.
    read_socket, write_socket = socket.socketpair()
    with read_socket, write_socket:
        write_socket.setblocking(False)
        signal.set_wakeup_fd(write_socket.fileno())
        notifier = QSocketNotifier(read_socket.fileno(), QSocketNotifier.Type.Read)
        notifier.activated.connect(lambda: qt_app.exit())
        for signal_number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(signal_number, lambda *_: None)
        qt_app.exec()
        notifier.setEnabled(False)
        signal.set_wakeup_fd(-1)
