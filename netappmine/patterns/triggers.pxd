cimport cython
from libc.stdint cimport int64_t

from netappmine.mining.events cimport IndexedTimeline, sample_evenly


@cython.final
cdef class TriggerAnalysis:
    cdef IndexedTimeline _events
    cdef const int64_t[::1] _end_times
    cdef const int[::1] _actor_ids
    cdef object _pools, _sample_visits, _is_accompanied, _is_navigation_target
    cdef set _dns_pools, _browser_ids

    @cython.locals(bursts=list, index=Py_ssize_t)
    cpdef bint has_navigation(self, Py_ssize_t pool, int64_t since, int64_t until) except -1
    @cython.locals(start=int64_t)
    cdef set _find_predecessors(self, Py_ssize_t pool, int64_t time)
    cdef Py_ssize_t _count_present(self, Py_ssize_t pool, list times) except -1
    cdef bint _is_browser(self, Py_ssize_t pool) except -1
    cdef bint _is_connected(self, Py_ssize_t pool, int64_t time) except -1
    cdef bint _is_other_domain(self, object pool, object other) except -1
    @cython.locals(event=tuple, time=int64_t, previous_time=int64_t, min_pause=int64_t)
    cdef list _find_bursts(self, Py_ssize_t pool, int64_t since, int64_t until)
