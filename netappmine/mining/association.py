"""Association rules: when a record holds these items, how often does it hold those?

Rules come from splitting frequent itemsets. Moving an item from the left to the right can only lower
the confidence, so right sides are grown from those that have passed. Constraints prune the search for
itemsets, which may then lack a rule's sides; those are counted from the records, so they stay exact.
"""

import math
from collections.abc import Hashable, Iterable, Iterator
from fractions import Fraction
from functools import reduce
from operator import and_
from typing import Any, NamedTuple

from netappmine.mining import constraints, frames
from netappmine.mining.constraints import Constraints
from netappmine.mining.encoding import Encoded, encode
from netappmine.mining.itemsets import pause_garbage_collector, solve, threshold
from netappmine.mining.levelwise import Itemset
from netappmine.mining.question import DEFAULT_LIMIT, UNLIMITED, LimitError, Question

MEASURES = ("support", "confidence", "lift", "leverage", "conviction")


class Rule[T: Hashable](NamedTuple):
    antecedent: tuple[T, ...]
    consequent: tuple[T, ...]
    count: int  # type: ignore[assignment]
    antecedent_count: int
    consequent_count: int
    total: int

    @property
    def support(self) -> float:
        return self.count / self.total

    @property
    def confidence(self) -> float:
        return self.count / self.antecedent_count

    @property
    def lift(self) -> float:
        return self.count * self.total / (self.antecedent_count * self.consequent_count)

    @property
    def leverage(self) -> float:
        return (self.count * self.total - self.antecedent_count * self.consequent_count) / self.total**2

    @property
    def conviction(self) -> float:
        """Infinite for a rule with no exceptions."""
        exceptions = (self.antecedent_count - self.count) * self.total
        return (self.total - self.consequent_count) * self.antecedent_count / exceptions if exceptions else math.inf


class Rules[T](list[Rule[T]]):
    def to_frame(self) -> Any:
        """A pandas DataFrame with mlxtend's names for its columns."""
        sides: dict[str, list[Any]] = {
            "antecedents": [frozenset(rule.antecedent) for rule in self],
            "consequents": [frozenset(rule.consequent) for rule in self],
            "antecedent support": [rule.antecedent_count / rule.total for rule in self],
            "consequent support": [rule.consequent_count / rule.total for rule in self],
        }
        return frames.frame(sides | {name: [getattr(rule, name) for rule in self] for name in MEASURES})


def rules[T: Hashable](
    records: Iterable[Iterable[T]],
    *,
    min_count: int | None = None,
    min_support: float | Fraction | None = None,
    min_confidence: float | Fraction = 0.8,
    antecedent: Constraints = (),
    consequent: Constraints = (),
    excluding: Constraints = (),
    max_length: int | None = None,
    max_consequent: int | None = None,
    algorithm: str = "auto",
    limit: int = DEFAULT_LIMIT,
) -> Rules[T]:
    """Find the rules that reach the thresholds, in no particular order.

    Each side holds a match for every one of its constraints. `max_length` counts both sides.
    Raises `LimitError` beyond `limit` itemsets or rules.
    """
    if not 0 <= min_confidence <= 1:
        raise ValueError(f"min_confidence must be from 0 to 1, not {min_confidence}")
    if min(each for each in (max_length, max_consequent, 1) if each is not None) < 1:
        raise ValueError("the lengths must be at least 1")
    confidence, found = Fraction(str(min_confidence)), Rules[T]()
    with pause_garbage_collector():
        data = encode(frames.as_records(records))
        count, labels, total = threshold(min_count, min_support, data.total), data.labels, data.total
        numbers = {label: item for item, label in enumerate(labels)}
        left, right, excluded = (
            [
                frozenset(numbers[label] for label in group if label in numbers)
                for group in constraints.groups(each, labels)
            ]
            for each in (antecedent, consequent, excluding)
        )
        data = Encoded(data.rows, list(range(len(labels))), data.counts, total)
        counts = _Counts(data)
        question = Question(count, max_length=max_length or UNLIMITED, groups=(*left, *right), limit=limit)
        itemsets = {
            tuple(sorted(items)): count
            for items, count in solve(data, question, frozenset().union(*excluded), algorithm)
        }
        counts.update(itemsets)
        name = _Names(labels)
        for itemset, count in itemsets.items():
            most = count * confidence.denominator // confidence.numerator if confidence else total
            for given, then in _splits(itemset, most, counts, max_consequent or UNLIMITED):
                if not (any(map(frozenset(given).isdisjoint, left)) or any(map(frozenset(then).isdisjoint, right))):
                    found.append(
                        tuple.__new__(Rule, (name[given], name[then], count, counts[given], counts[then], total))
                    )
            if len(found) > limit:
                raise LimitError(f"there are more than {limit:,} rules; raise the support or the confidence", [])
    return found


def _splits(itemset: Itemset, most: int, counts: _Counts, longest: int) -> Iterator[tuple[Itemset, Itemset]]:
    """The pairs of sides whose left is in at most `most` records."""
    waiting: list[tuple[Itemset, Itemset, int]] = [(itemset, (), 0)]
    while waiting:
        given, then, start = waiting.pop()
        for at in range(start, len(given) if len(given) > 1 and len(then) < longest else 0):
            rest = given[:at] + given[at + 1 :]
            if counts[rest] <= most:
                moved = (*then, given[at])
                yield rest, moved
                waiting.append((rest, moved, at))


class _Counts(dict[Itemset, int]):
    """What it lacks, it counts from each item's records, held as the bits of an integer."""

    def __init__(self, data: Encoded) -> None:
        """Only constraints leave gaps, and with those the search works on a copy of `data`."""
        self._rows, self._width = data.rows, len(data.labels)
        self._lists: list[list[int]] = []
        self._columns: dict[int, int] = {}

    def __missing__(self, itemset: Itemset) -> int:
        for item in itemset:
            if item not in self._columns:
                self._lists = self._lists or self._rows.by_item(self._width)
                bits = bytearray(self._rows.weights.size // 8 + 1)
                for row in self._lists[item]:
                    bits[row >> 3] |= 1 << (row & 7)
                self._columns[item] = int.from_bytes(bits)
        self[itemset] = count = reduce(and_, map(self._columns.__getitem__, itemset)).bit_count()
        return count


class _Names(dict[Itemset, tuple[Any, ...]]):
    def __init__(self, labels: list[Any]) -> None:
        self._labels = labels

    def __missing__(self, itemset: Itemset) -> tuple[Any, ...]:
        self[itemset] = named = tuple(map(self._labels.__getitem__, itemset))
        return named
