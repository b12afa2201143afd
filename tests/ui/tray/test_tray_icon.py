import pytest

from netappmine.daemon.ipc.monitor_protocol import ActiveFinding, SetPaused
from netappmine.model.findings import MEDIUM
from ui.tray.tray_icon import TrayIcon


def test_tray_icon_has_a_distinct_icon_and_tooltip_for_each_state(monitor):
    tray_icon = TrayIcon(monitor)
    icon_keys = set()
    tooltips = set()
    for state in ("trouble", "paused", "watching"):
        monitor.set_state(state)
        icon_keys.add(tray_icon.icon().cacheKey())
        tooltips.add(tray_icon.toolTip())
    assert len(icon_keys) == len(tooltips) == 3


def test_tray_menu_pauses_a_running_monitor(monitor):
    tray_icon = TrayIcon(monitor)
    monitor.set_state("watching")
    next(action for action in tray_icon.contextMenu().actions() if "Pause" in action.text()).trigger()
    assert monitor.requests == [SetPaused()]


@pytest.mark.parametrize(
    ("is_flagged", "expected_text"), [(False, "1 open alarm"), (True, "1 flagged finding still active")]
)
def test_tray_icon_has_a_badge_for_an_open_or_flagged_alarm(monitor, is_flagged, expected_text):
    tray_icon = TrayIcon(monitor)
    monitor.set_state("watching")
    plain_icon_key = tray_icon.icon().cacheKey()
    monitor.set_state("watching", findings=(ActiveFinding("a", MEDIUM, "", "", is_flagged=is_flagged),))
    assert tray_icon.icon().cacheKey() != plain_icon_key
    assert expected_text in tray_icon.toolTip()
