cimport cython
from libc.stdint cimport int64_t

from netappmine.mining.arrays cimport IntArray

cdef int64_t SLICE, UNLIMITED
cdef Py_ssize_t KIND_COUNT


@cython.final
cdef class Dataset:
    cdef readonly str name
    cdef readonly IntArray record_indexes
    cdef int add_record(self, int record_index) except -1


@cython.final
cdef class RecordIndex:
    cdef readonly bint is_classic
    cdef readonly dict datasets
    cdef object _catalog
    cdef const int64_t[::1] _contact_ids, _opened_counts
    cdef int[::1] _item_ids, _scratch
    cdef unsigned char[::1] _is_in_record
    cdef IntArray _slices, _offsets
    cdef dict _contacts, _contact_items

    cpdef int64_t get_start_time(self, Py_ssize_t record_index)
    cpdef tuple get_contact_items(self, object contact_id)
    @cython.locals(position=Py_ssize_t, index=Py_ssize_t, item_id=int)
    cpdef dict count_items(self, Dataset dataset, int min_count)
    @cython.locals(position=Py_ssize_t, index=Py_ssize_t)
    cpdef dict project_records(self, Dataset dataset, object selected_ids)
    @cython.locals(position=Py_ssize_t, index=Py_ssize_t, record_index=int, hit_count=Py_ssize_t)
    cpdef list find_records(self, Dataset dataset, object itemset, Py_ssize_t limit, bint from_latest, int64_t max_entries=*)
    @cython.locals(record_index=int, index=Py_ssize_t, first_slot=Py_ssize_t, has_opened=bint)
    cpdef list find_entries(self, list record_indexes, object item_ids)
    @cython.locals(item_id=int)
    cdef set _set_flags(self, object item_ids, int value)
    @cython.locals(index=Py_ssize_t)
    cdef list _list_sorted_items(self, Py_ssize_t record_index, const int[::1] ranks, list sorted_items, IntArray buffer)
    @cython.locals(index=Py_ssize_t, first_slot=Py_ssize_t, position=Py_ssize_t, item_id=int)
    cdef int _read_record(self, Py_ssize_t record_index, IntArray item_ids) except -1
    @cython.locals(contact_id=Py_ssize_t, first_slot=Py_ssize_t)
    cdef list _assign_item_ids(self, const int[::1] first_indexes)
    @cython.locals(index=Py_ssize_t, dataset=Dataset, all_apps_dataset=Dataset)
    cdef int _index_records(self, const int64_t[::1] slices, list datasets_by_contact) except -1
