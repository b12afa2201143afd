import re

import pytest

from netappmine.model.errors import UserError
from netappmine.store.atomic_files import write_private_file
from netappmine.store.paths import get_settings_path
from netappmine.store.settings import Settings, SettingsFile, load_settings, save_settings


def test_save_settings_writes_only_changed_keys_and_round_trips():
    settings = Settings(interfaces=("wlan0",), keep_days=7)
    save_settings(settings)
    assert load_settings() == settings
    assert re.findall(r"^\w+", get_settings_path().read_text(), re.MULTILINE) == ["interfaces", "keep_days"]


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ("keep_days = 0", "keep_days must be a whole number above 0"),
        ("keep_days = true", "keep_days must be a whole number above 0"),
        ("max_megabytes = 10_000_000", "max_megabytes must be a whole number above 0 and at most 9999999"),
        ('interfaces = "wlan0"', "interfaces must be a list of names"),
        ('interfaces = ["wlan0", 2]', "interfaces must be a list of names"),
        ('probe = "no"', "probe must be true or false"),
        ("learning = 2026-03-02", "learning must be text in quotes"),
        ('learning = "soon"', "learning: 'soon' is not a duration"),
        ('theme = "pink"', "theme must be one of 'system', 'light', 'dark'"),
        ('alarm_command = "notify | mail"', "alarm_command must be a list of a program and its arguments"),
        ("alarm_timeout_seconds = 3601", "alarm_timeout_seconds must be a whole number above 0 and at most 3600"),
        ("keepdays = 3", "no setting 'keepdays'; there are interfaces, cgroup"),
        ("probe = ", "line 1"),
    ],
)
def test_load_settings_names_the_invalid_key_or_line(text, expected_message):
    write_private_file(get_settings_path(), text + "\n")
    with pytest.raises(UserError, match=expected_message):
        load_settings()


def test_settings_file_keeps_the_last_valid_settings_after_a_failed_reload():
    settings_file = SettingsFile({"probe": False})
    save_settings(Settings(keep_days=7))
    settings_file.reload()
    write_private_file(get_settings_path(), "keep_days = -1")
    settings_file.reload()
    assert settings_file.current == Settings(keep_days=7, probe=False)
    assert "keep_days" in settings_file.error_message
