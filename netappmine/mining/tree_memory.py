"""The memory that a prefix tree of the transactions takes at a given support (King 2006, appendix A).

The thesis observes that the size falls exponentially as the support rises, so that a cheap measurement at a high
support predicts the size at a low one. `support_space` is that formula. `estimate_size` instead measures samples of the
transactions at the requested support, which also works where the observation does not hold.
"""

import math
from collections.abc import Hashable, Iterable

from netappmine.mining.dataframes import to_transactions
from netappmine.mining.encoding import EncodedDataset, encode_transactions
from netappmine.mining.itemsets import TREE_CLASSES, count_for
from netappmine.mining.transactions import TransactionTable

SAMPLE_ROW_COUNT = 10_000
TREE_ALGORITHMS = ("fp-tail", "fp-growth", "fri")


def tree_size(records: Iterable[Iterable[Hashable]], min_support: float, algorithm: str = "fp-tail") -> int:
    """Build the tree that `algorithm` uses for `records` at `min_support`, and return its size in bytes."""
    dataset = _encode_frequent_items(records, min_support)
    return _measure_tree(dataset.transactions, len(dataset.labels), algorithm)


def estimate_size(records: Iterable[Iterable[Hashable]], min_support: float, algorithm: str = "fp-tail") -> int:
    """Estimate `tree_size` in bytes, from the trees of two samples of `records`."""
    dataset = _encode_frequent_items(records, min_support)
    item_count = len(dataset.labels)
    row_count = dataset.transactions.weights.size
    if row_count <= 2 * SAMPLE_ROW_COUNT:
        return _measure_tree(dataset.transactions, item_count, algorithm)
    # More transactions share more prefixes, so the size grows sublinearly. The two samples give the exponent.
    small_sample = dataset.transactions.sample_rows(row_count // (SAMPLE_ROW_COUNT // 2))
    large_sample = dataset.transactions.sample_rows(row_count // SAMPLE_ROW_COUNT)
    small_size = _measure_tree(small_sample, item_count, algorithm)
    large_size = _measure_tree(large_sample, item_count, algorithm)
    exponent = math.log(large_size / small_size) / math.log(large_sample.weights.size / small_sample.weights.size)
    return round(large_size * math.pow(row_count / large_sample.weights.size, min(1, max(0, exponent))))


def support_space(whole: float, measured: float, at: float, support: float) -> float:
    """Return the thesis's estimate of a tree's size at `support`.

    `whole` is the size with no support threshold, and `measured` is the size at the support `at`.
    """
    return whole * math.pow(measured / whole, support / at)


def _encode_frequent_items(records: Iterable[Iterable[Hashable]], min_support: float) -> EncodedDataset:
    dataset = encode_transactions(to_transactions(records))
    dataset.filter_items(dataset.list_frequent_items(count_for(min_support, dataset.transaction_count)))
    dataset.sort_items()
    return dataset


def _measure_tree(transactions: TransactionTable, item_count: int, algorithm: str) -> int:
    if algorithm not in TREE_ALGORITHMS:
        raise ValueError(f"only {', '.join(TREE_ALGORITHMS)} build a tree, not {algorithm!r}")
    tree = TREE_CLASSES[algorithm]()
    tree.load_transactions(transactions, item_count)
    return tree.get_byte_count()
