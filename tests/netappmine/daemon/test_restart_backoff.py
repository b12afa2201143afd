import math
import time

import pytest

from netappmine.daemon.restart_backoff import RestartBackoff


@pytest.fixture
def run_and_fail(monkeypatch):
    """A function that simulates a run of the given duration, and returns the delay after its failure."""
    now = 1000.0
    monkeypatch.setattr(time, "monotonic", lambda: now)

    def simulate_run(backoff, duration_seconds):
        nonlocal now
        backoff.record_start()
        now += duration_seconds
        return backoff.record_failure()

    return simulate_run


def test_backoff_after_short_runs_grows_to_last_delay(run_and_fail):
    backoff = RestartBackoff((0, 1, 5), stable_seconds=60)
    assert [run_and_fail(backoff, 59) for _ in range(3)] == [1, 5, 5]


def test_backoff_after_stable_run_returns_to_first_delay(run_and_fail):
    backoff = RestartBackoff((0, 1, 5), stable_seconds=60)
    assert [run_and_fail(backoff, duration) for duration in (1, 1, 60, 1)] == [1, 5, 0, 1]


def test_backoff_without_stable_duration_resets_only_when_marked_stable(run_and_fail):
    backoff = RestartBackoff((0.5, 5, 15))
    assert run_and_fail(backoff, 10**6) == 5
    backoff.record_start()
    backoff.mark_stable()
    assert backoff.record_failure() == 0.5


def test_backoff_before_first_start_gives_first_delay(run_and_fail):
    backoff = RestartBackoff((0, math.inf), stable_seconds=60)
    assert backoff.record_failure() == 0
    assert run_and_fail(backoff, 1) == math.inf
