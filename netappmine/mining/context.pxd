cimport cython
from libc.stdint cimport int64_t

from netappmine.mining.arrays cimport IntArray
from netappmine.mining.encoding cimport EncodedDataset

cdef int64_t STEPS_PER_CHECK, STEPS_PER_RESULT, BYTES_PER_RESULT, BYTES_PER_ITEM


@cython.final
cdef class MiningContext:
    cdef readonly EncodedDataset dataset
    cdef readonly int64_t min_count, target, max_length, root_item_count
    cdef readonly object results
    cdef readonly list singletons
    cdef readonly bint is_count_only
    cdef list _memory_callbacks, _shared_supports
    cdef tuple _required_groups
    cdef int64_t _min_length, _top_k, _limit, _remaining_budget, _max_total_length, _next_callback_bytes
    cdef int64_t _step_count, _result_count, _total_length, _min_shared_support

    cpdef int add_work(self, int64_t step_count) except -1
    cpdef int check_limit(self, int64_t itemset_count) except -1
    cdef object intern_support(self, int support)
    cpdef tuple extend_itemset(self, tuple itemset, IntArray items)
    cpdef int report_itemset(self, tuple itemset, object support) except -1
    @cython.locals(index=Py_ssize_t, end=Py_ssize_t)
    cdef int report_extensions(self, tuple itemset, object support, IntArray extensions, Py_ssize_t start) except -1
    cdef inline int _add_result(self, tuple itemset, object support) except -1
    cdef bint _matches_required_groups(self, tuple itemset) except -1
    cdef void _add_top_k_candidate(self, tuple itemset, object support)
