# cython: boundscheck=False, wraparound=False, initializedcheck=False
"""Pattern growth: mine a tree by recursively mining each item's conditional tree.

An item that is in every transaction of a conditional pattern base is a *perfect extension*. It changes no support, so
it is excluded from the search. Closed and maximal itemsets include it, and frequent ones are reported with and without
it.

Items are taken in order of ascending support, so an itemset is reached only after its supersets in other branches. A
branch has no new closed itemset if `ClosureIndex` has the closure of its prefix. It has no new maximal itemset if a
known one contains the prefix and all of the branch's items. For that test, each level has a list for each of its items,
of the known maximal itemsets that contain both the item and the level's prefix.
"""

from typing import Any

from netappmine.mining.arrays import WORD_BITS, IntArray
from netappmine.mining.context import MiningContext
from netappmine.mining.growth.bitsets import BitsetMiner
from netappmine.mining.growth.closure_index import ClosureIndex
from netappmine.mining.growth.conditional_tree import ConditionalTree
from netappmine.mining.growth.occurrence_lists import OccurrenceLists
from netappmine.mining.parameters import CLOSED, FREQUENT
from netappmine.mining.transactions import TransactionTable

# The fixed costs that are charged to the budget, in addition to the items visited.
STEPS_PER_BRANCH = 16
STEPS_PER_SUPERSET = 8


def run_pattern_growth(tree_class: type[ConditionalTree], context: MiningContext) -> None:
    PatternGrowthMiner(context, tree_class).run()


class SearchLevel:
    """The conditional tree at one recursion depth, and its items, which the tree numbers with *local ids* from 0."""

    def __init__(self, tree: ConditionalTree, dataset_item_count: int) -> None:
        self.tree = tree
        self.items = IntArray()
        """The dataset's item id for each local id."""
        self.supports = IntArray()
        self.local_ids = IntArray(dataset_item_count, -1)
        """The local id for each of the dataset's item ids, or -1."""
        self.maximal_heads = IntArray()
        """For each local id, the index of its first pair in `maximal_links`, or -1."""
        self.maximal_links = IntArray()
        """Linked lists of pairs: the row of a maximal itemset, and the index of the next pair or -1."""
        self.maximal_rows = IntArray()
        """Each row that is in any of those lists."""

    def reset_items(self, capacity: int) -> None:
        """Remove all items, and allocate space for `capacity` calls of `add_item`."""
        for local_id in range(self.items.size):
            self.local_ids.data[self.items.data[local_id]] = -1
        if capacity > self.items.capacity:
            self.items = IntArray(2 * capacity)
            self.supports = IntArray(2 * capacity)
            self.maximal_heads = IntArray(2 * capacity)
        self.items.size = 0
        self.supports.size = 0
        self.maximal_heads.size = 0
        self.maximal_links.size = 0
        self.maximal_rows.size = 0

    def add_item(self, item: int, support: int) -> None:
        """Give `item` the next local id. `reset_items` must have allocated the space."""
        local_id = self.items.size
        self.local_ids.data[item] = local_id
        self.items.data[local_id] = item
        self.supports.data[local_id] = support
        self.maximal_heads.data[local_id] = -1
        self.items.size = local_id + 1
        self.supports.size = local_id + 1
        self.maximal_heads.size = local_id + 1

    def link_maximal_itemset(self, maximal_itemsets: TransactionTable, row: int, id_limit: int) -> int:
        """Add `row` to the list of each of its items that has a local id below `id_limit`. Return their number."""
        links = self.maximal_links
        start = maximal_itemsets.offsets.data[row]
        end = maximal_itemsets.offsets.data[row + 1]
        links.reserve_space(2 * (end - start))
        previous_size = links.size
        for index in range(start, end):
            local_id = self.local_ids.data[maximal_itemsets.items.data[index]]
            if 0 <= local_id < id_limit:
                links.data[links.size] = row
                links.data[links.size + 1] = self.maximal_heads.data[local_id]
                self.maximal_heads.data[local_id] = links.size
                links.size += 2
        if links.size > previous_size:
            self.maximal_rows.push(row)
        return (links.size - previous_size) >> 1


