import pytest

from capture.process import Process
from netappmine.concepts.time_units import DAY, HOUR, SECOND
from netappmine.model.time_periods import Period
from netappmine.model.traffic import QueryScope
from sample_pcaps.synthesis import PlannedConnection
from tests.netappmine.engine.retention.helpers import (
    DAY_SECONDS,
    START_TIME,
    count_rows,
    is_text_stored,
    read_first_contacts,
    read_starts,
    run_pruning,
    run_query,
)
from tests.support.captures import MAILER, REMOTE_IP, START_SECONDS
from tests.support.commands import read_json_rows, run_netappmine

SECRET_PROGRAM = Process(1, "/bin/hushhush")


@pytest.mark.parametrize("keep_days", [90, 1], ids=["stored", "pruned"])
def test_erased_application_leaves_no_text_in_the_file(create_history, tmp_path, keep_days):
    planned = [
        PlannedConnection(SECRET_PROGRAM, START_SECONDS + 60 * index, REMOTE_IP, "hushhush.example")
        for index in range(30)
    ]
    path = tmp_path / "history.db"
    history = create_history([*planned, PlannedConnection(MAILER, START_SECONDS + 7 * DAY_SECONDS, REMOTE_IP)], path)
    history.findings.get_review(QueryScope())
    run_pruning(history, keep_days)
    assert is_text_stored(path, "hushhush")
    assert "add --yes" in run_netappmine("forget", "--db", path, "--app", "hushhush", input="", text=True).stderr
    assert run_netappmine("forget", "--db", path, "--app", "hushhush", "--yes").returncode == 0
    assert [row["app"] for row in read_json_rows("apps", path)] == ["mailer"]
    assert not is_text_stored(path, "hushhush")


def test_erased_period_is_removed_from_the_monitored_periods(create_history):
    history = create_history(PlannedConnection(MAILER, START_SECONDS + 3600 * index, REMOTE_IP) for index in range(10))
    assert history.retention.erase_history(Period(START_TIME + 2 * HOUR, START_TIME + 5 * HOUR), []) == 3
    assert len(read_starts(history)) == 7
    assert len(history.queries.read_monitored_periods()) == 2


@pytest.mark.parametrize(
    ("since", "until"), [(HOUR, HOUR + SECOND), (-SECOND, HOUR), (HOUR, DAY)], ids=["middle", "start", "end"]
)
def test_connection_that_overlaps_the_period_is_erased_with_all_its_bytes(create_history, since, until):
    history = create_history(
        [
            PlannedConnection(MAILER, START_SECONDS, REMOTE_IP, bytes_out=10**6, duration=9000),
            PlannedConnection(MAILER, START_SECONDS - 99, REMOTE_IP, bytes_out=5),
        ]
    )
    expected = next(history.queries.iter_connections()).bytes_out
    assert history.retention.erase_history(Period(START_TIME + since, START_TIME + until), []) == 1
    assert history.queries.read_roster(QueryScope(), ["mailer"])[0].bytes_out == expected
    assert count_rows(history, "activity") == 0


def test_seen_times_after_erasure_are_those_of_the_remaining_connections(create_history):
    history = create_history(
        PlannedConnection(MAILER, START_SECONDS + 3600 * index, REMOTE_IP, "mail.example") for index in range(5)
    )
    history.retention.erase_history(Period(START_TIME, START_TIME + 2 * HOUR), [])
    history.retention.erase_history(Period(START_TIME + 4 * HOUR), ["mailer"])
    program = history.queries.read_profile(QueryScope(), "mailer").program
    assert program.first_seen == START_TIME + 2 * HOUR
    assert program.last_seen == list(history.queries.iter_connections())[-1].end
    assert read_first_contacts(history) == {("mailer", "mail.example"): 7200}


@pytest.mark.parametrize("app_names", [[], ["mailer"]])
def test_first_seen_times_of_pruned_connections_are_erased_only_within_the_period(create_history, tmp_path, app_names):
    planned = [
        PlannedConnection(MAILER, START_SECONDS + DAY_SECONDS * day + 5, REMOTE_IP, "mail.example") for day in range(4)
    ]
    planned += [
        PlannedConnection(MAILER, START_SECONDS, REMOTE_IP, "hushhush.example"),
        PlannedConnection(MAILER, START_SECONDS + DAY_SECONDS, REMOTE_IP, "later.example"),
    ]
    path = tmp_path / "history.db"
    history = create_history(planned, path)
    run_pruning(history, keep_days=1)

    assert history.retention.erase_history(Period(until=START_TIME + HOUR), app_names) == 0

    assert read_first_contacts(history) == {
        ("mailer", "later.example"): DAY_SECONDS,
        ("mailer", "mail.example"): 3 * DAY_SECONDS + 5,
    }
    assert run_query(history, "SELECT first_seen FROM apps") == [(START_TIME + DAY,)]
    assert run_query(history, "SELECT first_seen FROM programs") == [(START_TIME + 3 * DAY + 5 * SECOND,)]
    assert not is_text_stored(path, "hushhush")
