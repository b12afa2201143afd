"""Tree Projection (Agarwal, Aggarwal and Prasad 1999): grow a lexicographic tree, with transactions in its leaves.

A node is a frequent itemset, and each child adds one later item. A leaf holds the *projection* of the transactions that
contain its itemset: only their later items. The supports in that projection determine the leaf's children, onto which
its transactions are then projected. No candidates are generated, but a transaction is copied many times.
"""

from collections import Counter, defaultdict

from netappmine.mining.context import MiningContext
from netappmine.mining.levelwise.operations import (
    Itemset,
    WeightedTransactions,
    get_max_search_length,
    report_target_itemsets,
)


def run_tree_projection(context: MiningContext) -> None:
    frequent: dict[Itemset, int] = {}
    # Transactions are reversed to put the rarest item first, so each child's item is prepended to its itemset.
    root_projection = [(transaction[::-1], weight) for transaction, weight in context.dataset.list_rows()]
    leaves: list[tuple[Itemset, WeightedTransactions]] = [((), root_projection)]
    del root_projection  # lets the loop free it
    while leaves:
        itemset, projection = leaves.pop()
        supports: Counter[int] = Counter()
        for transaction, weight in projection:
            context.add_work(len(transaction))
            for item in transaction:
                supports[item] += weight
        frequent_items = {item for item, support in supports.items() if support >= context.min_count}
        frequent.update({(item, *itemset): supports[item] for item in frequent_items})
        context.check_limit(len(frequent))
        if len(itemset) + 1 < get_max_search_length(context):
            leaves += [
                ((item, *itemset), list(weights.items()))
                for item, weights in _project_transactions(projection, frequent_items).items()
            ]
    report_target_itemsets(context, frequent)


def _project_transactions(transactions: WeightedTransactions, frequent_items: set[int]) -> dict[int, Counter[Itemset]]:
    """Return, for each of `frequent_items`, the weights of the transaction suffixes that follow it."""
    projections: defaultdict[int, Counter[Itemset]] = defaultdict(Counter)
    for transaction, weight in transactions:
        items = tuple(item for item in transaction if item in frequent_items)
        for suffix_start, item in enumerate(items[:-1], 1):
            projections[item][items[suffix_start:]] += weight
    return projections
