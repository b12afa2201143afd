import pytest

from capture.process import Process
from netappmine.concepts.time_units import DAY
from netappmine.engine.findings.reviews import evaluate_new_replays
from netappmine.engine.retention import pruning
from netappmine.engine.retention.quotas import compute_quotas
from netappmine.model.time_periods import Period
from netappmine.model.traffic import QueryScope
from sample_pcaps.synthesis import PlannedConnection, derive_address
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


def plan_daily_connections(days):
    return [PlannedConnection(MAILER, START_SECONDS + DAY_SECONDS * day + 60, REMOTE_IP) for day in days]


@pytest.mark.parametrize("keep_days", [1, 2, 9, 10, 11])
def test_age_limit_keeps_the_last_keep_days_days(create_history, keep_days):
    history = create_history(plan_daily_connections(range(10)))
    run_pruning(history, keep_days, now=START_TIME + 9 * DAY + DAY // 2)
    assert [(start - START_SECONDS) // DAY_SECONDS for start in read_starts(history)] == list(range(10))[-keep_days:]


def test_pruning_by_age_then_size_meets_both_limits_and_keeps_the_newest(create_history, tmp_path):
    planned = [
        PlannedConnection(MAILER, START_SECONDS + 100 * index, derive_address(str(index)), f"h{index}.example")
        for index in range(8640)
    ]
    path = tmp_path / "history.db"
    history = create_history(planned, path)
    assert run_pruning(history, keep_days=7) == 3 * 864
    assert history.queries.read_monitored_periods()[0].since == START_TIME + 3 * DAY
    run_pruning(history, max_bytes=800_000)
    assert 700_000 < path.stat().st_size <= 800_000
    assert list(history.queries.iter_connections())[-1].host == "h8639.example"
    assert count_rows(history, "connections") > 1500
    assert not is_text_stored(path, "h0.example")


def test_age_limit_counts_only_monitored_days(create_history):
    history = create_history(plan_daily_connections([0, 1, 200, 400]))
    assert run_pruning(history, keep_days=4) == 0
    assert run_pruning(history, keep_days=3) == 1


def test_age_limit_keeps_the_present_after_the_clock_is_set_back(create_history):
    history = create_history(plan_daily_connections([0, 1, 2, 50, 51, 52]))
    assert run_pruning(history, keep_days=2, now=START_TIME + 2 * DAY) == 1


def test_age_cutoff_adds_no_day_for_a_period_that_ends_at_midnight():
    assert pruning.compute_age_cutoff([Period(DAY, 3 * DAY)], 2, 99 * DAY) == 0
    assert pruning.compute_age_cutoff([Period(DAY, 3 * DAY + 1)], 2, 99 * DAY) == 2 * DAY


def test_connection_that_outlasts_the_cutoff_loses_only_its_old_activity(create_history):
    long_connection = PlannedConnection(MAILER, START_SECONDS, REMOTE_IP, bytes_out=10**6, duration=4 * DAY_SECONDS)
    history = create_history([long_connection, PlannedConnection(MAILER, START_SECONDS + 9, REMOTE_IP)])
    assert run_pruning(history, keep_days=2) == 1
    assert read_starts(history) == [START_SECONDS]
    assert (
        run_query(history, "SELECT min(start) FROM activity")[0][0] >= history.queries.read_monitored_periods()[0].since
    )


def test_age_limit_deletes_findings_before_the_cutoff(create_history, tmp_path):
    planned = [PlannedConnection(MAILER, START_SECONDS + 3600 * index, REMOTE_IP, port=993) for index in range(12 * 24)]
    planned += [
        PlannedConnection(Process(9, f"/tmp/x{day}"), START_SECONDS + day * DAY_SECONDS + 99, REMOTE_IP)
        for day in (6, 11)
    ]
    history = create_history(planned, tmp_path / "a.db")
    evaluate_new_replays(history.database)
    run_pruning(history, keep_days=2)
    assert [reviewed.finding.app for reviewed in history.findings.compute_review(None).findings] == ["x11"]


def test_first_seen_times_survive_pruning(create_history):
    planned = [
        PlannedConnection(MAILER, START_SECONDS + DAY_SECONDS * day, REMOTE_IP, "mail.example") for day in range(4)
    ]
    history = create_history(
        [*planned, PlannedConnection(Process(9, "/opt/once"), START_SECONDS + 50, REMOTE_IP, "once.example")]
    )
    assert run_pruning(history, keep_days=1) == 4
    assert read_first_contacts(history) == {("mailer", "mail.example"): 0, ("once", "once.example"): 50}
    assert run_query(history, f"SELECT first_seen / 1000000 - {START_SECONDS} FROM apps ORDER BY name") == [
        (0,),
        (50,),
    ]
    assert history.queries.read_profile(QueryScope(), "mailer").program.first_seen == START_TIME


@pytest.mark.parametrize("verdict", [None, "flagged", "accepted"])
def test_size_limit_prunes_the_largest_program_first_and_evidence_last(create_history, verdict, tmp_path):
    quiet_connections = [PlannedConnection(MAILER, START_SECONDS + 3600 * index, REMOTE_IP) for index in range(7 * 24)]
    scanner = Process(3, "/home/user/bin/scanner")
    scan_start = START_SECONDS + 6 * DAY_SECONDS
    scan_connections = [
        PlannedConnection(scanner, scan_start + index, derive_address(str(index)), is_udp=True) for index in range(9000)
    ]
    history = create_history(quiet_connections + scan_connections, tmp_path / "a.db")
    finding_ids = [reviewed.finding.id for reviewed in history.findings.get_review(QueryScope()).findings]
    history.verdicts.add_verdicts(
        [
            subject.build_verdict(verdict, "application")
            for subject in history.verdicts.find_subjects(finding_ids)
            if verdict
        ]
    )

    assert run_pruning(history, max_bytes=history.database.get_used_bytes() * 2 // 3) > 3000

    starts = read_starts(history, "scanner")
    assert len(read_starts(history, "mailer")) == len(quiet_connections)
    assert len(starts) > 1000
    assert starts[-1] == scan_connections[-1].start
    assert sum(start < scan_start + 100 for start in starts) == (0 if verdict == "accepted" else 100)
    assert set(starts).isdisjoint(range(scan_start + 2000, scan_start + 2010))


def test_size_limit_equalizes_the_row_counts_of_programs(create_history):
    first = Process(1, "/opt/first")
    second = Process(2, "/opt/second")
    history = create_history(
        PlannedConnection(second if index % 21 < 10 else first, START_SECONDS + index, derive_address(str(index)))
        for index in range(8400)
    )
    run_pruning(history, max_bytes=history.database.get_used_bytes() * 2 // 3)
    assert 1500 < len(read_starts(history, "first")) == len(read_starts(history, "second")) < 3000


def test_size_limit_reclaims_the_space_between_remaining_rows(create_history, monkeypatch):
    monkeypatch.setattr(pruning, "MIN_PRUNED_FRACTION", 0.25)
    quiet_programs = [Process(index, f"/opt/{name}") for index, name in enumerate(["alpha", "beta", "gamma"], 1)]
    programs = [MAILER, quiet_programs[0], MAILER, quiet_programs[1], MAILER, quiet_programs[2]]
    history = create_history(
        PlannedConnection(programs[index % 6], START_SECONDS + index, REMOTE_IP) for index in range(12_000)
    )
    original_bytes = history.database.get_used_bytes()
    assert run_pruning(history, max_bytes=original_bytes - 1) == 3000
    assert history.database.get_used_bytes() < 0.85 * original_bytes
    assert len(read_starts(history, "alpha", "beta", "gamma")) == 6000


@pytest.mark.parametrize(
    ("target_count", "expected"),
    [
        (1, {1: 1}),
        (40, {1: 40}),
        (60, {1: 50, 2: 10}),
        (170, {1: 100, 2: 60, 3: 10}),
        (999, {1: 100, 2: 60, 3: 10}),
    ],
)
def test_quotas_equalize_the_largest_actors(target_count, expected):
    assert compute_quotas({1: 100, 2: 60, 3: 10}, target_count) == expected


def test_size_limit_deletes_only_the_activity_of_an_open_connection(create_history):
    history = create_history([PlannedConnection(MAILER, START_SECONDS, REMOTE_IP, bytes_out=10**6, duration=9000)])
    with history.database.open_transaction(write=True) as db_connection:
        db_connection.exec_driver_sql("UPDATE connection_rows SET is_open = 1")
    assert count_rows(history, "activity") > 0
    assert run_pruning(history, max_bytes=1) == 0
    assert count_rows(history, "activity") == 0


def test_pruning_an_empty_history_deletes_nothing(create_history):
    history = create_history([PlannedConnection(MAILER, START_SECONDS, REMOTE_IP)])
    history.retention.erase_history(Period(), [])
    assert run_pruning(history, keep_days=1, max_bytes=1) == 0


def test_pruning_steps_are_bounded_and_an_interrupted_pass_resumes(create_history, monkeypatch):
    monkeypatch.setattr(pruning, "BATCH_ROW_COUNT", 10)
    history = create_history(
        PlannedConnection(MAILER, START_SECONDS + 3600 * index, derive_address(str(index))) for index in range(4 * 24)
    )
    steps = pruning.prune_history(history.database, START_TIME + 4 * DAY, 1, 10**9)
    assert [next(steps), next(steps)] == [10, 10]
    assert run_pruning(history, keep_days=1) == 3 * 24 - 20
    assert count_rows(history, "contacts") == 24


def test_pruning_within_limits_reads_only_the_monitored_periods(create_history):
    history = create_history(plan_daily_connections(range(5)))
    run_pruning(history, keep_days=2)
    statements = []
    with history.database.open_transaction() as db_connection:
        db_connection.connection.driver_connection.set_trace_callback(statements.append)
    assert list(pruning.prune_history(history.database, START_TIME + 5 * DAY, 2, 10**9)) == []
    assert [statement.split("FROM")[1].split()[0] for statement in statements if "FROM" in statement] == [
        "monitored_periods"
    ]
