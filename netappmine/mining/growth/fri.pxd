cimport cython
from libc.stdint cimport int64_t

from netappmine.mining.arrays cimport IntArray
from netappmine.mining.growth cimport conditional_tree
from netappmine.mining.growth.conditional_tree cimport ConditionalTree
from netappmine.mining.transactions cimport TransactionTable

cdef Py_ssize_t ITEM, COUNT, TID_HASH, CHILD, SIBLING, NODE_SIZE, MAX_DEPTH
cdef int TID_HASH_MASK


cdef class FriTrie(ConditionalTree):
    cdef IntArray _nodes, _roots
    cdef int _base_node

    @cython.locals(trie=FriTrie)
    cdef void project_base(self, IntArray new_ids, int item_count, ConditionalTree target)
    cdef void _reset_nodes(self, int item_count)
    cdef int _add_node(self, int item, int count, int tid_hash, int child) except -1
    @cython.locals(node=int, link_index=Py_ssize_t, index=Py_ssize_t)
    cdef void _insert_transaction(self, TransactionTable transactions, Py_ssize_t row)
    cdef void _merge_into_roots(self, int node) noexcept
    @cython.locals(head=int, tail=int)
    cdef int _merge_siblings(self, int left, int right) noexcept
    @cython.locals(node_count=int64_t)
    cdef int64_t _count_subtrees(self, int node, IntArray supports, IntArray seen_items) noexcept
    cdef int _copy_into_roots(self, IntArray source_nodes, int node, IntArray new_ids) except -1
    @cython.locals(children=int)
    cdef int _copy_subtree(self, IntArray source_nodes, int node, IntArray new_ids) except -1
