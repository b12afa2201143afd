"""Synthetic transactions, generated as IBM's Quest generator does (Agrawal and Srikant 1994).

Transactions are assembled from a pool of patterns, so they contain frequent itemsets. Each pattern has a weight, shares
some items with the previous pattern, and has a *corruption level*: the probability of dropping one more item when used.
"""

import random
from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

MEAN_CORRELATION = 0.5
"""The mean fraction of a pattern's items that come from the previous pattern."""
MEAN_CORRUPTION = 0.5
CORRUPTION_VARIANCE = 0.1
MAX_CORRUPTION = 0.9
MAX_DRAWS_PER_ITEM = 10
"""Bounds the patterns drawn for one transaction, since a small pool may have too few distinct items to fill it."""


class _Pattern(NamedTuple):
    items: list[int]
    corruption: float


def quest(
    records: int,
    length: float = 10,
    pattern_length: float = 4,
    items: int = 1000,
    patterns: int = 2000,
    seed: int = 0,
) -> Iterator[list[int]]:
    """Generate `records` transactions over `items` distinct items, from a pool of `patterns` patterns.

    `length` and `pattern_length` are means. The dataset T10I4D100K corresponds to `quest(100_000, 10, 4)`.
    """
    if records < 0:
        raise ValueError(f"records must be at least 0, not {records}")
    if patterns < 1:
        raise ValueError(f"patterns must be at least 1, not {patterns}")
    if min(length, pattern_length) < 1 or max(length, pattern_length) > items:
        raise ValueError(f"length ({length}) and pattern_length ({pattern_length}) must be from 1 to items ({items})")
    rng = random.Random(seed)
    pool = _generate_patterns(rng, patterns, pattern_length, items)
    cumulative_weights = list(accumulate(rng.expovariate(1) for _ in pool))
    return (_generate_transaction(rng, length, pool, cumulative_weights) for _ in range(records))


def _generate_patterns(rng: random.Random, pattern_count: int, mean_length: float, item_count: int) -> list[_Pattern]:
    pool: list[_Pattern] = []
    for _ in range(pattern_count):
        length = min(item_count, _sample_length(rng, mean_length))
        previous_items = pool[-1].items if pool else []
        shared_count = min(len(previous_items), length, int(length * rng.expovariate(1 / MEAN_CORRELATION)))
        items = set(rng.sample(previous_items, shared_count))
        while len(items) < length:
            items.add(rng.randrange(item_count))
        corruption = rng.gauss(MEAN_CORRUPTION, CORRUPTION_VARIANCE**0.5)
        pool.append(_Pattern(sorted(items), min(MAX_CORRUPTION, max(0, corruption))))
    return pool


def _generate_transaction(
    rng: random.Random, mean_length: float, pool: list[_Pattern], cumulative_weights: list[float]
) -> list[int]:
    length = _sample_length(rng, mean_length)
    transaction: set[int] = set()
    for _ in range(MAX_DRAWS_PER_ITEM * length):
        items, corruption = rng.choices(pool, cum_weights=cumulative_weights)[0]
        kept_count = len(items)
        while kept_count > 1 and rng.random() < corruption:
            kept_count -= 1
        # A pattern that does not fit is added anyway in half of the cases.
        if transaction and len(transaction) + kept_count > length and rng.random() < 0.5:
            break
        transaction.update(items if kept_count == len(items) else rng.sample(items, kept_count))
        if len(transaction) >= length:
            break
    return sorted(transaction)


def _sample_length(rng: random.Random, mean: float) -> int:
    """Return 1 plus a Poisson variate with a mean of `mean - 1`."""
    length = 1
    remaining = mean - 1
    while (remaining := remaining - rng.expovariate(1)) > 0:
        length += 1
    return length
