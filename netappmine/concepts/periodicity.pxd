cimport cython
from libc.stdint cimport int64_t

cdef double MAX_OUTLIER_SHARE, MAX_OVERNIGHT_BAND_WIDTH
cdef list _BANDS

cpdef bint is_mostly_overnight(list gaps) except -1
cpdef list select_comparable_gaps(list gaps)
cpdef tuple compute_periodicity(list gaps)
cpdef tuple find_recent_periodicity(list gaps, tuple window_sizes=*)

@cython.locals(comparable_gaps=list, size=Py_ssize_t, window_size=Py_ssize_t, p_value=double)
cdef tuple _find_best_window(list gaps, tuple window_sizes)

@cython.locals(merged_gaps=list, burst_length=int64_t, threshold=int64_t, gap=int64_t)
cdef list _merge_bursts(list gaps)

@cython.locals(center=double, width=double, probability=double, gap=int64_t, total=int64_t, hit_count=int, p_value=double, best_p_value=double)
cdef tuple _test_bands(list sorted_gaps, bint is_overnight)
