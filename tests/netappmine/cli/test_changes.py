"""The `changes` command, first-seen times in `profile` and `report`, and English times in `forget`."""

import csv
import time

import pytest

from capture.process import Process
from sample_pcaps.synthesis import PlannedConnection
from tests.support.captures import MAILER, REMOTE_IP, START_SECONDS, store_planned_connections
from tests.support.commands import read_json_rows, run_netappmine

HOUR = 3600
DAY = 24 * HOUR
ARRIVAL_SECONDS = START_SECONDS + 6 * DAY + 5 * HOUR
MAIL_CHECKS = [PlannedConnection(MAILER, START_SECONDS + HOUR * hour, REMOTE_IP, "mail.example") for hour in range(168)]
TELEMETRY = PlannedConnection(MAILER, ARRIVAL_SECONDS, "203.0.113.9", "o1.ingest.sentry.io")


def store_history(path, connections):
    store_planned_connections(connections, path).database.close()
    return path


@pytest.fixture
def database_path(tmp_path):
    arrival = PlannedConnection(Process(9, "/usr/bin/notes"), ARRIVAL_SECONDS + 60, REMOTE_IP, "notes.example")
    return store_history(tmp_path / "a.db", [*MAIL_CHECKS, TELEMETRY, arrival])


def test_default_period_is_the_last_day_of_the_history(database_path):
    rows = read_json_rows("changes", database_path)
    assert [(row["change"], row["hosts"], row["purpose"]) for row in rows] == [
        ("new-application", ["notes.example"], None),
        ("new-destination", ["o1.ingest.sentry.io"], "telemetry"),
    ]
    csv_rows = csv.DictReader(run_netappmine("changes", database_path, "--csv", "--app", "notes").stdout.splitlines())
    assert [row["summary"] for row in csv_rows] == [rows[0]["summary"]]


def test_quiet_period_has_a_summary_of_its_activity(database_path):
    until = START_SECONDS + 4 * DAY
    output = run_netappmine("changes", database_path, "--since", until - 8 * HOUR, "--until", until).stdout
    for expected in ("Nothing changed.", "1 application made 8 connections.", "No alarms, nothing blocked.", "mail."):
        assert expected in output


def test_period_outside_the_history_or_at_its_start_is_explained(database_path):
    assert "Nothing was monitored" in run_netappmine("changes", database_path, "--since", "2100-01-01").stderr
    assert "no earlier history" in run_netappmine("changes", database_path, "--since", 1).stdout


def test_unseen_lists_each_change_once(database_path):
    assert [len(read_json_rows("changes", database_path, "--unseen")) for _ in range(2)] == [2, 0]
    assert len(read_json_rows("changes", database_path)) == 2


def test_long_list_is_truncated_unless_all_is_given(tmp_path):
    arrivals = [
        PlannedConnection(Process(index, f"/usr/bin/tool{index}"), ARRIVAL_SECONDS + index, REMOTE_IP, "a.example")
        for index in range(1, 14)
    ]
    path = store_history(tmp_path / "a.db", [*MAIL_CHECKS, *arrivals])
    output = run_netappmine("changes", path).stdout
    assert (output.count(" is new "), "and 3 more; --all" in output) == (10, True)
    assert run_netappmine("changes", path, "--all").stdout.count(" is new ") == 13


def test_profile_and_report_mark_new_destinations(database_path):
    [profile] = read_json_rows("profile", database_path)
    times = {
        host["name"]: (round(host["first_seen"]), host["new"]) for row in profile["domains"] for host in row["hosts"]
    }
    assert times["mail.example"] == (START_SECONDS, False)
    assert times["o1.ingest.sentry.io"] == (ARRIVAL_SECONDS, True)
    [later_profile] = read_json_rows("profile", database_path, "--since", ARRIVAL_SECONDS + HOUR)
    assert [(round(row["first_seen"]), row["new"]) for row in later_profile["domains"]] == [(START_SECONDS, False)]
    assert run_netappmine("report", database_path).stdout.count('<span class="new">new</span>') == 2


@pytest.mark.parametrize(
    ("option", "text", "expected_count"),
    [("--since", "2 hours ago", 2), ("--since", "last week", 3), ("--until", "last monday", 3), ("--since", "soon", 3)],
)
def test_forget_erases_only_an_unambiguous_period(tmp_path, option, text, expected_count):
    start_times = [int(time.time()) - age for age in (30 * DAY, 3 * HOUR, HOUR)]
    path = store_history(tmp_path / "a.db", [PlannedConnection(MAILER, start, REMOTE_IP) for start in start_times])
    result = run_netappmine("forget", "--db", path, "--yes", option, text)
    assert (result.returncode == 0) == (expected_count < 3)
    assert len(read_json_rows("connections", path)) == expected_count
