from libc.stdint cimport int64_t

from netappmine.mining.arrays cimport IntArray
from netappmine.mining.transactions cimport TransactionTable

cdef int TID_HASH_MASK


cdef class ConditionalTree:
    cdef TransactionTable base
    cdef int min_item

    cpdef void load_transactions(self, TransactionTable transactions, int item_count)
    cdef int select_item(self, int item) except -1
    cdef int64_t count_items(self, IntArray supports, IntArray seen_items) except -1
    cdef void project_base(self, IntArray new_ids, int item_count, ConditionalTree target)
    cpdef int64_t get_byte_count(self)


cdef class PrefixTree(ConditionalTree):
    cdef int64_t collect_paths(self, int item, TransactionTable paths) except -1


cdef int append_node(IntArray nodes, Py_ssize_t node_size, int item) except -1
cdef int find_child(IntArray nodes, Py_ssize_t head_index, int item, Py_ssize_t sibling_field) noexcept
cdef Py_ssize_t write_ancestors(
    IntArray nodes, int node, Py_ssize_t parent_field, IntArray items, Py_ssize_t end
) noexcept
cdef int finish_path(TransactionTable paths, Py_ssize_t end, int weight, int tid_hash) except -1
