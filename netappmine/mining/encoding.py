# cython: boundscheck=False, wraparound=False, initializedcheck=False
"""Encode transactions as integers. The caller's items are *labels*, and each distinct label gets an item id."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Any

from netappmine.mining.arrays import IntArray
from netappmine.mining.transactions import TID_HASH_MASK, TransactionTable

MAX_TOTAL_WEIGHT = (1 << 31) - 1
"""Supports are signed 32-bit integers."""
SMALL_INT_LIMIT = 1 << 20
"""Integer labels below this, which most large datasets use, are looked up in an array instead of a dict."""

# The parameters of the MINSTD pseudorandom generator, which supplies each transaction's term of a tidset hash.
MINSTD_MULTIPLIER = 48_271
MINSTD_MODULUS = (1 << 31) - 1


class EncodedDataset:
    """Transactions of item ids. `labels` and `supports` are indexed by item id."""

    def __init__(
        self, transactions: TransactionTable, labels: list[Any], supports: IntArray, transaction_count: int
    ) -> None:
        self.transactions = transactions
        self.labels = labels
        self.supports = supports
        self.transaction_count = transaction_count
        """The total weight of the input, including the transactions that are empty or were filtered out."""
        self._is_sorted = False

    def filter_items(self, kept_items: Sequence[int]) -> None:
        """Keep only `kept_items`, and renumber them from 0 in that order."""
        new_ids = IntArray(len(self.labels), -1)
        supports = IntArray()
        for item in kept_items:
            new_ids.data[item] = supports.size
            supports.push(self.supports.data[item])
        self.labels = [self.labels[item] for item in kept_items]
        self.supports = supports
        self.transactions.renumber_items(new_ids)
        self._is_sorted = False

    def sort_items(self) -> None:
        """Ensure that the items of each transaction are in ascending order."""
        if not self._is_sorted:
            self.transactions.sort_items()
            self._is_sorted = True

    def list_rows(self) -> list[tuple[tuple[int, ...], int]]:
        """Return each transaction's sorted items and its weight, for the algorithms that are not compiled."""
        self.sort_items()
        items = self.transactions.items.to_list()
        offsets = self.transactions.offsets.to_list()
        weights = self.transactions.weights.to_list()
        return [(tuple(items[offsets[row] : offsets[row + 1]]), weight) for row, weight in enumerate(weights)]

    def list_frequent_items(self, min_count: int) -> list[int]:
        """Return the items with a support of at least `min_count`, in order of descending support."""
        supports = self.supports.to_list()
        items = [item for item, support in enumerate(supports) if support >= min_count]
        items.sort(key=supports.__getitem__, reverse=True)
        return items

    def select_transactions(self, items: Iterable[int]) -> EncodedDataset:
        """Return a dataset with a copy of the transactions that contain at least one of `items`."""
        is_selected = IntArray(len(self.labels))
        for item in items:
            is_selected.data[item] = 1
        transactions = self.transactions.select_rows(is_selected)
        supports = IntArray(len(self.labels))
        transactions.count_items(supports)
        return EncodedDataset(transactions, self.labels, supports, self.transaction_count)


class DatasetEncoder:
    """Builds `dataset` one transaction at a time."""

    def __init__(self) -> None:
        self.dataset = EncodedDataset(TransactionTable(), [], IntArray(), 0)
        self._ids_by_label: dict[Hashable, int] = {}
        self._ids_by_small_int = IntArray()
        """A cache of `_ids_by_label` for small integer labels, with -1 for a miss."""
        self._last_transactions = IntArray()
        """For each item, the value of `transaction_count` when it last occurred. Detects a repeated item."""
        self._random_state = 1

    def add_transaction(self, labels: Iterable[Hashable], weight: int) -> None:
        """Append a transaction. Missing values and repeated labels are skipped."""
        dataset = self.dataset
        if not 0 < weight <= MAX_TOTAL_WEIGHT - dataset.transaction_count:
            raise ValueError(f"weights must be at least 1, and add up to at most {MAX_TOTAL_WEIGHT:,}")
        dataset.transaction_count += weight
        items = dataset.transactions.items
        supports = dataset.supports
        last_transactions = self._last_transactions
        ids_by_small_int = self._ids_by_small_int
        for label in labels:
            small_int = _to_small_int(label)
            item = ids_by_small_int.data[small_int] if 0 <= small_int < ids_by_small_int.size else -1
            if item < 0:
                item = self._intern_label(label, small_int)
                if item < 0:
                    continue
            if last_transactions.data[item] != dataset.transaction_count:
                last_transactions.data[item] = dataset.transaction_count
                supports.data[item] += weight
                if items.size == items.capacity:
                    items.reserve_space(1)
                items.data[items.size] = item
                items.size += 1
        self._random_state = self._random_state * MINSTD_MULTIPLIER % MINSTD_MODULUS
        dataset.transactions.finish_row(weight, self._random_state & TID_HASH_MASK)

    def _intern_label(self, label: Hashable, small_int: int) -> int:
        """Return the item id of `label`, assigning one if it is new. Return -1 for a missing value."""
        item = self._ids_by_label.get(label)
        if item is None:
            if _is_missing_value(label):
                return -1
            item = len(self.dataset.labels)
            self._ids_by_label[label] = item
            self.dataset.labels.append(label)
            self.dataset.supports.push(0)
            self._last_transactions.push(0)
        # For a small input with large labels, filling the array would cost more time than it saves.
        if 0 <= small_int <= 4 * self.dataset.transactions.items.size:
            while self._ids_by_small_int.size <= small_int:
                self._ids_by_small_int.push(-1)
            self._ids_by_small_int.data[small_int] = item
        return item


def encode_transactions(
    transactions: Iterable[Iterable[Hashable]], weights: Iterable[int] | None = None
) -> EncodedDataset:
    """Assign item ids in order of first occurrence. Without `weights`, each transaction has a weight of 1."""
    encoder = DatasetEncoder()
    if weights is None:
        for transaction in transactions:
            encoder.add_transaction(transaction, 1)
    else:
        for transaction, weight in zip(transactions, weights, strict=True):
            encoder.add_transaction(transaction, weight)
    return encoder.dataset


def _is_missing_value(label: Any) -> bool:
    """Return whether `label` is a table's padding: None, NaN or NaT (which differ from themselves), or pandas' NA."""
    try:
        return label is None or bool(label != label)
    except TypeError:  # raised by bool(pandas.NA)
        return True


def _to_small_int(label: Any) -> int:
    """Return `label` if it is an int in [0, SMALL_INT_LIMIT), and otherwise -1."""
    return label if type(label) is int and 0 <= label < SMALL_INT_LIMIT else -1
