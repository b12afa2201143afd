import pytest

from netappmine.mining import estimate_size, quest, support_space, tree_size


@pytest.fixture(scope="module")
def records():
    return list(quest(30_000, 15, 5))


def test_estimate_size_is_within_15_percent_of_tree_size(records):
    assert estimate_size(records, 0.005) == pytest.approx(tree_size(records, 0.005), rel=0.15)


def test_fp_tail_tree_is_under_a_third_of_the_fp_tree_size(records):
    assert 3 * tree_size(records, 0.005) < tree_size(records, 0.005, "fp-growth")


def test_support_space_interpolates_exponentially():
    assert support_space(1000, 10, at=0.2, support=0.1) == pytest.approx(100)
