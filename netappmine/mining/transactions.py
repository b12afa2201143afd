# cython: boundscheck=False, wraparound=False, initializedcheck=False
"""Transactions as rows of integer item ids, which is the input of every algorithm."""

from netappmine.mining.arrays import IntArray

TID_HASH_MASK = (1 << 30) - 1
"""Tidset hashes are summed modulo 2**30, so that adding two cannot overflow a signed 32-bit integer."""


class TransactionTable:
    """Rows of item ids in one array. Row `r` is `items[offsets[r]:offsets[r + 1]]`.

    A row represents `weights[r]` equal transactions. Each input transaction gets a pseudorandom number, and a *tidset
    hash* (`tid_hash`) is the sum of those over a set of transactions. Itemsets with equal tidsets have equal hashes.
    """

    def __init__(self) -> None:
        self.items = IntArray()
        self.offsets = IntArray(1)
        self.weights = IntArray()
        self.tid_hashes = IntArray()

    def clear(self) -> None:
        self.items.size = 0
        self.offsets.size = 1
        self.weights.size = 0
        self.tid_hashes.size = 0

    def resize_rows(self, row_count: int) -> None:
        """Set the number of rows. The caller must fill in the fields of any new rows."""
        self.offsets.resize(row_count + 1)
        self.weights.resize(row_count)
        self.tid_hashes.resize(row_count)

    def finish_row(self, weight: int, tid_hash: int) -> None:
        """Create a row from the items that were pushed since the previous row, unless there are none."""
        if self.items.size > self.offsets.data[self.weights.size]:
            self.offsets.push(self.items.size)
            self.weights.push(weight)
            self.tid_hashes.push(tid_hash)

    def renumber_items(self, new_ids: IntArray) -> None:
        """Replace each item with `new_ids[item]`. Remove the items whose new id is negative, and then empty rows."""
        items = self.items
        start = 0
        size = 0
        row_count = 0
        for row in range(self.weights.size):
            end = self.offsets.data[row + 1]
            new_start = size
            for index in range(start, end):
                new_id = new_ids.data[items.data[index]]
                items.data[size] = new_id
                size += new_id >= 0
            start = end
            if size > new_start:
                self.weights.data[row_count] = self.weights.data[row]
                self.tid_hashes.data[row_count] = self.tid_hashes.data[row]
                row_count += 1
                self.offsets.data[row_count] = size
        items.size = size
        self.offsets.size = row_count + 1
        self.weights.size = row_count
        self.tid_hashes.size = row_count

    def sort_items(self) -> None:
        """Sort the items within each row."""
        for row in range(self.weights.size):
            self.items.sort(self.offsets.data[row], self.offsets.data[row + 1])

    def select_rows(self, is_selected: IntArray) -> TransactionTable:
        """Return a copy of the rows that contain an item for which `is_selected[item]` is nonzero."""
        selection = TransactionTable()
        for row in range(self.weights.size):
            for index in range(self.offsets.data[row], self.offsets.data[row + 1]):
                if is_selected.data[self.items.data[index]]:
                    self._copy_row(row, selection)
                    break
        return selection

    def sample_rows(self, step: int) -> TransactionTable:
        """Return a copy of rows 0, `step`, 2 * `step` and so on."""
        sample = TransactionTable()
        for row in range(0, self.weights.size, step):
            self._copy_row(row, sample)
        return sample

    def count_items(self, supports: IntArray) -> None:
        """Add each item's support to `supports[item]`."""
        for row in range(self.weights.size):
            for index in range(self.offsets.data[row], self.offsets.data[row + 1]):
                supports.data[self.items.data[index]] += self.weights.data[row]

    def build_tidsets(self, item_count: int) -> list[list[int]]:
        """Return, for each item id below `item_count`, the indexes of the rows that contain it."""
        tidsets: list[list[int]] = [[] for _ in range(item_count)]
        for row in range(self.weights.size):
            for index in range(self.offsets.data[row], self.offsets.data[row + 1]):
                tidsets[self.items.data[index]].append(row)
        return tidsets

    def count_item_indexes(self, item_count: int) -> list[list[int]]:
        """Return, for each item id below `item_count`, its support at each index of a row. The rows must be sorted."""
        supports = IntArray(item_count * item_count)
        for row in range(self.weights.size):
            start = self.offsets.data[row]
            for index in range(start, self.offsets.data[row + 1]):
                item = self.items.data[index]
                if item >= item_count:
                    break
                supports.data[item * item_count + index - start] += self.weights.data[row]
        values = supports.to_list()
        return [values[item * item_count : item * item_count + item + 1] for item in range(item_count)]

    def _copy_row(self, row: int, target: TransactionTable) -> None:
        for index in range(self.offsets.data[row], self.offsets.data[row + 1]):
            target.items.push(self.items.data[index])
        target.finish_row(self.weights.data[row], self.tid_hashes.data[row])
