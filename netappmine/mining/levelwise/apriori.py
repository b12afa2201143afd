"""Apriori (Agrawal and Srikant 1994): derive the frequent itemsets of each length from those of the previous length.

An itemset can be frequent only if all of its subsets are. Two frequent itemsets that differ only in their last item are
therefore joined into a candidate, which is pruned unless its other subsets are frequent too. One scan of the
transactions counts all candidates of a length.
"""

from collections.abc import Collection
from itertools import combinations, groupby

from netappmine.mining.context import MiningContext
from netappmine.mining.levelwise.operations import (
    Itemset,
    count_supports,
    get_max_search_length,
    get_singleton_supports,
    iter_immediate_subsets,
    report_target_itemsets,
)


def run_apriori(context: MiningContext) -> None:
    transactions = context.dataset.list_rows()
    level = get_singleton_supports(context)
    frequent = dict(level)
    for _ in range(1, get_max_search_length(context)):
        supports = count_supports(context, transactions, _generate_candidates(context, level))
        level = {itemset: support for itemset, support in supports.items() if support >= context.min_count}
        if not level:
            break
        frequent |= level
        context.check_limit(len(frequent))
    report_target_itemsets(context, frequent)


def _generate_candidates(context: MiningContext, level: Collection[Itemset]) -> list[Itemset]:
    """Return the itemsets that are one item longer than those in `level`, and have all their subsets in it."""
    candidates = []
    for prefix, itemsets in groupby(sorted(level), key=lambda itemset: itemset[:-1]):
        for pair in combinations([itemset[-1] for itemset in itemsets], 2):
            candidate = prefix + pair
            if all(subset in level for subset in iter_immediate_subsets(candidate)):
                candidates.append(candidate)
                context.check_limit(len(candidates))
    return candidates
