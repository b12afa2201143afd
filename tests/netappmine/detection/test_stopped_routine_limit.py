"""A check for stopped routines handles a bounded number of actors, and the others follow in later checks."""

import pytest

from capture.process import Process
from netappmine.detection.detectors import stopped_routine
from sample_pcaps.make_samples import DAY, HOUR, MINUTE, MONDAY
from tests.support.simulated_traffic import CLOCK, HISTORY_END, detect_findings, plan_connection_to

PROGRAMS = [Process(100 + index, f"/opt/job{index}") for index in range(6)]


@pytest.mark.parametrize(("days", "expected_count"), [(range(5), len(PROGRAMS)), ([*range(5), 7, 8], 0)])
def test_skipped_actors_are_checked_later_and_keep_their_weekend_excuse(monkeypatch, days, expected_count):
    monkeypatch.setattr(stopped_routine, "MAX_ACTORS_PER_CHECK", 2)
    planned_connections = [
        plan_connection_to(CLOCK, time, "pool.time.example") for time in range(MONDAY, HISTORY_END, 8 * MINUTE)
    ]
    planned_connections += [
        plan_connection_to(program, MONDAY + day * DAY + offset + 70 * index, f"job{index}.example")
        for index, program in enumerate(PROGRAMS)
        for day in days
        for offset in range(9 * HOUR, 17 * HOUR, 10 * MINUTE)
    ]
    assert [finding.kind for finding in detect_findings(planned_connections)] == ["stopped"] * expected_count
