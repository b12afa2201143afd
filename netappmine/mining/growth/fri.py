# cython: boundscheck=False, wraparound=False, initializedcheck=False
"""Fri's trie (King 2006, chapter 6), which is restructured during mining and needs no parent pointers.

The first item to be mined is at the top, so its conditional pattern base is exactly the subtrees under its root node.
After that item is mined, *CopyMerge* moves those subtrees up one level and merges each with the root of the same item.
That removes the item from every transaction, and leaves all transactions of the next item under one root. Merging stops
wherever two subtrees diverge, so dense data, whose subtrees coincide, shrinks as it is mined.

A conditional trie is a copy of the base, from which the same merge removes the infrequent items.
"""

from netappmine.mining.arrays import IntArray
from netappmine.mining.growth import conditional_tree
from netappmine.mining.growth.conditional_tree import ConditionalTree
from netappmine.mining.transactions import TID_HASH_MASK, TransactionTable

# The fields of a node, as offsets from its index in `_nodes`.
ITEM = 0
COUNT = 1
TID_HASH = 2
CHILD = 3
SIBLING = 4
"""Siblings are linked in descending order of item."""
NODE_SIZE = 5

MAX_DEPTH = 10_000
"""Merging, counting and copying recurse once for each level, so this bounds their use of the C stack."""


