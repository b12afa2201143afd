cimport cython
from libc.stdint cimport int64_t

from netappmine.mining.arrays cimport IntArray
from netappmine.mining.growth cimport conditional_tree
from netappmine.mining.growth.conditional_tree cimport PrefixTree
from netappmine.mining.transactions cimport TransactionTable

cdef Py_ssize_t ITEM, SCAN_ITEM, COUNT, PARENT, CHILD, NEXT, TAIL_START, TID_HASH, NODE_SIZE, MAX_VARINT_BYTES
cdef int TID_HASH_MASK


cdef class FpTailTree(PrefixTree):
    cdef IntArray _nodes, _header_table
    cdef bytearray _tails
    cdef Py_ssize_t _tails_size

    @cython.locals(node=Py_ssize_t)
    cpdef void load_transactions(self, TransactionTable transactions, int item_count)
    @cython.locals(tid_hash=int64_t)
    cdef int64_t collect_paths(self, int item, TransactionTable paths) except -1
    cdef void _link_node(self, int node) noexcept
    @cython.locals(byte=int, gap=int, item=int)
    cdef Py_ssize_t _scan_tail(self, int node, IntArray items) except -1
    @cython.locals(parent=int, node=int)
    cdef void _insert_transaction(self, TransactionTable transactions, Py_ssize_t row)
    cdef int _add_node(self, int parent, int item, int count, int tid_hash) except -1
    cdef int _attach_tail(self, int node, IntArray items, Py_ssize_t start, Py_ssize_t end) except -1
    @cython.locals(gap=int)
    cdef int _split_tail(self, int node) except -1
