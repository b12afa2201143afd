cimport cython
from libc.stdint cimport int64_t

cdef int64_t SLICE, QUARTER_HOUR

@cython.locals(values=object, buffer=int[::1], index=Py_ssize_t)
cpdef object map_ids(const int64_t[::1] ids, const int[::1] table)

@cython.locals(first_indexes=object, buffer=int[::1], index=Py_ssize_t)
cpdef object find_first_indexes(const int64_t[::1] ids, Py_ssize_t id_count)

@cython.locals(counts=object, buffer=int[::1], last_times=int64_t[::1], index=Py_ssize_t)
cpdef object count_visits(const int[::1] items, const int64_t[::1] times, Py_ssize_t item_count)

@cython.locals(selected_items=object, selected_times=object, item_buffer=int[::1], time_buffer=int64_t[::1], last_slices=int64_t[::1], count=Py_ssize_t, index=Py_ssize_t, item=int)
cpdef tuple select_openings(const int64_t[::1] slices, const int[::1] items, const int64_t[::1] opened_counts, const unsigned char[::1] is_excluded)

@cython.locals(counts=object, buffer=int[::1], last_slices=int64_t[::1], index=Py_ssize_t, item=int)
cpdef object count_records(const int64_t[::1] slices, const int[::1] items, Py_ssize_t item_count)

@cython.locals(index=Py_ssize_t, interval=tuple, previous=tuple)
cpdef dict find_long_connections(const int[::1] items, const int64_t[::1] start_times, const int64_t[::1] end_times, int64_t min_duration)

@cython.locals(counts=dict, first=Py_ssize_t, index=Py_ssize_t, quarter=int64_t)
cpdef dict count_by_hour(const int64_t[::1] times, dict local_hours)

@cython.locals(gaps=list, index=Py_ssize_t)
cpdef list find_long_gaps(const int64_t[::1] times, int64_t min_gap)

@cython.locals(start_times=object, buffer=int64_t[::1], count=Py_ssize_t, duration=int64_t, index=Py_ssize_t)
cpdef tuple find_bursts(const int64_t[::1] times, int64_t min_gap)

@cython.locals(totals=tuple, counts=int64_t[::1], out_totals=int64_t[::1], in_totals=int64_t[::1], index=Py_ssize_t, key=int)
cpdef tuple sum_traffic(const int[::1] keys, Py_ssize_t key_count, const int64_t[::1] bytes_out, const int64_t[::1] bytes_in)

@cython.locals(values=object, buffer=int[::1], index=Py_ssize_t)
cpdef object compose_tables(const int[::1] keys, const int[::1] table)

@cython.locals(values=object, buffer=int[::1], index=Py_ssize_t)
cpdef object mask_items(const int[::1] items, const int[::1] keys)

@cython.locals(ranges=tuple, first_times=int64_t[::1], last_times=int64_t[::1], index=Py_ssize_t, key=int)
cpdef tuple find_time_ranges(const int[::1] keys, const int64_t[::1] times, Py_ssize_t key_count)
