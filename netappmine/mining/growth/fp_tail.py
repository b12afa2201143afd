# cython: boundscheck=False, wraparound=False, initializedcheck=False
"""FP-Tail: an FP-tree that stores its unshared branches as byte strings (King 2006, chapter 4).

Transactions share the top of a prefix tree, but lower down most branches belong to a single transaction. Such a *tail*
needs no counts and no pointers. It is stored as a string that is attached to its first node, and is split into nodes
only as far as a later transaction follows it.

FP-Growth finds an item's occurrences through a link in every node, whereas a tail has only one link. That suffices
because items are mined in descending order. A tail starts in the header table's list for its last item, and each scan
moves it to the list of the preceding item, until only its node remains.

A string holds the gaps between consecutive items, last item first, so its unscanned part is exactly the path above the
current item. Each gap is a big-endian varint: 7 bits to a byte, with bit 0x80 set in all but the last byte. Most items
take one byte.
"""

from netappmine.mining.arrays import IntArray
from netappmine.mining.growth import conditional_tree
from netappmine.mining.growth.conditional_tree import PrefixTree
from netappmine.mining.transactions import TID_HASH_MASK, TransactionTable

# The fields of a node, as offsets from its index in `_nodes`.
ITEM = 0
SCAN_ITEM = 1
"""The last unscanned item of the node's tail, or else the node's own item."""
COUNT = 2
PARENT = 3
CHILD = 4
"""The first child. A node with a tail has no children, and stores the tail's end offset here, negated."""
NEXT = 5
"""The next sibling while the tree is built, and the next node of the header table's list while it is mined."""
TAIL_START = 6
"""The offset of the tail's first unscanned byte."""
TID_HASH = 7
NODE_SIZE = 8

MAX_VARINT_BYTES = 5


