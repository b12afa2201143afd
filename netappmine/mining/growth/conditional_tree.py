# cython: boundscheck=False, wraparound=False, initializedcheck=False
"""The interface between pattern growth and its data structures, and the code that the prefix trees share."""

from netappmine.mining.arrays import IntArray
from netappmine.mining.transactions import TID_HASH_MASK, TransactionTable


class ConditionalTree:
    """The transactions that contain one prefix. Items are numbered from 0, and must be selected in descending order.

    The *conditional pattern base* of an item is the transactions that contain it, reduced to their lower items.
    """

    def __init__(self) -> None:
        self.base = TransactionTable()
        """The current base, for the trees that copy it out. It is valid after `count_items`."""
        self.min_item = 0
        """No lower item will be selected. Set it before the tree is loaded."""

    def load_transactions(self, transactions: TransactionTable, item_count: int) -> None:
        """Replace the contents with `transactions`, whose items are sorted and below `item_count`."""
        raise NotImplementedError

    def select_item(self, item: int) -> int:
        """Make the conditional pattern base of `item` the current base. Return the hash of the item's tidset."""
        raise NotImplementedError

    def count_items(self, supports: IntArray, seen_items: IntArray) -> int:
        """Add each item's support in the current base to the zeroed `supports`. Return the number of work steps.

        Each item that occurs is appended once to `seen_items`, which needs capacity for all items and one more.
        """
        raise NotImplementedError

    def project_base(self, new_ids: IntArray, item_count: int, target: ConditionalTree) -> None:
        """Load the current base into `target`, a tree of the same class, with each item replaced by `new_ids[item]`.

        The new ids preserve the order and are below `item_count`. An item with a negative one is removed.
        """
        self.base.renumber_items(new_ids)
        target.load_transactions(self.base, item_count)

    def get_byte_count(self) -> int:
        """Return the memory that the tree uses, without spare capacity."""
        raise NotImplementedError


class PrefixTree(ConditionalTree):
    """A tree with the most frequent items nearest the root. An item's base is the prefix paths of its nodes."""

    def collect_paths(self, item: int, paths: TransactionTable) -> int:
        """Append the prefix path of each node of `item` to `paths`. Return the sum of the nodes' tidset hashes."""
        raise NotImplementedError

    def select_item(self, item: int) -> int:
        self.base.clear()
        return self.collect_paths(item, self.base) & TID_HASH_MASK

    def count_items(self, supports: IntArray, seen_items: IntArray) -> int:
        paths = self.base
        for row in range(paths.weights.size):
            weight = paths.weights.data[row]
            for index in range(paths.offsets.data[row], paths.offsets.data[row + 1]):
                item = paths.items.data[index]
                seen_items.data[seen_items.size] = item  # a branchless append, which only a new item commits
                seen_items.size += supports.data[item] == 0
                supports.data[item] += weight
        return paths.items.size


# In these functions a node is an index into `nodes`, its first field is its item, and node 0 is the root or "none".


def append_node(nodes: IntArray, node_size: int, item: int) -> int:
    """Return a new node of `item`, whose other fields are 0."""
    node = nodes.size
    nodes.resize(node + node_size)
    nodes.data[node] = item
    for index in range(node + 1, node + node_size):
        nodes.data[index] = 0
    return node


def find_child(nodes: IntArray, head_index: int, item: int, sibling_field: int) -> int:
    """Return the node of `item` in the sibling list that starts with `nodes[head_index]`, or 0.

    The node moves to the front of the list, so that frequent items are found sooner.
    """
    previous = 0
    node = nodes.data[head_index]
    while node and nodes.data[node] != item:
        previous = node
        node = nodes.data[node + sibling_field]
    if node and previous:
        nodes.data[previous + sibling_field] = nodes.data[node + sibling_field]
        nodes.data[node + sibling_field] = nodes.data[head_index]
        nodes.data[head_index] = node
    return node


def write_ancestors(nodes: IntArray, node: int, parent_field: int, items: IntArray, end: int) -> int:
    """Write the items of the ancestors of `node`, nearest first, to `items` from index `end`. Return the new end."""
    node = nodes.data[node + parent_field]
    while node:
        items.data[end] = nodes.data[node]
        end += 1
        node = nodes.data[node + parent_field]
    return end


def finish_path(paths: TransactionTable, end: int, weight: int, tid_hash: int) -> None:
    """Create a row from the items that were written to `paths` up to index `end`, reversed into ascending order."""
    items = paths.items
    start = items.size
    items.size = end
    while start + 1 < end:
        end -= 1
        items.data[start], items.data[end] = items.data[end], items.data[start]
        start += 1
    paths.finish_row(weight, tid_hash)
