"""Detection from stored connections to findings, and the state that the engine keeps."""

import random

import pytest

from netappmine.concepts.time_units import SECOND
from netappmine.detection.baseline import BASELINE_VERSION, AppBaseline, HostBaseline
from netappmine.engine.findings.detection_runner import DetectionRunner
from netappmine.model.learning import LearningProgress
from netappmine.presentation.findings import format_usual_behavior
from sample_pcaps.make_samples import DAY, HOUR, MINUTE, MONDAY
from tests.support.planted_changes import HARMLESS_CHANGES, REPORTED_CHANGES
from tests.support.simulated_traffic import (
    AFTER_LEARNING,
    HISTORY_END,
    LEARNING_DURATION,
    MAIL,
    USUAL_TRAFFIC,
    detect_findings,
    plan_connection_to,
    run_detection_engine,
    store_simulated_connections,
)


@pytest.mark.parametrize("planned_connections", HARMLESS_CHANGES.values(), ids=HARMLESS_CHANGES)
def test_detection_harmless_change_gives_no_finding(planned_connections):
    assert detect_findings(USUAL_TRAFFIC + planned_connections) == []


@pytest.mark.parametrize("change", REPORTED_CHANGES.values(), ids=REPORTED_CHANGES)
def test_detection_planted_change_gives_one_finding_that_needs_no_later_traffic(change):
    planned_connections = USUAL_TRAFFIC + change.planned_connections
    (finding,) = detect_findings(planned_connections)
    assert (finding.app, sorted(finding.kinds)) == (change.app, change.kinds)
    assert change.destination in finding.destinations
    assert format_usual_behavior(finding)

    (early_finding,) = detect_findings(
        [planned for planned in planned_connections if planned.start * SECOND <= finding.time + 1]
    )
    assert (early_finding.id, early_finding.time) == (finding.id, finding.time)


def test_detection_repeated_upload_is_reported_each_time():
    (upload,) = REPORTED_CHANGES["sudden upload"].planned_connections
    uploads = [upload._replace(start=AFTER_LEARNING + day * DAY) for day in (0, 3, 6)]
    assert [finding.kind for finding in detect_findings(USUAL_TRAFFIC + uploads)] == ["upload"] * 3


def test_detection_resumed_from_stored_baselines_gives_the_same_findings():
    planned_connections = list(USUAL_TRAFFIC)
    for harmless_connections in HARMLESS_CHANGES.values():
        planned_connections += harmless_connections
    for change in REPORTED_CHANGES.values():
        planned_connections += change.planned_connections
    with store_simulated_connections(planned_connections) as database:

        def create_runner():
            return DetectionRunner(database, LEARNING_DURATION * SECOND)

        runner = create_runner()
        runner.process_until(HISTORY_END * SECOND)
        expected = {finding.id: finding for finding in runner.read_findings()}
        for until in [*sorted(random.Random(3).sample(range(MONDAY, HISTORY_END), 25)), HISTORY_END]:
            runner = create_runner()
            assert runner.processed_until or until < MONDAY + DAY
            runner.process_until(until * SECOND)
            runner.save_state()
        stored_findings = {finding.id: finding for finding in create_runner().read_findings()}
    assert len(stored_findings) > 8
    assert stored_findings == expected


def test_baseline_destination_unused_for_ninety_days_is_removed():
    planned_connections = [plan_connection_to(MAIL, MONDAY + day * DAY, "usual.example") for day in range(100)]
    planned_connections += [plan_connection_to(MAIL, MONDAY + day * DAY + 99, f"day{day}.example") for day in (2, 20)]
    (app,) = run_detection_engine(planned_connections).apps.values()
    assert set(app.destinations) == {"usual.example", "day20.example"}
    assert len(app.active_days) == 28


def test_baseline_flooded_with_new_destinations_stays_bounded_and_keeps_regular_ones():
    planned_connections = [
        plan_connection_to(MAIL, MONDAY + index * MINUTE, "usual.example", port=993) for index in range(9)
    ]
    planned_connections += [
        plan_connection_to(MAIL, MONDAY + HOUR + index + delay, f"n{index}.example", port=1024 + index)
        for index in range(4500)
        for delay in (0, 9)
    ]
    planned_connections += [
        plan_connection_to(MAIL, MONDAY + 3 * HOUR + index, f"11.{index % 250}.{index // 250}.1", bytes_in=0)
        for index in range(2500)
    ]
    engine = run_detection_engine(planned_connections)
    (app,) = engine.apps.values()
    assert "usual.example" in app.destinations
    assert ("tcp", 993) in app.service_counts
    assert len(app.destinations) <= 2500
    assert len(app.series) <= 1500
    assert len(app.service_counts) <= 200
    assert len(app.inbound.recent_peers) <= 300
    assert len(app.sweeps.groups) <= 2000
    assert len(app.uploads.volumes) <= 500
    assert len(engine.host.domains_by_address) <= 4000
    assert len(engine.host.recent_visits) <= 80


@pytest.mark.parametrize(
    ("interval", "connection_count", "expected_seconds"),
    [(10, 361, HOUR + 2 * MINUTE), (540, 101, 15 * HOUR + 31 * MINUTE)],
    ids=["busy computer", "quiet computer"],
)
def test_active_time_excludes_only_gaps_that_are_long_for_the_computer(interval, connection_count, expected_seconds):
    planned_connections = [
        plan_connection_to(MAIL, MONDAY + interval * index, "a.example") for index in range(connection_count)
    ]
    planned_connections.append(plan_connection_to(MAIL, planned_connections[-1].start + 30 * MINUTE, "a.example"))
    assert run_detection_engine(planned_connections).clock.active_time == expected_seconds * SECOND


@pytest.mark.parametrize(("first_seen", "expected"), [(9, False), (10, False), (21, True), (30, True), (31, False)])
def test_is_new_actor_is_true_only_within_the_actors_own_learning_period(first_seen, expected):
    host = HostBaseline(BASELINE_VERSION, LearningProgress(duration=10, end_time=10))
    host.clock.advance_to(30)
    assert host.is_new_actor(AppBaseline(None, first_seen)) == expected
