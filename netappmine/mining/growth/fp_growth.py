# cython: boundscheck=False, wraparound=False, initializedcheck=False
"""The FP-tree (Han, Pei and Yin 2000): a prefix tree with one node for every item of every branch.

Transactions with a common prefix share its nodes. The header table has a linked list of each item's nodes, so an item's
conditional pattern base is found by following its node links and walking from each node to the root.
"""

from netappmine.mining.arrays import IntArray
from netappmine.mining.growth import conditional_tree
from netappmine.mining.growth.conditional_tree import PrefixTree
from netappmine.mining.transactions import TID_HASH_MASK, TransactionTable

# The fields of a node, as offsets from its index in `_nodes`.
ITEM = 0
COUNT = 1
TID_HASH = 2
PARENT = 3
CHILD = 4
SIBLING = 5
NODE_LINK = 6
NODE_SIZE = 7


class FpTree(PrefixTree):
    def __init__(self) -> None:
        PrefixTree.__init__(self)
        self._nodes = IntArray()
        self._header_table = IntArray()
        self._root_children = IntArray()
        """Indexed by item, because the root has too many children for a linear search."""

    def load_transactions(self, transactions: TransactionTable, item_count: int) -> None:
        nodes = self._nodes
        nodes.reset_values(NODE_SIZE, 0)  # the root takes index 0, which also means "no node"
        self._header_table.reset_values(item_count, 0)
        self._root_children.reset_values(item_count, 0)
        for row in range(transactions.weights.size):
            weight = transactions.weights.data[row]
            tid_hash = transactions.tid_hashes.data[row]
            node = 0
            for index in range(transactions.offsets.data[row], transactions.offsets.data[row + 1]):
                node = self._ensure_child(node, transactions.items.data[index])
                nodes.data[node + COUNT] += weight
                nodes.data[node + TID_HASH] = (nodes.data[node + TID_HASH] + tid_hash) & TID_HASH_MASK

    def collect_paths(self, item: int, paths: TransactionTable) -> int:
        nodes = self._nodes
        items = paths.items
        tid_hash = 0
        node = self._header_table.data[item]
        while node:
            items.reserve_space(item)  # a path has only lower items
            end = conditional_tree.write_ancestors(nodes, node, PARENT, items, items.size)
            conditional_tree.finish_path(paths, end, nodes.data[node + COUNT], nodes.data[node + TID_HASH])
            tid_hash += nodes.data[node + TID_HASH]
            node = nodes.data[node + NODE_LINK]
        return tid_hash

    def get_byte_count(self) -> int:
        return 4 * (self._nodes.size + self._header_table.size)

    def _ensure_child(self, parent: int, item: int) -> int:
        """Return the child of `parent` for `item`, which is created with a count of 0 if it is missing."""
        nodes = self._nodes
        if parent:
            node = conditional_tree.find_child(nodes, parent + CHILD, item, SIBLING)
        else:
            node = self._root_children.data[item]
        if not node:
            node = conditional_tree.append_node(nodes, NODE_SIZE, item)
            nodes.data[node + PARENT] = parent
            nodes.data[node + SIBLING] = nodes.data[parent + CHILD]
            nodes.data[node + NODE_LINK] = self._header_table.data[item]
            nodes.data[parent + CHILD] = node
            self._header_table.data[item] = node
            if not parent:
                self._root_children.data[item] = node
        return node
