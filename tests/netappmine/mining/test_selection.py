import random

import pytest

from netappmine.mining import select
from tests.support.commands import read_json_rows, run_netappmine


def select_multi_item_sets(records):
    """Return each selected itemset of at least two letters as a sorted string."""
    return sorted("".join(sorted(items)) for items, _ in select(records) if len(items) > 1)


@pytest.mark.parametrize("seed", range(8))
def test_select_with_noise_returns_planted_itemsets_without_their_subsets(seed):
    rng = random.Random(seed)
    planted_supports = {"ABC": 0.3, "DEFG": 0.05, "HI": 0.01}
    records = []
    for _ in range(3000):
        record = [item for item in "uvwxyz" if rng.random() < 0.25]
        for items, support in planted_supports.items():
            if rng.random() < support:
                record += [item for item in items if rng.random() < 0.95]
        records.append(record)
    assert select_multi_item_sets(records) == list(planted_supports)


@pytest.mark.parametrize("seed", range(8))
def test_select_with_independent_items_returns_singletons(seed):
    rng = random.Random(seed)
    records = [[item for item in range(30) if rng.random() < 0.8 / (1 + item)] for _ in range(2000)]
    assert sorted(items for items, _ in select(records)) == [(item,) for item in range(30)]


def test_select_with_mutually_exclusive_partners_returns_an_itemset_for_each():
    records = ["ab"] * 50 + ["ac"] * 50 + ["b"] * 200 + ["c"] * 200 + ["z"] * 5000
    assert select_multi_item_sets(records) == ["ab", "ac"]


def test_select_ignores_missing_values_and_repeated_items():
    itemsets = select([["a", "a", None, float("nan")]] * 5 + [[]])
    assert itemsets == [(("a",), 5)]
    assert itemsets.total == 6
    assert select([]) == []


def test_itemsets_command_with_select_prints_the_selection_and_rejects_top(tmp_path):
    path = tmp_path / "baskets.txt"
    path.write_text("1 2\n" * 20 + "3\n" * 60)
    rows = read_json_rows("itemsets", path, "--select")
    assert [(row["items"], row["count"]) for row in rows] == [(["3"], 60), (["1", "2"], 20)]
    assert "--select does not take --top" in run_netappmine("itemsets", path, "--select", "--top", "3").stderr
