cimport cython

from netappmine.mining.arrays cimport IntArray


@cython.final
cdef class TransactionTable:
    cdef readonly IntArray items, offsets, weights, tid_hashes

    cpdef void clear(self) noexcept
    cdef int resize_rows(self, Py_ssize_t row_count) except -1
    cpdef int finish_row(self, int weight, int tid_hash) except -1
    @cython.locals(start=Py_ssize_t, size=Py_ssize_t, row_count=Py_ssize_t)
    cpdef void renumber_items(self, IntArray new_ids) noexcept
    cpdef int sort_items(self) except -1
    cpdef TransactionTable select_rows(self, IntArray is_selected)
    cpdef void count_items(self, IntArray supports) noexcept
    cpdef list count_item_indexes(self, int item_count)
    cdef int _copy_row(self, Py_ssize_t row, TransactionTable target) except -1
