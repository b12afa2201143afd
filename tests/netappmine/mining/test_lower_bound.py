import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from netappmine.mining import LimitError, mine
from netappmine.mining.encoding import encode_transactions
from netappmine.mining.lower_bound import compute_min_frequent_count
from netappmine.mining.parameters import MiningParameters


def compute_bound(records, weights=None, **arguments):
    dataset = encode_transactions(records, weights)
    dataset.filter_items(dataset.list_frequent_items(arguments["min_count"]))
    return compute_min_frequent_count(dataset, MiningParameters(**arguments))


@given(
    weighted_records=st.lists(st.tuples(st.sets(st.integers(0, 7)), st.integers(1, 4)), max_size=10),
    min_count=st.integers(1, 6),
    min_length=st.integers(1, 3),
    max_length=st.integers(3, 8),
)
def test_bound_never_exceeds_the_itemset_count(weighted_records, min_count, min_length, max_length):
    records = [record for record, _ in weighted_records]
    weights = [weight for _, weight in weighted_records]
    arguments = {"min_count": min_count, "min_length": min_length, "max_length": max_length}
    assert compute_bound(records, weights, **arguments) <= len(mine(records, weights=weights, **arguments))


def test_bound_is_exact_for_equal_records():
    assert compute_bound([range(30)] * 5, min_count=3) == 2**30 - 1


@pytest.mark.parametrize(("noise", "min_support"), [(0.1, 0.2), (0.25, 0.02)])
def test_mine_rejects_dense_table_after_few_itemsets(noise, min_support):
    rng = random.Random(1)
    records = [[(column, rng.random() < noise) for column in range(40)] for _ in range(300)]
    with pytest.raises(LimitError, match="more than 10,000,000 itemsets") as error:
        mine(records, min_support=min_support)
    assert len(error.value.found) < 200_000
