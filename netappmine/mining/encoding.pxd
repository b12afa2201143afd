cimport cython
from libc.stdint cimport int64_t

from netappmine.mining.arrays cimport IntArray
from netappmine.mining.transactions cimport TransactionTable

cdef int64_t MAX_TOTAL_WEIGHT, MINSTD_MULTIPLIER, MINSTD_MODULUS, TID_HASH_MASK
cdef object SMALL_INT_LIMIT


@cython.final
cdef class EncodedDataset:
    cdef readonly TransactionTable transactions
    cdef readonly list labels
    cdef readonly IntArray supports
    cdef readonly int64_t transaction_count
    cdef bint _is_sorted

    @cython.locals(item=int)
    cpdef void filter_items(self, object kept_items)
    @cython.locals(item=int)
    cpdef EncodedDataset select_transactions(self, object items)


@cython.final
cdef class DatasetEncoder:
    cdef EncodedDataset dataset
    cdef dict _ids_by_label
    cdef IntArray _ids_by_small_int, _last_transactions
    cdef int64_t _random_state

    @cython.locals(item=int)
    cdef int add_transaction(self, object labels, int64_t weight) except -1
    @cython.locals(item=object)
    cdef int _intern_label(self, object label, int64_t small_int) except -2


cdef Py_ssize_t _to_small_int(object label) except? -2
