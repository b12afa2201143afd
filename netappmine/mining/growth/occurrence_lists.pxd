cimport cython
from libc.stdint cimport int64_t

from netappmine.mining.arrays cimport IntArray
from netappmine.mining.growth.conditional_tree cimport ConditionalTree
from netappmine.mining.transactions cimport TransactionTable

cdef Py_ssize_t WEIGHT, TID_HASH, ITEMS, BATCH_SIZE, TID_HASH_MASK


cdef class OccurrenceLists(ConditionalTree):
    cdef IntArray _rows, _offsets, _occurrences, _tid_hashes, _is_seen
    cdef int _selected_item

    @cython.locals(index=Py_ssize_t, row=Py_ssize_t, end=Py_ssize_t, occurrence=Py_ssize_t)
    cpdef void load_transactions(self, TransactionTable transactions, int item_count)
    @cython.locals(seen_count=Py_ssize_t, item=int)
    cdef int64_t count_items(self, IntArray supports, IntArray seen_items) except -1
    cdef int _count_occurrences(self, TransactionTable transactions, int item_count) except -1
    @cython.locals(index=Py_ssize_t, row=Py_ssize_t, size=Py_ssize_t, batch_stop=Py_ssize_t)
    cdef int _copy_base(self, Py_ssize_t start, Py_ssize_t stop, IntArray supports) except -1