class PatternGrowthMiner:
    """One depth-first search. In its methods, `itemset` has the labels of the prefix, without perfect extensions."""

    def __init__(self, context: MiningContext, tree_class: type[ConditionalTree]) -> None:
        """With `OccurrenceLists` as the `tree_class`, `BitsetMiner` mines the last 64 items of each level."""
        self._context = context
        self._tree_class = tree_class
        self._item_count = context.dataset.supports.size
        self._levels: list[SearchLevel] = []
        self._prefix = IntArray()
        self._perfect_extensions = IntArray()
        self._closures = ClosureIndex(not context.is_count_only)
        self._maximal_itemsets = TransactionTable()
        self._bitset_miner = (
            BitsetMiner(context, self._closures, self._perfect_extensions) if tree_class is OccurrenceLists else None
        )
        # Scratch arrays for the current branch.
        self._supports = IntArray(self._item_count)
        self._seen_items = IntArray(self._item_count + 1)
        self._new_ids = IntArray(self._item_count)

    def run(self) -> None:
        dataset = self._context.dataset
        root_level = self._get_level(0)
        root_level.reset_items(self._item_count)
        for item in range(self._item_count):
            root_level.add_item(item, dataset.supports.data[item])
        min_item = self._item_count - self._context.root_item_count
        uses_bitsets = self._bitset_miner is not None and not min_item
        if not uses_bitsets or self._item_count > WORD_BITS:
            if uses_bitsets:
                min_item = WORD_BITS
            dataset.sort_items()
            root_level.tree.min_item = min_item
            root_level.tree.load_transactions(dataset.transactions, self._item_count)
            self._mine_level(0, ())
        if uses_bitsets and self._item_count:
            self._mine_with_bitsets(root_level, dataset.transactions, root_level, ())

    def _get_level(self, depth: int) -> SearchLevel:
        """Return the level at `depth`. All branches at one depth reuse its memory."""
        if depth == len(self._levels):
            self._levels.append(SearchLevel(self._tree_class(), self._item_count))
        return self._levels[depth]

    def _mine_level(self, depth: int, itemset: tuple[Any, ...]) -> None:
        """Mine the branch of each item at `depth`, from the highest local id down to the tree's `min_item`."""
        level = self._get_level(depth)
        context = self._context
        for local_id in range(level.items.size - 1, level.tree.min_item - 1, -1):
            tid_hash = level.tree.select_item(local_id)
            if level.supports.data[local_id] >= context.min_count:
                item = level.items.data[local_id]
                extension_count = self._perfect_extensions.size
                maximal_count = self._maximal_itemsets.weights.size
                self._prefix.push(item)
                self._mine_branch(depth, local_id, itemset + context.singletons[item], tid_hash)
                self._prefix.size -= 1
                self._perfect_extensions.size = extension_count
                for row in range(maximal_count, self._maximal_itemsets.weights.size):
                    level.link_maximal_itemset(self._maximal_itemsets, row, local_id)

    def _mine_branch(self, depth: int, local_id: int, itemset: tuple[Any, ...], tid_hash: int) -> None:
        """Report `itemset`, which ends with the selected item `local_id`, and mine that item's conditional tree."""
        level = self._get_level(depth)
        next_level = self._get_level(depth + 1)
        context = self._context
        support = level.supports.data[local_id]
        if context.target == CLOSED and self._closures.has_closure(itemset, (), support, tid_hash):
            return
        self._seen_items.size = 0
        if context.target != FREQUENT or len(itemset) < context.max_length:
            context.add_work(level.tree.count_items(self._supports, self._seen_items) + STEPS_PER_BRANCH)
        self._partition_items(level, next_level, support)
        fits_bitsets = self._bitset_miner is not None and 0 < next_level.items.size <= WORD_BITS
        if context.target == FREQUENT:
            context.report_extensions(itemset, support, self._perfect_extensions, 0)
        elif context.target == CLOSED:
            closure = context.extend_itemset(itemset, self._perfect_extensions)
            self._closures.add_closure(closure, support, tid_hash)
            context.report_itemset(closure, support)
            context.check_limit(self._closures.size)
        elif not fits_bitsets and self._propagate_maximal_itemsets(level, local_id, next_level):
            return
        elif not next_level.items.size:
            context.report_itemset(context.extend_itemset(itemset, self._perfect_extensions), support)
            self._store_maximal_itemset(0)
        if fits_bitsets:
            link = level.maximal_heads.data[local_id]
            while link >= 0:
                next_level.maximal_rows.push(level.maximal_links.data[link])
                link = level.maximal_links.data[link + 1]
            self._mine_with_bitsets(next_level, level.tree.base, level, itemset)
        elif next_level.items.size:
            next_level.tree.min_item = 0 if self._bitset_miner is None else WORD_BITS
            level.tree.project_base(self._new_ids, next_level.items.size, next_level.tree)
            self._mine_level(depth + 1, itemset)
            if self._bitset_miner is not None:
                self._mine_with_bitsets(next_level, level.tree.base, next_level, itemset)

    def _partition_items(self, level: SearchLevel, next_level: SearchLevel, support: int) -> None:
        """Push the counted items that have the prefix's `support` as perfect extensions. Zero `_supports` again.

        The other frequent items become the items of `next_level`, and `_new_ids` maps to their local ids there.
        """
        supports = self._supports
        seen_items = self._seen_items
        frequent_count = 0
        for index in range(seen_items.size):
            local_id = seen_items.data[index]
            self._new_ids.data[local_id] = -1
            if self._context.min_count <= supports.data[local_id] < support:
                seen_items.data[frequent_count] = local_id
                frequent_count += 1
                continue
            if supports.data[local_id] == support:
                self._perfect_extensions.push(level.items.data[local_id])
            supports.data[local_id] = 0
        seen_items.sort(0, frequent_count)
        next_level.reset_items(frequent_count)
        for index in range(frequent_count):
            local_id = seen_items.data[index]
            self._new_ids.data[local_id] = index
            next_level.add_item(level.items.data[local_id], supports.data[local_id])
            supports.data[local_id] = 0

    def _propagate_maximal_itemsets(self, level: SearchLevel, local_id: int, next_level: SearchLevel) -> bool:
        """Link the maximal itemsets of `local_id` into `next_level`. Return whether one has all of its items."""
        link = level.maximal_heads.data[local_id]
        while link >= 0:
            row = level.maximal_links.data[link]
            shared_count = next_level.link_maximal_itemset(self._maximal_itemsets, row, next_level.items.size)
            self._context.add_work(shared_count + STEPS_PER_SUPERSET)
            if shared_count == next_level.items.size:
                return True
            link = level.maximal_links.data[link + 1]
        return False

    def _mine_with_bitsets(
        self, level: SearchLevel, base: TransactionTable, base_level: SearchLevel, itemset: tuple[Any, ...]
    ) -> None:
        """Mine the items of `level` whose local ids are below 64. `base` has the local ids of `base_level`."""
        miner = self._bitset_miner
        assert miner is not None
        miner.clear()
        for local_id in range(min(level.items.size, WORD_BITS)):
            item = level.items.data[local_id]
            miner.assign_bit(base_level.local_ids.data[item], item)
        for index in range(level.maximal_rows.size):
            miner.add_known_maximal(self._to_bitset(level.maximal_rows.data[index], level))
            if miner.is_subsumed:
                return
        if self._context.target != FREQUENT:
            itemset = self._context.extend_itemset(itemset, self._perfect_extensions)
        miner.mine_base(base, itemset)
        for index in range(miner.maximal_bitsets.size):
            self._store_maximal_itemset(miner.maximal_bitsets.data[index])

    def _to_bitset(self, row: int, level: SearchLevel) -> int:
        """Return a bitset of the local ids below 64 that the items of the maximal itemset in `row` have in `level`."""
        itemsets = self._maximal_itemsets
        bitset = 0
        for index in range(itemsets.offsets.data[row], itemsets.offsets.data[row + 1]):
            local_id = level.local_ids.data[itemsets.items.data[index]]
            has_bit = (local_id >= 0) & (local_id < WORD_BITS)
            bitset |= has_bit << (local_id & WORD_BITS - 1)
        return bitset

    def _store_maximal_itemset(self, bitset: int) -> None:
        """Store the union of the prefix, its perfect extensions and the `BitsetMiner` items in `bitset`."""
        items = self._maximal_itemsets.items
        for index in range(self._prefix.size):
            items.push(self._prefix.data[index])
        for index in range(self._perfect_extensions.size):
            items.push(self._perfect_extensions.data[index])
        bit_index = 0
        while bitset and self._bitset_miner is not None:
            if bitset & 1:
                items.push(self._bitset_miner.items.data[bit_index])
            bitset >>= 1
            bit_index += 1
        self._maximal_itemsets.finish_row(1, 0)
        self._context.check_limit(self._maximal_itemsets.weights.size)
