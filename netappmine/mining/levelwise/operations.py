"""The operations that the levelwise algorithms share.

An `Itemset` is a sorted tuple of item ids. A *bitset* is the same set as an integer, with bit `i` set for item `i`.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import combinations
from typing import Any

from netappmine.mining.context import MiningContext
from netappmine.mining.parameters import CLOSED, FREQUENT

Itemset = tuple[int, ...]
WeightedTransactions = Sequence[tuple[Itemset, int]]


def get_singleton_supports(context: MiningContext) -> dict[Itemset, int]:
    return {(item,): support for item, support in enumerate(context.dataset.supports.to_list())}


def count_supports(
    context: MiningContext, transactions: WeightedTransactions, candidates: Iterable[Itemset]
) -> Counter[Itemset]:
    """Count `candidates`, which all have one length, in one scan that matches each transaction against their trie."""
    trie: dict[int, Any] = {}  # an inner node is a dict by item, and a leaf is a candidate
    supports: Counter[Itemset] = Counter()
    for candidate in candidates:
        node = trie
        for item in candidate[:-1]:
            node = node.setdefault(item, {})
        node[candidate[-1]] = candidate
        supports[candidate] = 0
    if not trie:
        return supports
    for transaction, weight in transactions:
        items = set(transaction)
        nodes: list[Any] = [trie]
        while nodes and isinstance(nodes[0], dict):
            nodes = [node[item] for node in nodes for item in node.keys() & items]
            context.add_work(len(nodes) + 1)
        for candidate in nodes:
            supports[candidate] += weight
    return supports


def iter_immediate_subsets(itemset: Itemset) -> Iterator[Itemset]:
    """Yield the subsets of `itemset` that have one item fewer."""
    return combinations(itemset, len(itemset) - 1)


def get_max_search_length(context: MiningContext) -> int:
    """Return the greatest length to enumerate. Closedness and maximality depend on the supersets with one more item."""
    return context.max_length + (context.target != FREQUENT)


def report_item_ids(context: MiningContext, itemset: Itemset, support: int) -> None:
    labels = context.dataset.labels
    context.report_itemset(tuple(labels[item] for item in itemset), support)


def report_target_itemsets(context: MiningContext, frequent: Mapping[Itemset, int]) -> None:
    """Given the supports of all `frequent` itemsets, report all, the closed or the maximal ones, by the target."""
    subsumed: set[Itemset] = set()
    if context.target != FREQUENT:
        for itemset, support in frequent.items():
            subsets = iter_immediate_subsets(itemset)
            subsumed.update(subset for subset in subsets if context.target != CLOSED or frequent.get(subset) == support)
    for itemset, support in frequent.items():
        if itemset not in subsumed:
            report_item_ids(context, itemset, support)


def to_bitset(itemset: Iterable[int]) -> int:
    return sum(1 << item for item in itemset)


def from_bitset(bitset: int) -> Itemset:
    items = []
    while bitset:
        items.append((bitset & -bitset).bit_length() - 1)
        bitset &= bitset - 1
    return tuple(items)


def split_bitset(context: MiningContext, bitset: int, infrequent_bitsets: Iterable[int]) -> list[int]:
    """Return the maximal subsets of `bitset` that contain none of `infrequent_bitsets`.

    The search branches on one item of an infrequent itemset. Either that item is removed, or it is kept and the rest of
    each infrequent itemset that contains it becomes forbidden.
    """
    subsets = []
    stack = [(bitset, list(infrequent_bitsets))]
    while stack:
        subset, forbidden_bitsets = stack.pop()
        context.add_work(len(forbidden_bitsets) + 1)
        for forbidden in forbidden_bitsets:
            if not forbidden & (forbidden - 1):  # a single item
                subset &= ~forbidden
        forbidden_bitsets = [forbidden for forbidden in forbidden_bitsets if forbidden & subset == forbidden]
        if forbidden_bitsets:
            item_bit = 1 << (forbidden_bitsets[-1].bit_length() - 1)
            stack.append((subset & ~item_bit, forbidden_bitsets))
            stack.append((subset, [forbidden & ~item_bit for forbidden in forbidden_bitsets]))
        else:
            subsets.append(subset)
            context.check_limit(len(subsets))
    return select_maximal_bitsets(subsets)


def select_maximal_bitsets(bitsets: Iterable[int]) -> list[int]:
    """Return the non-empty `bitsets` that are not subsets of another."""
    maximal_bitsets: list[int] = []
    for bitset in sorted(set(bitsets), key=int.bit_count, reverse=True):
        if bitset and not has_superset(bitset, maximal_bitsets):
            maximal_bitsets.append(bitset)
    return maximal_bitsets


def has_superset(bitset: int, other_bitsets: Iterable[int]) -> bool:
    return any(bitset & other == bitset for other in other_bitsets)
