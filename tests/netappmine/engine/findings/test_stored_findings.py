"""A stored finding keeps its id and its verdict until retention or `forget` removes it."""

import pytest

from capture.process import Process
from netappmine.concepts.time_units import SECOND
from netappmine.engine.api import EngineApi
from netappmine.engine.findings.detection_runner import DetectionRunner
from netappmine.engine.findings.reviews import compute_review, read_stored_findings
from netappmine.engine.preprocessor.replay import store_replay
from netappmine.engine.retention import pruning
from netappmine.model.time_periods import Period
from netappmine.model.traffic import QueryScope
from netappmine.model.verdicts import ACCEPTED, FLAGGED, OPEN
from netappmine.store.database import Database
from sample_pcaps.make_samples import DAY, HOUR, MINUTE, MONDAY
from tests.support.simulated_traffic import (
    AFTER_LEARNING,
    BROWSER,
    CLOCK,
    HISTORY_END,
    MAIL,
    USUAL_TRAFFIC,
    convert_to_connection,
    plan_connection_to,
)

DROPPER = Process(9, "/tmp/dropper")
BEACON_START = MONDAY + 5 * DAY + 10 * HOUR
ANOMALIES = [
    *(plan_connection_to(DROPPER, start, "45.9.1.7") for start in range(BEACON_START, HISTORY_END, 10 * MINUTE)),
    plan_connection_to(CLOCK, AFTER_LEARNING, "www.new.example"),
    plan_connection_to(MAIL, AFTER_LEARNING, "imap.post.example", port=993, bytes_out=10**9),
]
SMALL_REPLAY = [plan_connection_to(BROWSER, HISTORY_END - 20 * HOUR, "www.site1.example")]


def replay_and_review(database, planned):
    store_replay(database, [list(map(convert_to_connection, planned))])
    return compute_review(database)


def prune_history(database, keep_days):
    list(pruning.prune_history(database, HISTORY_END * SECOND, keep_days, 10**9))


def set_learning_period(database, days):
    """Do what the monitor does when the `learning` setting changes."""
    runner = DetectionRunner(database, days * DAY * SECOND)
    runner.process_until(HISTORY_END * SECOND)
    runner.save_state()


def read_statuses(database):
    return {reviewed.finding.id: reviewed.status for reviewed in compute_review(database).findings}


def read_finding(database, app):
    (finding,) = (reviewed.finding for reviewed in read_stored_findings(database) if reviewed.finding.app == app)
    return finding


@pytest.fixture
def database(tmp_path):
    """A history with one accepted, one flagged and one open finding."""
    with Database(tmp_path / "history.db", create=True) as database:
        replay_and_review(database, USUAL_TRAFFIC + ANOMALIES)
        api = EngineApi(database)
        subjects = api.verdicts.find_subjects([read_finding(database, app).id for app in ("dropper", "mail")])
        api.verdicts.add_verdicts(
            [subjects[0].build_verdict(ACCEPTED, "destination"), subjects[1].build_verdict(FLAGGED, "destination")]
        )
        assert sorted(read_statuses(database).values()) == [ACCEPTED, FLAGGED, OPEN]
        yield database


@pytest.mark.parametrize("keep_days", [2, 4, 90])
def test_replay_after_pruning_changes_no_id_or_status(database, keep_days):
    expected = read_statuses(database)
    prune_history(database, keep_days)
    replay_and_review(database, SMALL_REPLAY)
    assert read_statuses(database) == expected


@pytest.mark.parametrize("keep_days", [2, 90])
@pytest.mark.parametrize("learning_days", [1, 3, 8, 30])
def test_new_learning_period_keeps_ids_and_statuses(database, keep_days, learning_days):
    expected = read_statuses(database)
    prune_history(database, keep_days)
    set_learning_period(database, learning_days)
    assert read_statuses(database).items() >= expected.items()


def test_ongoing_cause_updates_its_stored_finding_after_relearning(database):
    original = read_finding(database, "dropper")
    prune_history(database, 2)
    replay_and_review(database, SMALL_REPLAY)
    replay_and_review(
        database,
        [
            plan_connection_to(DROPPER, HISTORY_END + HOUR, "45.9.1.7"),
            plan_connection_to(CLOCK, HISTORY_END + 2 * HOUR, "a.example"),
        ],
    )
    updated = read_finding(database, "dropper")
    assert (updated.id, updated.first_seen, updated.kinds) == (original.id, original.first_seen, original.kinds)
    assert updated.last_seen == (HISTORY_END + HOUR) * SECOND


def test_replayed_evidence_beyond_an_accepted_finding_opens_a_separate_one(database):
    expected = read_statuses(database)
    replay_and_review(database, [plan_connection_to(DROPPER, AFTER_LEARNING, "exfil.example")])
    for _ in range(2):  # relearning again must not add another copy
        added = [reviewed for reviewed in compute_review(database).findings if reviewed.finding.id not in expected]
        assert [(reviewed.status, "exfil.example" in reviewed.finding.destinations) for reviewed in added] == [
            (OPEN, True)
        ]
        assert read_statuses(database).items() >= expected.items()
        replay_and_review(database, [plan_connection_to(BROWSER, AFTER_LEARNING + HOUR, "www.site2.example")])


def test_other_learning_period_in_a_query_stores_nothing(database):
    expected = read_stored_findings(database)
    assert [reviewed.finding.app for reviewed in compute_review(database, 30 * DAY * SECOND).findings] == ["dropper"]
    assert read_stored_findings(database) == expected


def test_verdict_stores_a_finding_of_a_short_history(tmp_path):
    with Database(tmp_path / "short.db", create=True) as database:
        new_program_connection = plan_connection_to(Process(5, "/home/user/bin/fresh"), MONDAY + 45 * HOUR, "a.example")
        first_days = [planned for planned in USUAL_TRAFFIC if planned.start < MONDAY + 2 * DAY]
        replay_and_review(database, [*first_days, new_program_connection])
        api = EngineApi(database)
        (finding_id,) = (
            finding.id for finding, _ in api.findings.get_review(QueryScope()).findings if finding.app == "fresh"
        )
        api.verdicts.add_verdicts(
            [subject.build_verdict(FLAGGED, "destination") for subject in api.verdicts.find_subjects([finding_id])]
        )
        replay_and_review(database, [planned for planned in USUAL_TRAFFIC if planned.start >= MONDAY + 2 * DAY])
        assert read_statuses(database) == {finding_id: FLAGGED}


def test_undecodable_finding_hides_no_others_and_is_removed_by_forget(database):
    finding_id = read_finding(database, "clock").id
    expected = read_statuses(database)
    with database.open_transaction(write=True) as db_connection:
        db_connection.exec_driver_sql("UPDATE findings SET facts = substr(facts, 2) WHERE id = ?", (finding_id,))
    assert read_statuses(database) == expected
    assert read_finding(database, "unknown").kind == "unreadable"
    EngineApi(database).retention.erase_history(Period(), ["clock"])
    assert read_statuses(database).keys() == expected.keys() - {finding_id}
