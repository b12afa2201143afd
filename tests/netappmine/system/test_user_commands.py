"""Which alarm commands may run."""

import os

import pytest

from netappmine.model.errors import UserError
from netappmine.store.paths import get_settings_path
from netappmine.store.settings import Settings, save_settings
from netappmine.system.user_commands import resolve_command

pytestmark = pytest.mark.linux

OTHER_UID = 65534


@pytest.fixture
def script(tmp_path, monkeypatch):
    """An executable file that is reached through two links: first/link, second/link and third/script."""
    save_settings(Settings())
    monkeypatch.chdir(tmp_path)
    for name in ("first", "second", "third"):
        (tmp_path / name).mkdir(0o755)
    (tmp_path / "third/script").touch(0o755)
    (tmp_path / "second/link").symlink_to("../third/script")
    (tmp_path / "first/link").symlink_to(tmp_path / "second/link")
    return str(tmp_path / "first/link")


@pytest.mark.parametrize(
    ("command", "message"),
    [(["./third/script"], "relative path"), (["/"], "not an executable"), ([""], "not an"), (["sh", "a\0"], "NUL")],
)
def test_invalid_command_is_rejected_with_the_cause(script, command, message):
    with pytest.raises(UserError, match=message):
        resolve_command(command)


def test_home_directory_is_expanded_only_in_the_program(script, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    assert resolve_command(["~/first/link", "~", "x" * 5000]) == [script, "~", "x" * 5000]


@pytest.mark.parametrize("change", [lambda path: os.chown(path, OTHER_UID, -1), lambda path: path.chmod(0o777)])
@pytest.mark.parametrize("name", ["first", "second", "third", "third/script", "settings"])
def test_root_refuses_a_command_that_another_user_can_replace(script, tmp_path, name, change):
    if os.geteuid():
        pytest.skip("needs root")
    commands = [script], ["sh", script]
    assert all(map(resolve_command, commands))
    change(get_settings_path() if name == "settings" else tmp_path / name)
    for command in commands:
        with pytest.raises(UserError, match=f"another user can modify .*{name}"):
            resolve_command(command)
