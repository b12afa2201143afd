"""Fixtures for real windows, on Xvfb or offscreen. No monitor is started, except inside a testbed."""

from contextlib import ExitStack, closing
from pathlib import Path

import pytest
from PySide6.QtCore import QCoreApplication, QEvent

from docs import screenshots
from tests.support.captures import synthesize_capture
from tests.support.paths import SAMPLES_DIRECTORY
from tests.ui.helpers import RecordingMonitorController, wait_until_idle
from tests.ui.notification_server import NotificationServer, PrivateBus
from ui.tray import notifier
from ui.tray.tray_application import create_notification_service
from ui.tray.tray_icon import TrayIcon
from ui.widgets.flat_style import install_flat_style
from ui.window.main_window import MainWindow


@pytest.fixture(scope="session")
def qapp_args(display):
    return ["netappmine", "-platform", "xcb" if display else "offscreen"]


@pytest.fixture(scope="session")
def qapp(qapp):
    install_flat_style()
    yield qapp
    qapp.shutdown()  # before the `display` fixture stops the X server


@pytest.fixture
def open_window(qtbot, tmp_path):
    """Open a window on a sample's name, a path or a list of planned connections, or on the history of `monitor`."""
    windows = []

    def open_window(source=None, monitor=None):
        if isinstance(source, list):
            capture_path = tmp_path / "planned.pcapng"
            capture_path.write_bytes(synthesize_capture(source))
            source = capture_path
        window = MainWindow((SAMPLES_DIRECTORY / source,) if source else (), monitor)
        windows.append(window)
        with qtbot.waitExposed(window):
            window.show()
        window.activateWindow()
        wait_until_idle(window)
        return window

    yield open_window
    for window in windows:
        window.source.close()
        window.deleteLater()
    QCoreApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)


@pytest.fixture
def monitor(qapp):
    return RecordingMonitorController()


@pytest.fixture
def private_bus(qapp, monkeypatch, tmp_path_factory):
    bus = PrivateBus(tmp_path_factory.mktemp("bus"))
    bus.start()
    monkeypatch.setenv("DBUS_SESSION_BUS_ADDRESS", bus.address)
    yield bus
    bus.stop()


@pytest.fixture
def start_notification_server(private_bus):
    with ExitStack() as stack:
        yield lambda: stack.enter_context(closing(NotificationServer()))


@pytest.fixture
def create_notifier(private_bus, monitor, monkeypatch):
    monkeypatch.setattr(notifier, "RETRY_INTERVAL_MS", 50)
    monkeypatch.setattr(notifier, "VIOLATION_INTERVAL_MS", 50)
    return lambda: notifier.Notifier(monitor, create_notification_service(TrayIcon(monitor, parent=monitor)))


@pytest.fixture
def save_screenshots(request):
    """With `--screenshots DIRECTORY`, save a widget in each theme and size. Otherwise do nothing."""
    output_directory = request.config.getoption("screenshots")

    def save_screenshots(widget, name):
        if output_directory:
            screenshots.save_all_variants(widget, Path(output_directory, name))

    return save_screenshots
