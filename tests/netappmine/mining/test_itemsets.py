import fnmatch
import random
import signal
from collections import Counter
from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from netappmine.mining import ALGORITHMS, LimitError, mine, quest
from netappmine.mining.itemsets import TREE_CLASSES

THESIS_RECORDS = ["ACDF", "ACEF", "ABDEF", "ABEF", "ABCDE", "ABD", "BCDF"]
all_targets = pytest.mark.parametrize("target", ["frequent", "closed", "maximal"])
small_datasets = st.lists(st.lists(st.integers(0, 8), max_size=9), max_size=14)


@pytest.fixture(params=ALGORITHMS, scope="module")
def algorithm(request):
    return request.param


def mine_by_brute_force(records, min_count, target):
    supports = Counter(
        frozenset(subset)
        for items in map(set, records)
        for length in range(1, len(items) + 1)
        for subset in combinations(items, length)
    )
    frequent = {itemset: support for itemset, support in supports.items() if support >= min_count}
    subsumed = {
        superset - {item}
        for superset, support in frequent.items()
        for item in superset
        if target == "maximal" or (target == "closed" and frequent.get(superset - {item}) == support)
    }
    return {itemset: support for itemset, support in frequent.items() if itemset not in subsumed}


def to_supports(itemsets):
    """Return a dict by itemset, after checking that no itemset and no item within one is repeated."""
    supports = {frozenset(items): support for items, support in itemsets}
    assert len(supports) == len(itemsets)
    assert all(len(set(items)) == len(items) for items, _ in itemsets)
    return supports


@all_targets
@given(records=small_datasets, min_count=st.integers(1, 5))
def test_mine_matches_brute_force(algorithm, target, records, min_count):
    itemsets = mine(records, min_count=min_count, target=target, algorithm=algorithm)
    assert to_supports(itemsets) == mine_by_brute_force(records, min_count, target)


@all_targets
def test_mine_with_many_sparse_items_matches_brute_force(algorithm, target):
    rng = random.Random(1)
    records = [[int(400 * rng.random() ** 3) for _ in range(rng.randrange(8))] for _ in range(1500)]
    itemsets = mine(records, min_count=2, target=target, algorithm=algorithm)
    assert to_supports(itemsets) == mine_by_brute_force(records, 2, target)


@all_targets
@given(weighted_records=st.lists(st.tuples(st.sets(st.integers(0, 6)), st.integers(1, 4)), max_size=8))
def test_mine_with_weights_matches_repeated_records(algorithm, target, weighted_records):
    records = [record for record, _ in weighted_records]
    weights = [weight for _, weight in weighted_records]
    repeated_records = [record for record, weight in weighted_records for _ in range(weight)]
    itemsets = mine(records, weights=weights, min_count=3, target=target, algorithm=algorithm)
    assert to_supports(itemsets) == mine_by_brute_force(repeated_records, 3, target)


def test_mine_on_thesis_example_returns_its_maximal_itemsets(algorithm):
    supports = to_supports(mine(THESIS_RECORDS, min_count=3, target="maximal", algorithm=algorithm))
    assert supports == {frozenset(items): 3 for items in ["ABD", "ABE", "AEF", "AC", "BF", "CD", "CF", "DF"]}


@pytest.mark.parametrize("target", ["closed", "maximal"])
@pytest.mark.parametrize("algorithm", TREE_CLASSES)
def test_pattern_growth_on_long_record_does_not_enumerate_its_subsets(algorithm, target):
    itemsets = mine([range(200)] * 50, min_count=2, target=target, algorithm=algorithm, budget=1)
    assert to_supports(itemsets) == {frozenset(range(200)): 50}


def test_mine_on_slides_example_returns_all_frequent_itemsets(algorithm):
    """The slides omit bcd from their list, although two records contain it."""
    supports = to_supports(mine(["abcdef", "abcg", "abdh", "bcdek", "abc"], min_count=2, algorithm=algorithm))
    expected = "a b c d e ab ac ad bc bd be cd ce de abc abd bcd bce bde cde bcde"
    assert set(supports) == set(map(frozenset, expected.split()))


def test_mine_on_thesis_chapter_6_trie_returns_the_branch_of_the_required_item(algorithm):
    records = ["AB", "ABC", "ABC", "ABD", "AC", "AC", "BCD", "BD", "D"]
    expected = {"A": 6, "AB": 4, "ABC": 2, "ABD": 1, "AC": 4, "AD": 1}
    supports = to_supports(mine(records, min_count=1, containing=["A"], algorithm=algorithm))
    assert supports == {frozenset(items): support for items, support in expected.items()}


def test_mine_on_shell_command_paper_example_returns_the_itemsets_with_the_required_item(algorithm):
    records = ["ab", "bcd", "acde", "ade", "abc", "abcd", "a", "abc", "abd", "bce"]
    expected = {"e": 3, "de": 2, "ade": 2, "ce": 2, "ae": 2}
    supports = to_supports(mine(records, min_count=2, containing="e", algorithm=algorithm))
    assert supports == {frozenset(items): support for items, support in expected.items()}


@all_targets
@pytest.mark.parametrize("quest_arguments", [(300, 14, 5, 30, 12), (600, 30, 12, 140, 25)], ids=["narrow", "wide"])
def test_pattern_growth_algorithms_agree_on_quest_data(target, quest_arguments):
    records = list(quest(*quest_arguments))
    results = [to_supports(mine(records, min_support=0.2, target=target, algorithm=name)) for name in TREE_CLASSES]
    assert len(results[0]) > 10
    assert all(result == results[0] for result in results)