class FpTailTree(PrefixTree):
    def __init__(self) -> None:
        PrefixTree.__init__(self)
        self._nodes = IntArray()
        self._header_table = IntArray()
        """For each item, the first node of its list. While the tree is built, the root's child for that item."""
        self._tails = bytearray(64)
        self._tails_size = 0
        """The number of bytes of `_tails` that are in use."""

    def load_transactions(self, transactions: TransactionTable, item_count: int) -> None:
        self._nodes.reset_values(NODE_SIZE, 0)  # the root takes index 0, which also means "no node"
        self._header_table.reset_values(item_count, 0)
        self._tails_size = 1
        for row in range(transactions.weights.size):
            self._insert_transaction(transactions, row)
        self._header_table.reset_values(item_count, 0)
        node = NODE_SIZE
        while node < self._nodes.size:
            self._link_node(node)
            node += NODE_SIZE

    def collect_paths(self, item: int, paths: TransactionTable) -> int:
        nodes = self._nodes
        items = paths.items
        tid_hash = 0
        node = self._header_table.data[item]
        while node:
            next_node = nodes.data[node + NEXT]
            items.reserve_space(item)  # a path has only lower items
            end = self._scan_tail(node, items) if nodes.data[node + CHILD] < 0 else items.size
            end = conditional_tree.write_ancestors(nodes, node, PARENT, items, end)
            conditional_tree.finish_path(paths, end, nodes.data[node + COUNT], nodes.data[node + TID_HASH])
            tid_hash += nodes.data[node + TID_HASH]
            node = next_node
        return tid_hash

    def get_byte_count(self) -> int:
        return 4 * (self._nodes.size + self._header_table.size) + self._tails_size

    def _link_node(self, node: int) -> None:
        """Prepend `node` to the header table's list for its `SCAN_ITEM`."""
        item = self._nodes.data[node + SCAN_ITEM]
        self._nodes.data[node + NEXT] = self._header_table.data[item]
        self._header_table.data[item] = node

    def _scan_tail(self, node: int, items: IntArray) -> int:
        """Write the tail's items above `SCAN_ITEM` past the end of `items`, and return the new end.

        The nearest of them becomes the `SCAN_ITEM`, and `node` moves to that item's list.
        """
        nodes = self._nodes
        offset = nodes.data[node + TAIL_START]
        tail_end = -nodes.data[node + CHILD]
        item = nodes.data[node + SCAN_ITEM]
        end = items.size
        gap = 0
        while offset < tail_end:
            byte = self._tails[offset]
            offset += 1
            gap = gap << 7 | (byte & 0x7F)
            if byte < 0x80:
                item -= gap
                gap = 0
                if end == items.size:
                    nodes.data[node + TAIL_START] = offset
                    nodes.data[node + SCAN_ITEM] = item
                items.data[end] = item
                end += 1
        if nodes.data[node + TAIL_START] == tail_end:
            nodes.data[node + CHILD] = 0
        self._link_node(node)
        return end

    def _insert_transaction(self, transactions: TransactionTable, row: int) -> None:
        """Follow the row's items from the root. The first item without a node gets one, with the rest as its tail."""
        nodes = self._nodes
        items = transactions.items
        end = transactions.offsets.data[row + 1]
        weight = transactions.weights.data[row]
        tid_hash = transactions.tid_hashes.data[row]
        parent = 0
        for index in range(transactions.offsets.data[row], end):
            item = items.data[index]
            if parent:
                node = conditional_tree.find_child(nodes, parent + CHILD, item, NEXT)
            else:
                node = self._header_table.data[item]
            if not node:
                node = self._add_node(parent, item, weight, tid_hash)
                if index + 1 < end:
                    self._attach_tail(node, items, index, end)
                return
            if nodes.data[node + CHILD] < 0:
                self._split_tail(node)
            nodes.data[node + COUNT] += weight
            nodes.data[node + TID_HASH] = (nodes.data[node + TID_HASH] + tid_hash) & TID_HASH_MASK
            parent = node

    def _add_node(self, parent: int, item: int, count: int, tid_hash: int) -> int:
        nodes = self._nodes
        node = conditional_tree.append_node(nodes, NODE_SIZE, item)
        nodes.data[node + SCAN_ITEM] = item
        nodes.data[node + COUNT] = count
        nodes.data[node + PARENT] = parent
        nodes.data[node + TID_HASH] = tid_hash
        if parent:
            nodes.data[node + NEXT] = nodes.data[parent + CHILD]
            nodes.data[parent + CHILD] = node
        else:
            self._header_table.data[item] = node
        return node

    def _attach_tail(self, node: int, items: IntArray, start: int, end: int) -> None:
        """Encode `items[start + 1 : end]` as the tail of `node`, whose own item is `items[start]`."""
        max_byte_count = MAX_VARINT_BYTES * (end - start)
        if self._tails_size + max_byte_count > len(self._tails):
            self._tails.extend(bytes(max_byte_count + (self._tails_size >> 2)))
        offset = self._tails_size
        for index in range(end - 1, start, -1):
            gap = items.data[index] - items.data[index - 1]
            shift = 0
            while gap >> shift >= 0x80:
                shift += 7
            while shift:
                self._tails[offset] = 0x80 | (gap >> shift & 0x7F)
                offset += 1
                shift -= 7
            self._tails[offset] = gap & 0x7F
            offset += 1
        nodes = self._nodes
        nodes.data[node + SCAN_ITEM] = items.data[end - 1]
        nodes.data[node + TAIL_START] = self._tails_size
        nodes.data[node + CHILD] = -offset
        self._tails_size = offset

    def _split_tail(self, node: int) -> None:
        """Turn the first item of the node's tail into a child node, which takes over the rest of the tail."""
        nodes = self._nodes
        tail_start = nodes.data[node + TAIL_START]
        tail_end = -nodes.data[node + CHILD] - 1
        gap = self._tails[tail_end]  # the first item's gap is the last varint, which is decoded backwards
        shift = 7
        while tail_end > tail_start and self._tails[tail_end - 1] >= 0x80:
            tail_end -= 1
            gap |= (self._tails[tail_end] & 0x7F) << shift
            shift += 7
        last_item = nodes.data[node + SCAN_ITEM]
        nodes.data[node + SCAN_ITEM] = nodes.data[node + ITEM]
        nodes.data[node + CHILD] = 0
        child_item = nodes.data[node + ITEM] + gap
        child = self._add_node(node, child_item, nodes.data[node + COUNT], nodes.data[node + TID_HASH])
        if tail_end > tail_start:
            nodes.data[child + SCAN_ITEM] = last_item
            nodes.data[child + TAIL_START] = tail_start
            nodes.data[child + CHILD] = -tail_end
