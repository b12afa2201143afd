"""Conversion from and to pandas DataFrames. pandas is optional, so it is imported only to build one."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from importlib import import_module
from typing import Any


def to_transactions(source: Any) -> Iterable[Iterable[Hashable]]:
    """Convert each row of a one-hot DataFrame to the names of its true columns. Return any other `source` unchanged."""
    if not (hasattr(source, "columns") and hasattr(source, "iloc")):
        transactions: Iterable[Iterable[Hashable]] = source
        return transactions
    rows: list[list[Hashable]] = [[] for _ in range(len(source))]
    for name, column in source.items():
        values = column.to_numpy()
        if column.isna().any() or not ((is_true := values == 1) | (values == 0)).all():
            raise ValueError(f"a DataFrame must hold only True and False, or 1 and 0; column {name!r} does not")
        for row_index in is_true.nonzero()[0].tolist():
            rows[row_index].append(name)
    return rows


def build_dataframe(columns: Mapping[str, Sequence[Any]]) -> Any:
    return import_module("pandas").DataFrame(columns)


class Itemsets[T](list[tuple[tuple[T, ...], int]]):
    """A list of (items, count) pairs."""

    total = 0
    """The number of transactions that were mined."""

    def to_frame(self) -> Any:
        """Return a pandas DataFrame with mlxtend's columns, `support` and `itemsets`."""
        return build_dataframe(
            {
                "support": [count / self.total for _, count in self],
                "itemsets": [frozenset(items) for items, _ in self],
            }
        )
