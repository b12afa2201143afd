"""The commands that show purposes and companies."""

import csv

import pytest

from capture.process import Process
from sample_pcaps.synthesis import PlannedConnection, derive_address
from tests.support.captures import START_SECONDS, store_planned_connections
from tests.support.catalog import write_user_file
from tests.support.commands import read_json_rows, run_netappmine

TELEMETRY_HOST = "vortex-win.data.microsoft.com"
HOSTS_BY_APP = {
    "editor": [TELEMETRY_HOST, "notes.example"],
    "player": ["doubleclick.net", "doubleclick.net", TELEMETRY_HOST, "www.google.com"],
    "updater": ["deb.debian.org"],
}


@pytest.fixture(scope="module")
def database_path(tmp_path_factory):
    """The connections of `HOSTS_BY_APP` one minute apart, and then one of `updater` to an unnamed NTP server."""
    app_host_pairs = [(app, host) for app, hosts in HOSTS_BY_APP.items() for host in hosts]
    processes = {app: Process(pid, f"/usr/bin/{app}") for pid, app in enumerate(HOSTS_BY_APP, 100)}
    connections = [
        PlannedConnection(processes[app], START_SECONDS + 60 * index, derive_address(host), host)
        for index, (app, host) in enumerate(app_host_pairs)
    ]
    ntp = PlannedConnection(processes["updater"], START_SECONDS + 600, "203.0.113.9", port=123, is_udp=True)
    path = tmp_path_factory.mktemp("catalog") / "history.db"
    store_planned_connections([*connections, ntp], path).database.close()
    return path


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("--purpose ads --purpose time", [("ads", "Google"), ("ads", "Google"), ("time", None)]),
        ("--purpose unknown", [(None, None)]),
        ("--company google", [("ads", "Google"), ("ads", "Google"), ("content", "Google")]),
        ("--company Microsoft --purpose telemetry --app editor", [("telemetry", "Microsoft")]),
    ],
)
def test_connections_are_filtered_by_purpose_and_company(database_path, arguments, expected):
    rows = read_json_rows("connections", database_path, *arguments.split())
    assert [(row["purpose"], row["company"]) for row in rows] == expected


def test_csv_and_text_have_purpose_and_company(database_path):
    row = next(csv.DictReader(run_netappmine("connections", database_path, "--csv").stdout.splitlines()))
    assert (row["purpose"], row["company"]) == ("telemetry", "Microsoft")
    assert "telemetry  Microsoft" in run_netappmine("connections", database_path).stdout


def test_privacy_ranks_applications_by_tracking_connections(database_path):
    rows = read_json_rows("privacy", database_path)
    fields = ("app", "connections", "telemetry_connections", "ads_connections", "share", "companies")
    assert [tuple(map(row.get, fields)) for row in rows] == [
        ("player", 3, 1, 2, 0.75, ["Google", "Microsoft"]),
        ("editor", 1, 1, 0, 0.5, ["Microsoft"]),
    ]
    [connection] = read_json_rows("connections", database_path, "--app", "editor", "--purpose", "telemetry")
    assert (rows[1]["bytes_out"], rows[1]["bytes_in"]) == (connection["bytes_out"], connection["bytes_in"])


def test_privacy_respects_application_and_period(database_path):
    [row] = read_json_rows("privacy", database_path, "--app", "player", "--since", START_SECONDS + 200)
    assert (row["hosts"], row["share"]) == ([TELEMETRY_HOST], 0.5)
    result = run_netappmine("privacy", database_path, "--app", "updater")
    assert (result.stdout, result.returncode) == ("", 0)
    assert "no connections to known telemetry" in result.stderr


def test_user_file_applies_to_stored_connections_and_invalid_one_is_reported(database_path):
    write_user_file("destinations", '[[group]]\nentry = [{ purpose = "ads", hosts = ["notes.example"] }]')
    invalid_path = write_user_file("destinations", "\n[[group", "invalid.toml")
    result = run_netappmine("connections", database_path, "--purpose", "ads")
    assert result.returncode == 0
    assert f"{invalid_path}, line 2: " in result.stderr
    assert "notes.example" in result.stdout
    assert "doubleclick.net" in result.stdout
    result = run_netappmine("catalog")
    assert result.returncode == 1
    assert f"{invalid_path}, line 2: " in result.stderr


def test_catalog_shows_each_entry_with_its_file():
    path = write_user_file("destinations", '[[group]]\nentry = [{ purpose = "sync", hosts = ["notes.example"] }]')
    names = ["https://A.notes.example:8443/x", r"C:\Windows\System32\svchost.exe", "a.github.io", "[unlisted"]
    own, program, tenant, unknown = read_json_rows("catalog", *names)
    assert (own["purpose"], own["pattern"], own["file"]) == ("sync", "notes.example", str(path))
    assert (program["kind"], program["class"]) == ("program", "system-service")
    assert program["file"].endswith("windows.toml")
    assert (tenant["shared"], tenant["purpose"], tenant["company"]) == (True, None, None)
    assert unknown["kind"] is None
    output = run_netappmine("catalog", *names).stdout
    assert "If blocked   Files and settings are no longer synchronized" in output
    assert "[unlisted  not in the catalog" in output
