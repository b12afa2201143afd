"""Options, markers and fixtures that all tests share."""

import os
import shutil
import signal
import subprocess
import sys

import pytest
from hypothesis import settings

from netappmine.catalog.loading import reload_if_changed
from netappmine.store.paths import get_history_path, get_settings_path
from tests.support.prerequisites import skip_if_missing
from tests.support.testbed import Testbed, find_missing_prerequisites

settings.register_profile("quick", max_examples=150, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")

# The offscreen platform has no window manager, and warns whenever Qt itself sizes a dialog or opens a popup.
# Any other Qt warning still fails its test.
OFFSCREEN_WARNING_PATTERN = r"^This plugin does not support (propagateSizeHints\(\)|raise\(\)|grabbing the keyboard)$"


def is_offscreen(config):
    return config.getoption("offscreen") or not shutil.which("Xvfb")


def pytest_collection_modifyitems(config, items):
    if is_offscreen(config):
        for item in items:
            item.add_marker(pytest.mark.qt_log_ignore(OFFSCREEN_WARNING_PATTERN, extend=True))


def pytest_addoption(parser):
    parser.addoption("--snapshot", action="store_true", help="rewrite the golden files and the expected findings")
    parser.addoption("--offscreen", action="store_true", help="use Qt's offscreen platform instead of Xvfb")
    parser.addoption("--screenshots", metavar="DIRECTORY", help="save screenshots of the widgets under test")


def pytest_runtest_setup(item):
    if item.get_closest_marker("linux") and sys.platform != "linux":
        pytest.skip("needs Linux")
    if item.get_closest_marker("posix") and os.name != "posix":
        pytest.skip("needs a POSIX system")
    programs = [program for marker in item.iter_markers("needs") for program in marker.args]
    skip_if_missing([program for program in programs if not shutil.which(program)])


@pytest.fixture(autouse=True)
def private_home(tmp_path, monkeypatch):
    """Redirect the history and settings to `tmp_path`, so that no test reads or changes the user's."""
    for variable in ("XDG_DATA_HOME", "XDG_CONFIG_HOME", "XDG_STATE_HOME"):
        monkeypatch.setenv(variable, str(tmp_path / variable.lower()))
    for variable in ("WIN_PD_OVERRIDE_APPDATA", "WIN_PD_OVERRIDE_LOCAL_APPDATA"):
        monkeypatch.setenv(variable, str(tmp_path / "appdata"))
    assert get_settings_path().is_relative_to(tmp_path)
    assert get_history_path().is_relative_to(tmp_path)
    reload_if_changed()  # discards an earlier test's catalog files


@pytest.fixture
def testbed(tmp_path):
    skip_if_missing(find_missing_prerequisites())
    with Testbed(tmp_path) as testbed:
        yield testbed


@pytest.fixture(scope="session")
def display(tmp_path_factory, pytestconfig):
    """The name of a private X display, or None if Qt uses its offscreen platform."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_RUNTIME_DIR", str(tmp_path_factory.mktemp("run")))
        patch.delenv("WAYLAND_DISPLAY", raising=False)
        patch.setenv("DBUS_SESSION_BUS_ADDRESS", "disabled:")
        if is_offscreen(pytestconfig):
            yield None
            return
        command = ["Xvfb", "-displayfd", "1", "-noreset", "-screen", "0", "1400x900x24"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
            display_name = f":{server.stdout.readline().strip()}"
            patch.setenv("DISPLAY", display_name)
            yield display_name
            server.terminate()


@pytest.fixture(scope="session", autouse=True)
def restore_sigint_handler():
    """A shell makes its background jobs ignore SIGINT, and the commands that tests interrupt would inherit that."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
