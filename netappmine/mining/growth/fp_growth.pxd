cimport cython
from libc.stdint cimport int64_t

from netappmine.mining.arrays cimport IntArray
from netappmine.mining.growth cimport conditional_tree
from netappmine.mining.growth.conditional_tree cimport PrefixTree
from netappmine.mining.transactions cimport TransactionTable

cdef Py_ssize_t ITEM, COUNT, TID_HASH, PARENT, CHILD, SIBLING, NODE_LINK, NODE_SIZE
cdef int TID_HASH_MASK


cdef class FpTree(PrefixTree):
    cdef IntArray _nodes, _header_table, _root_children

    @cython.locals(node=int)
    cpdef void load_transactions(self, TransactionTable transactions, int item_count)
    @cython.locals(tid_hash=int64_t)
    cdef int64_t collect_paths(self, int item, TransactionTable paths) except -1
    @cython.locals(node=int)
    cdef int _ensure_child(self, int parent, int item) except -1
