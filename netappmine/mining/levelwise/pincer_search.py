"""Pincer-Search (Lin and Kedem 1998): search for the maximal itemsets bottom-up and top-down at once.

The bottom-up search is levelwise, like Apriori. The top-down search maintains the *frontier* (the paper's maximum
frequent candidate set): the maximal itemsets that contain no known infrequent itemset. Each scan counts both.
Infrequent candidates split the frontier. A frequent member of the frontier is maximal, so its subsets need no counting.

For the frequent and closed targets, the subsets of the maximal itemsets are counted afterwards.
"""

from collections.abc import Collection

from netappmine.mining.context import MiningContext
from netappmine.mining.levelwise.operations import (
    Itemset,
    WeightedTransactions,
    count_supports,
    from_bitset,
    get_max_search_length,
    has_superset,
    report_item_ids,
    report_target_itemsets,
    select_maximal_bitsets,
    split_bitset,
    to_bitset,
)
from netappmine.mining.parameters import MAXIMAL


def run_pincer_search(context: MiningContext) -> None:
    transactions = context.dataset.list_rows()
    maximal = _find_maximal_bitsets(context, transactions)
    if context.target == MAXIMAL:
        for bitset, support in maximal.items():
            report_item_ids(context, from_bitset(bitset), support)
        return
    frequent: dict[Itemset, int] = {}
    level: list[Itemset] = [()]
    while level and len(level[0]) < get_max_search_length(context):
        level = _generate_candidates(context, level, maximal)
        frequent |= count_supports(context, transactions, level)
        context.check_limit(len(frequent))
    report_target_itemsets(context, frequent)


def _find_maximal_bitsets(context: MiningContext, transactions: WeightedTransactions) -> dict[int, int]:
    """Return the support of each maximal itemset, by its bitset."""
    item_count = context.dataset.supports.size
    min_count = context.min_count
    rows = [(to_bitset(transaction), weight) for transaction, weight in transactions]
    maximal: dict[int, int] = {}
    frontier = [(1 << item_count) - 1] if item_count else []
    infrequent_frontier: set[int] = set()
    level: list[Itemset] = [(item,) for item in range(item_count)]
    while frontier:
        for bitset in set(frontier) - infrequent_frontier:
            context.add_work(len(rows))
            support = sum(weight for row, weight in rows if row & bitset == bitset)
            if support >= min_count:
                maximal[bitset] = support
            else:
                infrequent_frontier.add(bitset)
        frontier = [bitset for bitset in frontier if bitset not in maximal]
        candidates = _generate_candidates(context, level, frontier)
        undecided = [candidate for candidate in candidates if not has_superset(to_bitset(candidate), maximal)]
        supports = count_supports(context, transactions, undecided)
        infrequent_bitsets = [to_bitset(candidate) for candidate in undecided if supports[candidate] < min_count]
        level = [candidate for candidate in candidates if supports.get(candidate, min_count) >= min_count]
        subsets = (subset for bitset in frontier for subset in split_bitset(context, bitset, infrequent_bitsets))
        frontier = [subset for subset in select_maximal_bitsets(subsets) if not has_superset(subset, maximal)]
    return maximal


def _generate_candidates(context: MiningContext, level: list[Itemset], supersets: Collection[int]) -> list[Itemset]:
    """Extend each itemset in `level` by each higher item for which one of `supersets` contains the result."""
    candidates: list[Itemset] = []
    for itemset in level:
        bitset = to_bitset(itemset)
        extensions = 0
        for superset in supersets:
            if superset & bitset == bitset:
                extensions |= superset
        higher_extensions = extensions >> bitset.bit_length() << bitset.bit_length()
        candidates += [(*itemset, item) for item in from_bitset(higher_extensions)]
        context.check_limit(len(candidates))
    return candidates
