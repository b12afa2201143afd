# cython: boundscheck=False, wraparound=False, initializedcheck=False
"""The state that every algorithm uses during one run: the dataset, the parameters, the results and the limits."""

from collections.abc import Callable
from operator import itemgetter
from typing import Any

from netappmine.mining.arrays import IntArray
from netappmine.mining.dataframes import Itemsets
from netappmine.mining.encoding import EncodedDataset
from netappmine.mining.parameters import DEFAULT_LIMIT, UNLIMITED, LimitError, MiningParameters, yield_to_interpreter

STEPS_PER_CHECK = 1 << 20
"""Work steps between two checks of the budget and of pending signals."""
STEPS_PER_RESULT = 8

SHARED_SUPPORT_COUNT = 1 << 14
"""Most results have one of the lowest supports. They share this many `int` objects, which saves time and memory."""

BYTES_PER_RESULT = 104
BYTES_PER_ITEM = 8
MAX_MEAN_LENGTH = 16
"""The results may contain this many items in total for each itemset that the limit allows."""


class MiningContext:
    """Collects the itemsets that an algorithm reports, applies the constraints to them, and enforces the limits."""

    def __init__(self, dataset: EncodedDataset, parameters: MiningParameters, is_count_only: bool = False) -> None:
        """With `is_count_only`, results are counted but not stored, which tests the limit with little memory."""
        groups = parameters.required_groups
        self.dataset = dataset
        self.min_count = parameters.min_count
        """Rises during a top-k run."""
        self.target = parameters.target
        self.max_length = parameters.max_length
        self.root_item_count = sum(label in groups[0] for label in dataset.labels) if groups else len(dataset.labels)
        """Every result contains one of this many items, which have the highest ids."""
        self.results = Itemsets[Any]()
        self.singletons = [(label,) for label in dataset.labels]
        """For each item id, the itemset of its label alone."""
        self.is_count_only = is_count_only
        self._required_groups = groups
        self._shared_supports = list(range(self.min_count, dataset.transaction_count + 1)[:SHARED_SUPPORT_COUNT])
        self._min_shared_support = self.min_count
        self._min_length = max(1, parameters.min_length)
        self._top_k = parameters.top_k
        self._limit = parameters.limit
        self._remaining_budget = parameters.budget
        self._max_total_length = min(max(parameters.limit, DEFAULT_LIMIT), 1 << 50) * MAX_MEAN_LENGTH
        self._memory_callbacks: list[tuple[int, Callable[[], object]]] = []
        self._next_callback_bytes = UNLIMITED
        self._step_count = 0
        self._result_count = 0
        self._total_length = 0

    def add_memory_callback(self, byte_count: int, callback: Callable[[], object]) -> None:
        """Call `callback` once, when the estimated size of the results exceeds `byte_count`."""
        self._memory_callbacks.append((byte_count, callback))
        self._memory_callbacks.sort(key=itemgetter(0))
        self._next_callback_bytes = self._memory_callbacks[0][0]

    def add_work(self, step_count: int) -> None:
        """Charge `step_count` visited items to the budget. Unlike a timeout, this stops a run deterministically."""
        self._step_count += step_count
        if self._step_count >= STEPS_PER_CHECK:
            self._check_budget()

    def check_limit(self, itemset_count: int) -> None:
        """Raise `LimitError` if `itemset_count` results or intermediate itemsets are too many to store."""
        if itemset_count > self._limit:
            self._raise_limit_error(f"there are more than {self._limit:,} itemsets")

    def intern_support(self, support: int) -> int:
        """Return a shared object that equals `support`, if there is one. `support` must be at least `min_count`."""
        index = support - self._min_shared_support
        return self._shared_supports[index] if index < len(self._shared_supports) else support

    def extend_itemset(self, itemset: tuple[Any, ...], items: IntArray) -> tuple[Any, ...]:
        """Return the labels in `itemset`, followed by the labels of the ids in `items`."""
        if items.size <= 1:
            return itemset + self.singletons[items.data[0]] if items.size else itemset
        labels = list(itemset)
        for index in range(items.size):
            labels.append(self.dataset.labels[items.data[index]])
        return tuple(labels)

    def report_itemset(self, itemset: tuple[Any, ...], support: int) -> None:
        """Add the labels in `itemset` to the results, if they satisfy the length and item constraints."""
        self.add_work(STEPS_PER_RESULT)
        if self._min_length <= len(itemset) <= self.max_length and (
            not self._required_groups or self._matches_required_groups(itemset)
        ):
            if self._top_k:
                self._add_top_k_candidate(itemset, support)
            else:
                self._add_result(itemset, support)

    def report_extensions(self, itemset: tuple[Any, ...], support: int, extensions: IntArray, start: int) -> None:
        """Report the union of `itemset` with each subset of the perfect extensions `extensions[start:]`."""
        self.report_itemset(itemset, support)
        if len(itemset) < self.max_length:
            # From `end` on, too few extensions remain to reach the minimum length.
            end = min(extensions.size, extensions.size + len(itemset) + 1 - self._min_length)
            for index in range(start, end):
                if self._top_k and support < self.min_count:
                    break
                extended = itemset + self.singletons[extensions.data[index]]
                if index + 1 < extensions.size:
                    self.report_extensions(extended, support, extensions, index + 1)
                else:
                    self.report_itemset(extended, support)

    def _add_result(self, itemset: tuple[Any, ...], support: int) -> None:
        self._result_count += 1
        self._total_length += len(itemset)
        self.check_limit(self._result_count)
        if self._total_length > self._max_total_length:
            self._raise_limit_error(f"the itemsets have more than {self._max_total_length:,} items in total")
        if not self.is_count_only:
            list.append(self.results, (itemset, support))  # compiles to PyList_Append, without a method lookup
        if BYTES_PER_RESULT * self._result_count + BYTES_PER_ITEM * self._total_length > self._next_callback_bytes:
            self._run_memory_callback()

    def _matches_required_groups(self, itemset: tuple[Any, ...]) -> bool:
        for group in self._required_groups:  # noqa: SIM110  (a compiled method cannot contain a generator)
            if group.isdisjoint(itemset):
                return False
        return True

    def _check_budget(self) -> None:
        self._remaining_budget -= self._step_count
        self._step_count = 0
        yield_to_interpreter()
        if self._remaining_budget < 0:
            raise LimitError("mining exceeded its budget of work steps", self.results)

    def _raise_limit_error(self, cause: str) -> None:
        raise LimitError(f"{cause}; raise the support or limit the length", self.results)

    def _run_memory_callback(self) -> None:
        _, callback = self._memory_callbacks.pop(0)
        self._next_callback_bytes = self._memory_callbacks[0][0] if self._memory_callbacks else UNLIMITED
        callback()

    def _add_top_k_candidate(self, itemset: tuple[Any, ...], support: int) -> None:
        """Store `itemset`. At 2k results, keep the best k and raise `min_count` above the lowest of their supports."""
        if support >= self.min_count:
            self.results.append((itemset, support))
            if len(self.results) >= 2 * self._top_k:
                self.results.sort(key=itemgetter(1), reverse=True)
                del self.results[self._top_k :]
                self.min_count = self.results[self._top_k - 1][1] + 1
