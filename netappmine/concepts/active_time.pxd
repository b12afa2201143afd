cimport cython
from libc.stdint cimport int64_t

cdef int64_t SECOND, MIN_SLEEP, SLEEP_FACTOR, ACTIVE_TIME_PER_SLEEP, SMOOTHING_DIVISOR

cpdef bint is_sleep(int64_t gap, int64_t typical_gap) noexcept
cpdef int64_t get_active_duration(int64_t gap, int64_t typical_gap) noexcept
cpdef int64_t update_typical_gap(int64_t gap, int64_t typical_gap) noexcept
cdef int64_t _get_max_active_gap(int64_t typical_gap) noexcept


cdef class ActiveTimeline:
    cdef readonly int64_t since, until, active_duration
    cdef readonly list wake_times, sleep_totals

    @cython.locals(typical_gap=int64_t, sleep_total=int64_t, gap=int64_t, index=Py_ssize_t)
    cdef void _find_sleeps(self, const int64_t[::1] times)
    @cython.locals(gaps=list, next_wake_time=int64_t, previous_time=int64_t, time=int64_t, index=Py_ssize_t, has_slept=bint)
    cpdef list get_gaps(self, list times)
