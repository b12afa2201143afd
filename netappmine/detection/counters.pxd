cimport cython
from libc.stdint cimport int64_t

from netappmine.concepts cimport active_time

cdef int64_t DAY, GAP_BUFFER_SIZE, HOUR


@cython.final
cdef class TrafficClock:
    cdef public int64_t now, active_time, wake_time, typical_gap, next_tick, utc_day, day_count

    cpdef void advance_to(self, int64_t now)
    @cython.locals(end_time=int64_t)
    cpdef bint is_learning_actor(self, int64_t first_seen, object learning) except -1


@cython.final
cdef class ActorActivity:
    cdef public int64_t last_seen, last_day, idle_duration, visit_count


@cython.final
@cython.no_gc
cdef class DestinationStats:
    cdef public str name, series_name, finding_id
    cdef public int64_t first_seen, last_seen, last_day, visit_count, last_gap, previous_gap, unscheduled_count
    cdef public int64_t burst_start, burst_count, burst_key
    cdef public bint has_answered

    cpdef void add_visit(self, TrafficClock clock)


@cython.final
@cython.no_gc
cdef class VisitSeries:
    cdef public int64_t first_seen, last_seen, first_active_time, last_active_time, last_connection_time
    cdef public int64_t last_interval, longest_interval, visit_count, unscheduled_count, next_test_count
    cdef public int64_t period, periodic_since, usual_period, day, visits_today, max_daily_visits
    cdef public int64_t[40] gap_buffer
    cdef public str finding_id
    cdef public bint is_certain

    cpdef void add_visit(self, TrafficClock clock)
    @cython.locals(index=int64_t)
    cpdef list get_recent_gaps(self, int64_t max_count=*)
    cpdef void count_learning_visit(self, int64_t day)


@cython.final
cdef class UploadTotals:
    cdef public int64_t day, bytes_today, hour, bytes_this_hour, peak_hour_bytes


@cython.final
@cython.no_gc
cdef class UploadVolume:
    cdef public int64_t first_seen, last_seen, bytes_sent, connection_count, transfer_start, transfer_bytes
    cdef public str host
