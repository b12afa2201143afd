"""`mine`, the entry point of every algorithm: it validates the arguments, prepares the dataset and runs a miner."""

import gc
import math
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from functools import partial
from operator import itemgetter
from typing import Any, Literal

from netappmine.mining.constraints import Constraints, resolve_constraints
from netappmine.mining.context import MiningContext
from netappmine.mining.dataframes import Itemsets, to_transactions
from netappmine.mining.encoding import EncodedDataset, encode_transactions
from netappmine.mining.growth.conditional_tree import ConditionalTree
from netappmine.mining.growth.fp_growth import FpTree
from netappmine.mining.growth.fp_tail import FpTailTree
from netappmine.mining.growth.fri import FriTrie
from netappmine.mining.growth.miner import run_pattern_growth
from netappmine.mining.growth.occurrence_lists import OccurrenceLists
from netappmine.mining.levelwise.apriori import run_apriori
from netappmine.mining.levelwise.pattern_decomposition import run_pattern_decomposition
from netappmine.mining.levelwise.pincer_search import run_pincer_search
from netappmine.mining.levelwise.tree_projection import run_tree_projection
from netappmine.mining.lower_bound import compute_min_frequent_count
from netappmine.mining.parameters import (
    DEFAULT_LIMIT,
    FREQUENT,
    MAXIMAL,
    TARGETS,
    UNLIMITED,
    LimitError,
    MiningParameters,
    MiningResults,
)

Target = Literal["frequent", "closed", "maximal"]
Miner = Callable[[MiningContext], None]
"""An algorithm. It reports its itemsets to the context."""

TREE_CLASSES: dict[str, type[ConditionalTree]] = {
    "auto": OccurrenceLists,
    "fp-tail": FpTailTree,
    "fp-growth": FpTree,
    "fri": FriTrie,
}
"""The pattern-growth algorithms differ only in their data structure."""
MINERS: dict[str, Miner] = {
    **{name: partial(run_pattern_growth, tree_class) for name, tree_class in TREE_CLASSES.items()},
    "apriori": run_apriori,
    "tree-projection": run_tree_projection,
    "pattern-decomposition": run_pattern_decomposition,
    "pincer-search": run_pincer_search,
}
ALGORITHMS = tuple(MINERS)

LOWER_BOUND_BYTES = 25 * 10**6
"""The size of the results at which a lower bound on their number is compared with the limit."""
HIGH_MEMORY_BYTES = 250 * 10**6
"""The size of the results at which the remaining ones are counted, before more are stored."""
MAX_YOUNG_OBJECTS = 50_000
"""If more objects are allocated while the garbage collector is paused, they are moved to its oldest generation."""


def count_for(support: float | Fraction, total: int) -> int:
    """Return the smallest count that is at least `support` of `total`, in decimal arithmetic: 0.28 of 25 is 7."""
    if not 0 < support <= 1:
        raise ValueError(f"support must be above 0 and at most 1, not {support}")
    return max(1, math.ceil(Fraction(str(support)) * total))


def mine[T: Hashable](
    records: Iterable[Iterable[T]],
    *,
    min_count: int | None = None,
    min_support: float | Fraction | None = None,
    target: Target = "frequent",
    algorithm: str = "auto",
    top: int | None = None,
    min_length: int = 1,
    max_length: int | None = None,
    containing: Constraints = (),
    excluding: Constraints = (),
    weights: Iterable[int] | None = None,
    limit: int = DEFAULT_LIMIT,
    budget: int = UNLIMITED,
) -> Itemsets[T]:
    """Return the itemsets that are in at least `min_count` of `records`, or in the fraction `min_support` of them.

    The order is unspecified, except with `top`: that returns the `top` most frequent itemsets in descending order, and
    needs a threshold only for the maximal target. Each itemset contains a match for every constraint in `containing`.
    Items that match `excluding` are removed from the records. `weights` gives the multiplicity of each record.
    Raises `LimitError` beyond `limit` itemsets or `budget` work steps.
    """
    if target not in TARGETS:
        raise ValueError(f"target must be one of {', '.join(TARGETS)}, not {target!r}")
    check_positive(top=top, min_length=min_length, max_length=max_length)
    if max_length is not None and min_length > max_length:
        raise ValueError(f"min_length ({min_length}) must be at most max_length ({max_length})")
    if top and target != "maximal" and min_count is None and min_support is None:
        min_count = 1
    with pause_garbage_collector():
        dataset = encode_transactions(to_transactions(records), weights)
        parameters = MiningParameters(
            min_count=resolve_min_count(min_count, min_support, dataset.transaction_count),
            target=TARGETS[target],
            min_length=min_length,
            max_length=max_length or UNLIMITED,
            required_groups=tuple(resolve_constraints(containing, dataset.labels)),
            top_k=top or 0,
            limit=limit,
            budget=budget,
        )
        excluded_labels = frozenset().union(*resolve_constraints(excluding, dataset.labels))
        itemsets = mine_dataset(dataset, parameters, excluded_labels, algorithm)
    itemsets.total = dataset.transaction_count
    return itemsets


