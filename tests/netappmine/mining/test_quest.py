import statistics

import pytest

from netappmine.mining import mine, quest


def test_quest_output_depends_only_on_the_seed():
    assert list(quest(100, patterns=50)) == list(quest(100, patterns=50)) != list(quest(100, patterns=50, seed=1))


def test_quest_output_has_the_requested_mean_length_and_long_frequent_itemsets():
    records = list(quest(2000, 20, 6, patterns=50))
    assert statistics.mean(map(len, records)) == pytest.approx(20, rel=0.1)
    assert mine(records, min_support=0.05, min_length=5, target="maximal")


@pytest.mark.parametrize(("name", "value"), [("records", -1), ("patterns", 0), ("length", 0), ("pattern_length", 1001)])
def test_quest_with_invalid_argument_raises_error_with_its_name(name, value):
    with pytest.raises(ValueError, match=rf"\b{name}\b.*{value}"):
        quest(**{"records": 10, name: value})
