from hypothesis import given
from hypothesis import strategies as st

from netappmine.concepts.time_units import SLICE
from netappmine.model.time_periods import Period

SMALL_PERIODS = st.builds(Period, st.integers(0, 20), st.integers(0, 20))


@given(SMALL_PERIODS, SMALL_PERIODS)
def test_intersect_returns_exactly_the_shared_timestamps(first_period, second_period):
    shared_timestamps = set(range(*first_period)) & set(range(*second_period))
    expected = Period(min(shared_timestamps), max(shared_timestamps) + 1) if shared_timestamps else None
    assert first_period.intersect(second_period) == expected


def test_expand_to_slices_rounds_only_unaligned_bounds_outward():
    assert Period(2 * SLICE - 1, 3 * SLICE + 1).expand_to_slices() == (SLICE, 4 * SLICE)
    assert Period(SLICE, 3 * SLICE).expand_to_slices() == (SLICE, 3 * SLICE)
