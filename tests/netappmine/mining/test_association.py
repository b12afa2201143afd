import math
from fractions import Fraction
from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from netappmine.mining import LimitError, rules

side_constraints = st.lists(st.integers(0, 5), max_size=1)


@given(
    records=st.lists(st.sets(st.integers(0, 5)), max_size=10),
    min_confidence=st.sampled_from([0, 0.3, 0.6, 1]),
    antecedent=side_constraints,
    consequent=side_constraints,
)
def test_rules_and_their_counts_match_brute_force(records, min_confidence, antecedent, consequent):
    def count_support(items):
        return sum(set(items) <= record for record in records)

    subsets = [frozenset(items) for length in range(1, 6) for items in combinations(range(6), length)]
    expected = {
        (left, right, count_support(left | right), count_support(left), count_support(right))
        for left in subsets
        for right in subsets
        if not left & right
        and left >= set(antecedent)
        and right >= set(consequent)
        and count_support(left | right) >= max(2, Fraction(str(min_confidence)) * count_support(left))
    }
    actual = rules(records, min_count=2, min_confidence=min_confidence, antecedent=antecedent, consequent=consequent)
    assert {(frozenset(rule.antecedent), frozenset(rule.consequent), *rule[2:5]) for rule in actual} == expected
    assert len(actual) == len(expected)


def test_rule_measures_match_their_definitions():
    records = [["episode:css", "slow"]] * 3 + [["episode:css"], ["slow"], ["episode:js"], [], []]
    (rule,) = rules(records, min_count=1, min_confidence=0.75, antecedent="episode:*", consequent="slow")
    assert rule.support == 0.375
    assert rule.confidence == 0.75
    assert rule.lift == 1.5
    assert rule.leverage == 0.125
    assert rule.conviction == 2


def test_rule_with_full_confidence_has_infinite_conviction():
    assert rules(["ab"], min_count=1)[0].conviction == math.inf


def test_rules_beyond_the_limit_raise_limit_error():
    with pytest.raises(LimitError, match="5,000 rules"):
        rules([range(12)], min_count=1, limit=5000)