def check_positive(**arguments: int | None) -> None:
    """Raise `ValueError` for the first of `arguments` that is below 1. None is allowed."""
    for name, value in arguments.items():
        if value is not None and value < 1:
            raise ValueError(f"{name} must be at least 1, not {value}")


def resolve_min_count(min_count: int | None, min_support: float | Fraction | None, transaction_count: int) -> int:
    """Return the absolute threshold. It is capped at `transaction_count + 1`, so that it fits a C integer."""
    if (min_count is None) == (min_support is None):
        raise ValueError("give either min_count or min_support")
    if min_count is not None and (min_count < 1 or min_count % 1):
        raise ValueError(f"min_count must be a whole number of at least 1, not {min_count}")
    return min(int(min_count or count_for(min_support or 0, transaction_count)), transaction_count + 1)


def mine_dataset(
    dataset: EncodedDataset, parameters: MiningParameters, excluded_labels: frozenset[Hashable], algorithm: str
) -> Itemsets[Any]:
    """Run `algorithm` on the frequent items of `dataset`.

    `dataset` is filtered and renumbered in place, unless `parameters` has required groups.
    """
    if algorithm not in ALGORITHMS:
        raise ValueError(f"algorithm must be one of {', '.join(ALGORITHMS)}, not {algorithm!r}")
    run_miner = MINERS[algorithm]
    groups = tuple(sorted(parameters.required_groups, key=len, reverse=True))
    for group in groups:  # a transaction with no item of a group cannot support a result
        dataset = dataset.select_transactions(item for item, label in enumerate(dataset.labels) if label in group)
    frequent_items = dataset.list_frequent_items(parameters.min_count)
    items = [item for item in frequent_items if dataset.labels[item] not in excluded_labels]
    if groups:
        items.sort(key=lambda item: dataset.labels[item] in groups[0])
    dataset.filter_items(items)
    parameters = parameters._replace(required_groups=groups)
    if parameters.top_k and parameters.target != MAXIMAL:
        return _mine_top_k(dataset, parameters, run_miner)
    context = MiningContext(dataset, parameters._replace(top_k=0))
    if parameters.target == FREQUENT and not groups:
        context.add_memory_callback(
            LOWER_BOUND_BYTES, lambda: context.check_limit(compute_min_frequent_count(dataset, parameters))
        )
    if parameters.target != MAXIMAL:  # maximal itemsets cannot be counted without storing them
        context.add_memory_callback(
            HIGH_MEMORY_BYTES, partial(_check_result_count, dataset, parameters, context.results)
        )
    run_miner(context)
    return _select_top_k(context.results, parameters.top_k) if parameters.top_k else context.results


def _check_result_count(dataset: EncodedDataset, parameters: MiningParameters, results: MiningResults) -> None:
    """Count all results without storing them. If they exceed a limit, raise `LimitError` with the partial `results`."""
    try:
        MINERS["auto"](MiningContext(dataset, parameters, is_count_only=True))
    except LimitError as error:
        raise LimitError(str(error), results) from None


def _mine_top_k(dataset: EncodedDataset, parameters: MiningParameters, run_miner: Miner) -> Itemsets[Any]:
    """Mine with decreasing thresholds until there are `top_k` results. Within a run, the context raises its own."""
    supports = dataset.supports.to_list()
    min_count = max(supports, default=0)
    while True:
        min_count = max(parameters.min_count, min_count * 3 // 4)
        frequent_items = [item for item, support in enumerate(supports) if support >= min_count]
        projection = dataset.select_transactions(frequent_items)
        projection.filter_items(frequent_items)
        context = MiningContext(projection, parameters._replace(min_count=min_count))
        run_miner(context)
        if len(context.results) >= parameters.top_k or min_count == parameters.min_count:
            return _select_top_k(context.results, parameters.top_k)


def _select_top_k(results: MiningResults, top_k: int) -> Itemsets[Any]:
    return Itemsets(sorted(results, key=itemgetter(1), reverse=True)[:top_k])


@contextmanager
def pause_garbage_collector() -> Iterator[None]:
    """Disable cycle collection, which would spend longer on millions of acyclic tuples than the mining does."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            if gc.get_count()[0] > MAX_YOUNG_OBJECTS and not gc.get_freeze_count():
                # This pair moves every object to the oldest generation without traversing any.
                gc.freeze()
                gc.unfreeze()
            gc.enable()
