import pytest

from netappmine.system import qt_libraries


@pytest.mark.linux
def test_install_command_names_only_missing_libraries_of_qt_platform(monkeypatch):
    monkeypatch.setattr(qt_libraries, "QT_LIBRARY_PACKAGES", {})
    monkeypatch.setattr(qt_libraries, "X11_LIBRARY_PACKAGES", {"libc.so.6": "libc6", "libabsent.so.0": "libabsent0"})
    monkeypatch.setenv("QT_QPA_PLATFORM", "xcb")
    install_command = qt_libraries.get_library_install_command()
    assert "libabsent" in install_command
    assert "libc" not in install_command
    monkeypatch.setenv("QT_QPA_PLATFORM", "wayland")
    assert qt_libraries.get_library_install_command() == ""
