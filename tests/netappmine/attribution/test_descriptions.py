import shutil

import pytest

from capture.process import Process
from netappmine.attribution import descriptions
from netappmine.attribution.descriptions import describe_applications
from netappmine.attribution.desktop_entries import DesktopDescriptions, DesktopEntry
from netappmine.attribution.identity import identify_application
from netappmine.model.applications import Application, Program
from sample_pcaps.synthesis import PlannedConnection
from tests.support.captures import REMOTE_IP, START_SECONDS, synthesize_capture
from tests.support.commands import read_json_rows, run_netappmine


@pytest.fixture(autouse=True)
def no_desktop_entries(monkeypatch):
    monkeypatch.setattr(descriptions, "_load_desktop_descriptions", lambda: DesktopDescriptions([]))


def describe_process(path, args=(), **provenance):
    app = identify_application(Process(1, path, args=args))
    return describe_applications({app: Program(app.path, path, **provenance)}).get(app, (None, None))


@pytest.mark.parametrize(
    ("path", "expected_class"),
    [
        (r"C:\Windows\System32\CompatTelRunner.exe", "system-service"),
        (r"C:\Users\a\AppData\Local\Google\Chrome\Application\chrome.exe", "browser"),
        ("/Applications/Google Chrome.app/Contents/MacOS/Google Chrome", "browser"),
        ("/usr/lib/git-core/git-remote-https", "tool"),
        ("/usr/bin/python3.12", "interpreter"),
    ],
)
def test_installed_program_is_described_by_the_catalog(path, expected_class):
    description, program_class = describe_process(path)
    assert description
    assert program_class == expected_class


@pytest.mark.parametrize(
    "path",
    [
        r"C:\Users\a\AppData\Roaming\Vendor\svchost.exe",
        r"C:\Windows\svchost.exe",
        r"C:\Windows\Temp\svchost.exe",
        r"C:\Users\Public\chrome.exe",
        r"\\server\share\firefox.exe",
        "/home/a/Downloads/firefox",
        "/home/a/bin/systemd",
        "/tmp/firefox",
        "/opt/svchost",
    ],
)
def test_borrowed_name_has_no_description(path):
    assert describe_process(path) == (None, None)


def test_modified_file_has_no_description():
    assert describe_process("/usr/bin/curl", package="dpkg curl", origin="modified") == (None, None)


@pytest.mark.skipif(not shutil.which("dpkg-query"), reason="needs dpkg-query")
def test_package_summary_precedes_the_catalog_but_does_not_describe_a_module(tmp_path, monkeypatch):
    (tmp_path / "status").write_text(
        "Package: snake\nStatus: install ok installed\nArchitecture: all\nVersion: 1\nMaintainer: none\n"
        "Description: interactive language\n A longer text.\n"
    )
    monkeypatch.setenv("DPKG_ADMINDIR", str(tmp_path))
    provenance = {"package": "dpkg snake", "origin": "packaged"}

    assert describe_process("/usr/bin/python3", **provenance) == ("Interactive language", "interpreter")
    assert describe_process("/usr/bin/python3", ("python3", "-m", "notes"), **provenance) == (None, None)
    assert describe_process("/usr/bin/python3", package="dpkg removed", origin="packaged")[0] == "Python interpreter"


def test_desktop_entry_describes_only_the_program_that_it_launches():
    desktop_descriptions = DesktopDescriptions(
        [
            DesktopEntry("notes", "Notes", "", ("/usr/bin/notes", "%U"), True, "Take notes."),
            DesktopEntry("notes-todo", "To do", "", ("/usr/bin/notes", "--app-id=todo"), True, "List tasks"),
        ]
    )
    paths = ["/usr/bin/notes", "/usr/lib/notes/notes", "/home/a/notes"]
    actual = [desktop_descriptions.get_description(Application(path, "notes", path)) for path in paths]
    assert actual == ["Take notes", "Take notes", ""]


def test_commands_show_the_description(tmp_path):
    capture_path = tmp_path / "capture.pcapng"
    process = Process(7, r"C:\Windows\System32\smartscreen.exe")
    capture_path.write_bytes(synthesize_capture([PlannedConnection(process, START_SECONDS, REMOTE_IP)]))
    expected = {"description": "Checks the reputation of files and sites", "program_class": "system-service"}

    for row in (
        *read_json_rows("apps", capture_path),
        *read_json_rows("profile", capture_path, "--app", "smartscreen"),
    ):
        assert row.items() >= expected.items()
    assert expected["description"] in run_netappmine("profile", capture_path, "--app", "smartscreen").stdout
