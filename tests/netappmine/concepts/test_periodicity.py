import random

import pytest

from netappmine.concepts.periodicity import compute_periodicity, find_recent_periodicity
from netappmine.concepts.significance import MAX_P_VALUE
from netappmine.concepts.time_units import HOUR, MINUTE


@pytest.mark.parametrize("periodicity_test", [compute_periodicity, find_recent_periodicity])
def test_jittered_timer_is_periodic_across_sleep(periodicity_test):
    rng = random.Random(1)
    gaps = [int(5 * MINUTE * rng.uniform(0.8, 1.2)) if index % 10 else -9 * HOUR for index in range(100)]
    p_value, period, *_ = periodicity_test(gaps)
    assert p_value < MAX_P_VALUE
    assert period == pytest.approx(5 * MINUTE, rel=0.05)


@pytest.mark.parametrize("periodicity_test", [compute_periodicity, find_recent_periodicity])
def test_poisson_process_is_rarely_periodic(periodicity_test):
    rng = random.Random(1)
    samples = [[int(rng.expovariate(1 / MINUTE)) + 1 for _ in range(size)] for size in range(200)]
    assert sum(periodicity_test(gaps)[0] < MAX_P_VALUE for gaps in samples) <= len(samples) // 100
