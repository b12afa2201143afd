cimport cython
from libc.stdint cimport int64_t

cdef int UNEXPLAINED
cdef Py_ssize_t MAX_WINDOW_EVENTS

@cython.locals(size=Py_ssize_t, count=Py_ssize_t, index=Py_ssize_t)
cpdef list sample_evenly(object values, Py_ssize_t max_count)


cdef class EventTimeline:
    cdef readonly const int[::1] items
    cdef readonly const int64_t[::1] times
    cdef readonly Py_ssize_t size
    cdef readonly int64_t window_before, window_after

    @cython.locals(center=Py_ssize_t, start=Py_ssize_t, stop=Py_ssize_t, index=Py_ssize_t)
    cpdef list list_items(self, int64_t time)
    @cython.locals(start=Py_ssize_t, stop=Py_ssize_t, index=Py_ssize_t)
    cpdef list list_events(self, int64_t since, int64_t until, const int[::1] owners, int owner)


@cython.final
cdef class IndexedTimeline(EventTimeline):
    cdef readonly Py_ssize_t item_count
    cdef readonly int64_t visit_duration
    cdef readonly int[::1] group_indexes
    cdef int[::1] _offsets, _event_indexes, _visit_counts
    cdef int64_t[::1] _item_times

    cpdef int get_visit_count(self, Py_ssize_t item)
    cpdef object get_times(self, Py_ssize_t item)
    @cython.locals(times=object, buffer=int64_t[::1], count=Py_ssize_t, index=Py_ssize_t)
    cpdef object select_times(self, Py_ssize_t item, int group_index)
    @cython.locals(visits=list, start=int64_t, index=Py_ssize_t)
    cpdef list find_visits(self, const int64_t[::1] times)
    @cython.locals(delays=dict, time=int64_t, index=Py_ssize_t)
    cpdef dict find_delays(self, Py_ssize_t item, list times, bint only_later=*)
    @cython.locals(hit_count=Py_ssize_t, time=int64_t, shift=int64_t, index=Py_ssize_t)
    cpdef double compute_shifted_share(self, Py_ssize_t item, list times, list shifts)
    @cython.locals(start=Py_ssize_t, stop=Py_ssize_t, index=Py_ssize_t)
    cpdef bint is_ongoing(self, Py_ssize_t item, int64_t since, int64_t time, const int64_t[::1] end_times)
    @cython.locals(count=Py_ssize_t, time=int64_t, index=Py_ssize_t)
    cpdef Py_ssize_t count_absences(self, Py_ssize_t item, list times, int64_t max_age, const int64_t[::1] end_times) except -1
    @cython.locals(time=int64_t, index=Py_ssize_t, stop=Py_ssize_t)
    cpdef void assign_group(self, Py_ssize_t item, list times, int64_t duration, int group_index)
    cdef Py_ssize_t _find_first_event(self, Py_ssize_t item, int64_t time) except -1
    @cython.locals(next_indexes=int[::1], index=Py_ssize_t, item=Py_ssize_t, start=int64_t)
    cdef void _build_index(self)


@cython.locals(middle=Py_ssize_t)
cdef Py_ssize_t _search_sorted(const int64_t[::1] times, Py_ssize_t low, Py_ssize_t high, int64_t time) except -1