@all_targets
@pytest.mark.parametrize(
    ("row_count", "item_count", "density", "min_count"),
    [(100, 100, 0.3, 6), (700, 14, 0.7, 60), (500, 64, 0.08, 3), (500, 65, 0.08, 3)],
    ids=["levels-wider-than-a-word", "dense", "one-word", "one-word-and-an-item"],
)
def test_default_algorithm_matches_fp_growth_on_random_table(target, row_count, item_count, density, min_count):
    rng = random.Random(item_count)
    records = [[item for item in range(item_count) if rng.random() < density] for _ in range(row_count)]
    arguments = {"min_count": min_count, "target": target}
    expected = to_supports(mine(records, algorithm="fp-growth", **arguments))
    assert len(expected) > 100
    assert to_supports(mine(records, **arguments)) == expected


@all_targets
@given(
    records=small_datasets,
    min_count=st.integers(1, 3),
    patterns=st.lists(st.sampled_from(["x?", "y*", "x0", "*3"]), max_size=2),
    min_length=st.integers(1, 3),
    max_length=st.integers(3, 9),
)
def test_mine_with_constraints_matches_filtered_brute_force(
    algorithm, target, records, min_count, patterns, min_length, max_length
):
    labeled_records = [[f"{'xy'[item % 2]}{item}" for item in record] for record in records]
    unconstrained = mine_by_brute_force([set(record) - {"y7"} for record in labeled_records], min_count, target)
    expected = {
        items: support
        for items, support in unconstrained.items()
        if min_length <= len(items) <= max_length and all(fnmatch.filter(items, pattern) for pattern in patterns)
    }
    constraints = {"containing": patterns, "excluding": ["?7"], "min_length": min_length, "max_length": max_length}
    itemsets = mine(labeled_records, min_count=min_count, target=target, algorithm=algorithm, **constraints)
    assert to_supports(itemsets) == expected


@all_targets
@given(records=small_datasets, top=st.integers(1, 12))
def test_mine_with_top_returns_the_most_frequent_in_order(algorithm, target, records, top):
    itemsets = mine(records, min_count=1, top=top, target=target, algorithm=algorithm)
    all_supports = mine_by_brute_force(records, 1, target)
    assert [support for _, support in itemsets] == sorted(all_supports.values(), reverse=True)[:top]
    assert to_supports(itemsets).items() <= all_supports.items()


def test_mine_with_constraint_or_top_prunes_an_exponential_search():
    records = [[*range(40)]] * 3 + [["a", 1]] * 2
    assert len(mine(records, min_count=2, containing=["a"])) == 2
    assert len(mine(records, top=5)) == 5


def test_mine_treats_equal_labels_of_different_types_as_one_item():
    itemsets = mine([[1, 2**70], [1.0, -1], [True, 2**70]], min_count=2, target="maximal")
    assert to_supports(itemsets) == {frozenset([1, 2**70]): 2}


@pytest.mark.posix
def test_signal_handler_interrupts_compiled_loops():
    def raise_interrupt(*_):
        raise KeyboardInterrupt

    records = list(quest(3000, 45, 30, 60, 200))
    previous_handler = signal.signal(signal.SIGVTALRM, raise_interrupt)
    signal.setitimer(signal.ITIMER_VIRTUAL, 0.2)
    with pytest.raises(KeyboardInterrupt):
        mine(records, min_count=2, min_length=61)
    signal.signal(signal.SIGVTALRM, previous_handler)


def test_min_support_has_no_floating_point_error():
    assert mine([["a"]] * 7 + [[]] * 18, min_support=0.28) == [(("a",), 7)]


def test_mine_beyond_the_limit_raises_limit_error(algorithm):
    with pytest.raises(LimitError, match="more than 1,000") as error:
        mine([range(60)] * 2, min_count=1, limit=1000, algorithm=algorithm)
    assert len(to_supports(error.value.found)) <= 1000


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ({}, "either min_count or min_support"),
        ({"min_count": 0}, "min_count must be .* not 0"),
        ({"min_support": 1.5}, "support must be .* not 1.5"),
        ({"min_count": 1, "min_support": 0.5}, "either min_count or min_support"),
        ({"min_count": 1, "target": "x"}, "target must be .* not 'x'"),
        ({"min_count": 1, "algorithm": "x"}, "algorithm must be .* not 'x'"),
        ({"top": 0}, "top must be at least 1, not 0"),
        ({"min_count": 1, "max_length": 0}, "max_length must be at least 1, not 0"),
        ({"min_count": 1, "min_length": 3, "max_length": 2}, r"min_length \(3\) must be at most max_length \(2\)"),
    ],
)
def test_mine_with_invalid_argument_raises_error_with_its_name(arguments, expected_message):
    with pytest.raises(ValueError, match=expected_message):
        mine(THESIS_RECORDS, **arguments)


@pytest.mark.parametrize("target", ["frequent", "closed"])
def test_mine_at_high_memory_checks_the_limit_before_storing_more(target, monkeypatch):
    records = [set(range(12)) - {missing_item} for missing_item in range(12)]
    expected = mine(records, min_count=1, target=target)
    monkeypatch.setattr("netappmine.mining.itemsets.HIGH_MEMORY_BYTES", 20_000)
    assert mine(records, min_count=1, target=target, limit=len(expected)) == expected
    with pytest.raises(LimitError, match="more than") as error:
        mine(records, min_count=1, target=target, limit=len(expected) - 1)
    assert 0 < len(error.value.found) < 200
