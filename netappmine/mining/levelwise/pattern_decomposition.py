"""Pattern Decomposition (Zou, Chu, Johnson and Chiu 2002): shrink the transactions instead of generating candidates.

Each pass counts the transactions' subsets of one length. Each transaction is then decomposed into its maximal parts
that contain no infrequent subset. Parts that are too short for the next pass are dropped and equal parts are merged, so
the dataset shrinks as the itemsets grow.

The parts of one transaction that could share a subset stay in one pattern, so that the subset is counted once.
"""

from collections import Counter
from itertools import chain, combinations
from math import comb

from netappmine.mining.context import MiningContext
from netappmine.mining.levelwise.operations import (
    Itemset,
    from_bitset,
    get_max_search_length,
    get_singleton_supports,
    report_target_itemsets,
    select_maximal_bitsets,
    split_bitset,
    to_bitset,
)
from netappmine.mining.parameters import UNLIMITED

Pattern = frozenset[Itemset]
"""The overlapping parts of one transaction."""


def run_pattern_decomposition(context: MiningContext) -> None:
    patterns: Counter[Pattern] = Counter()
    for transaction, weight in context.dataset.list_rows():
        patterns[frozenset([transaction])] += weight
    frequent = get_singleton_supports(context)
    for length in range(2, get_max_search_length(context) + 1):
        supports: Counter[Itemset] = Counter()
        for pattern, weight in patterns.items():
            subsets = _collect_subsets(context, pattern, length)
            supports.update(subsets if weight == 1 else dict.fromkeys(subsets, weight))
            context.check_limit(len(supports) + len(frequent))
        level = {itemset: support for itemset, support in supports.items() if support >= context.min_count}
        frequent |= level
        patterns = _decompose_patterns(context, patterns, level, length)
        if not patterns:
            break
    report_target_itemsets(context, frequent)


def _collect_subsets(context: MiningContext, pattern: Pattern, length: int) -> set[Itemset]:
    subsets: set[Itemset] = set()
    for part in pattern:
        context.check_limit(min(comb(len(part), length), UNLIMITED))  # the count must fit a C integer
        subsets.update(combinations(part, length))
    context.add_work(len(subsets))
    return subsets


def _decompose_patterns(
    context: MiningContext, patterns: Counter[Pattern], level: dict[Itemset, int], length: int
) -> Counter[Pattern]:
    """Return the weighted patterns for the next pass. `level` has the frequent itemsets of `length` items."""
    new_patterns: Counter[Pattern] = Counter()
    for pattern, weight in patterns.items():
        parts = select_maximal_bitsets(
            bitset for part in pattern for bitset in _decompose_part(context, part, level, length)
        )
        independent_parts = [
            part for part in parts if all((part & other).bit_count() <= length or other == part for other in parts)
        ]
        for part in independent_parts:
            new_patterns[frozenset([from_bitset(part)])] += weight
        if overlapping_parts := set(parts) - set(independent_parts):
            new_patterns[frozenset(map(from_bitset, overlapping_parts))] += weight
    return new_patterns


def _decompose_part(context: MiningContext, part: Itemset, level: dict[Itemset, int], length: int) -> list[int]:
    """Return, as bitsets, the maximal subsets of `part` that are longer than `length` and have no infrequent subset."""
    # An item of a longer frequent itemset is in at least `length` of the part's frequent subsets.
    subset_counts = Counter(chain.from_iterable(filter(level.__contains__, combinations(part, length))))
    items = [item for item in part if subset_counts[item] >= length]
    if len(items) <= length:
        return []
    infrequent_bitsets = (to_bitset(subset) for subset in combinations(items, length) if subset not in level)
    bitsets = split_bitset(context, to_bitset(items), infrequent_bitsets)
    return [bitset for bitset in bitsets if bitset.bit_count() > length]