class FriTrie(ConditionalTree):
    def __init__(self) -> None:
        ConditionalTree.__init__(self)
        self._nodes = IntArray()
        self._roots = IntArray()
        """For each item, its top-level node, or 0."""
        self._base_node = 0
        """The first child of the selected item's root."""

    def load_transactions(self, transactions: TransactionTable, item_count: int) -> None:
        self._reset_nodes(item_count)
        for row in range(transactions.weights.size):
            if transactions.offsets.data[row + 1] - transactions.offsets.data[row] > MAX_DEPTH:
                raise ValueError(f"fri takes records of at most {MAX_DEPTH:,} frequent items")
            self._insert_transaction(transactions, row)

    def select_item(self, item: int) -> int:
        self._merge_into_roots(self._base_node)
        root = self._roots.data[item]
        self._base_node = self._nodes.data[root + CHILD]
        return self._nodes.data[root + TID_HASH]

    def count_items(self, supports: IntArray, seen_items: IntArray) -> int:
        return self._count_subtrees(self._base_node, supports, seen_items)

    def project_base(self, new_ids: IntArray, item_count: int, target: ConditionalTree) -> None:
        trie: FriTrie = target  # type: ignore[assignment]
        trie._reset_nodes(item_count)
        trie._copy_into_roots(self._nodes, self._base_node, new_ids)

    def get_byte_count(self) -> int:
        return 4 * (self._nodes.size + self._roots.size)

    def _reset_nodes(self, item_count: int) -> None:
        self._nodes.reset_values(NODE_SIZE, 0)  # reserves index 0, which means "no node"
        self._roots.reset_values(item_count, 0)
        self._base_node = 0

    def _add_node(self, item: int, count: int, tid_hash: int, child: int) -> int:
        nodes = self._nodes
        node = conditional_tree.append_node(nodes, NODE_SIZE, item)
        nodes.data[node + COUNT] = count
        nodes.data[node + TID_HASH] = tid_hash
        nodes.data[node + CHILD] = child
        return node

    def _insert_transaction(self, transactions: TransactionTable, row: int) -> None:
        """Add the row as a path, with its highest item at the root."""
        nodes = self._nodes
        weight = transactions.weights.data[row]
        tid_hash = transactions.tid_hashes.data[row]
        node = 0
        for index in range(transactions.offsets.data[row + 1] - 1, transactions.offsets.data[row] - 1, -1):
            item = transactions.items.data[index]
            if not node:
                if not self._roots.data[item]:
                    self._roots.data[item] = self._add_node(item, 0, 0, 0)
                node = self._roots.data[item]
            else:
                link_index = node + CHILD  # the CHILD or SIBLING field that is to point to the item's node
                while nodes.data[link_index] and nodes.data[nodes.data[link_index] + ITEM] > item:
                    link_index = nodes.data[link_index] + SIBLING
                node = nodes.data[link_index]
                if not node or nodes.data[node + ITEM] != item:
                    node = self._add_node(item, 0, 0, 0)
                    nodes.data[node + SIBLING] = nodes.data[link_index]
                    nodes.data[link_index] = node
            nodes.data[node + COUNT] += weight
            nodes.data[node + TID_HASH] = (nodes.data[node + TID_HASH] + tid_hash) & TID_HASH_MASK

    def _merge_into_roots(self, node: int) -> None:
        """CopyMerge: merge `node` and each of its later siblings with the root of the same item."""
        nodes = self._nodes
        while node:
            next_node = nodes.data[node + SIBLING]
            item = nodes.data[node + ITEM]
            nodes.data[node + SIBLING] = 0
            self._roots.data[item] = self._merge_siblings(self._roots.data[item], node)
            node = next_node

    def _merge_siblings(self, left: int, right: int) -> int:
        """Merge the sibling lists that start with `left` and `right`, recursively. Return the first merged node."""
        nodes = self._nodes
        head = 0
        tail = 0
        while left and right:
            if nodes.data[left + ITEM] < nodes.data[right + ITEM]:
                left, right = right, left
            elif nodes.data[left + ITEM] == nodes.data[right + ITEM]:
                tid_hash = nodes.data[left + TID_HASH] + nodes.data[right + TID_HASH]
                nodes.data[left + TID_HASH] = tid_hash & TID_HASH_MASK
                nodes.data[left + COUNT] += nodes.data[right + COUNT]
                nodes.data[left + CHILD] = self._merge_siblings(nodes.data[left + CHILD], nodes.data[right + CHILD])
                right = nodes.data[right + SIBLING]
            if tail:
                nodes.data[tail + SIBLING] = left
            head = head or left
            tail = left
            left = nodes.data[left + SIBLING]
        if tail:
            nodes.data[tail + SIBLING] = left or right
        return head or left or right

    def _count_subtrees(self, node: int, supports: IntArray, seen_items: IntArray) -> int:
        """Apply `count_items` to the subtrees of `node` and its later siblings. Return the number of nodes visited."""
        nodes = self._nodes
        node_count = 0
        while node:
            item = nodes.data[node + ITEM]
            seen_items.data[seen_items.size] = item  # a branchless append, which only a new item commits
            seen_items.size += supports.data[item] == 0
            supports.data[item] += nodes.data[node + COUNT]
            node_count += 1
            if nodes.data[node + CHILD]:
                node_count += self._count_subtrees(nodes.data[node + CHILD], supports, seen_items)
            node = nodes.data[node + SIBLING]
        return node_count

    def _copy_into_roots(self, source_nodes: IntArray, node: int, new_ids: IntArray) -> None:
        """Copy another trie's subtrees of `node` and its later siblings, and merge the copies with the roots."""
        while node:
            if new_ids.data[source_nodes.data[node + ITEM]] >= 0:
                self._merge_into_roots(self._copy_subtree(source_nodes, node, new_ids))
            else:
                self._copy_into_roots(source_nodes, source_nodes.data[node + CHILD], new_ids)
            node = source_nodes.data[node + SIBLING]

    def _copy_subtree(self, source_nodes: IntArray, node: int, new_ids: IntArray) -> int:
        """Return a renumbered copy of the subtree of `node`. A node with a negative id is replaced by its children."""
        children = 0
        child = source_nodes.data[node + CHILD]
        while child:
            children = self._merge_siblings(children, self._copy_subtree(source_nodes, child, new_ids))
            child = source_nodes.data[child + SIBLING]
        item = new_ids.data[source_nodes.data[node + ITEM]]
        if item < 0:
            return children
        return self._add_node(item, source_nodes.data[node + COUNT], source_nodes.data[node + TID_HASH], children)
