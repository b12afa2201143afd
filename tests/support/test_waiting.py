import pytest

from tests.support.waiting import wait_until, wait_until_equal


def test_wait_until_returns_first_true_value():
    values = iter([0, None, "done"])
    assert wait_until(lambda: next(values)) == "done"


def test_wait_until_on_timeout_reports_condition_and_last_value():
    pending_jobs = []
    with pytest.raises(AssertionError, match=r"lambda: pending_jobs.* after 0.01 s; its last value was \[\]"):
        wait_until(lambda: pending_jobs, 0.01)


def test_wait_until_equal_on_timeout_reports_expected_and_last_value():
    with pytest.raises(AssertionError, match=r"`str.lower` was not 'on' after 0 s; its last value was 'off'"):
        wait_until_equal("OFF".lower, "on", 0)
