import pytest

from netappmine.daemon.monitor import core
from netappmine.daemon.monitor.jobs import coordinator, detection, maintenance, provenance, runner, store
from tests.support.scripted_monitor import MonitorFixture

SHORT_INTERVAL_SECONDS = 0.05


@pytest.fixture
def monitor(tmp_path, monkeypatch):
    """A monitor that is not yet started, with its intervals and timeouts shortened."""
    for module, constant_name in (
        (coordinator, "DETECTION_DELAY_SECONDS"),
        (core, "PERIODIC_CHECK_INTERVAL_SECONDS"),
        (detection, "IDLE_INTERVAL_SECONDS"),
        (maintenance, "MAINTENANCE_INTERVAL_SECONDS"),
        (provenance, "IDLE_INTERVAL_SECONDS"),
        (runner, "BUSY_TIMEOUT_SECONDS"),
        (runner, "UNEXPECTED_ERROR_RETRY_SECONDS"),
        (runner, "USER_ERROR_RETRY_SECONDS"),
        (store, "IDLE_INTERVAL_SECONDS"),
    ):
        monkeypatch.setattr(module, constant_name, SHORT_INTERVAL_SECONDS)
    with MonitorFixture(tmp_path / "data/history.db") as monitor_fixture:
        yield monitor_fixture
