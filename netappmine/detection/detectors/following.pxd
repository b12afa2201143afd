cimport cython
from libc.stdint cimport int64_t

from netappmine.detection.counters cimport ActorActivity, DestinationStats, VisitSeries
from netappmine.detection.detectors.detector cimport Detector
from netappmine.detection.events cimport EventTarget, TrafficEvent

cdef int64_t MAX_LAG, MIN_IDLE_DURATION, WAKE_GRACE_PERIOD
cdef int MAX_LEADER_VISITS_PER_HIT, MAX_RECENT_VISITS, MAX_SIMULTANEOUS_ACTORS


cdef class FollowingDetector(Detector):
    cpdef bint handles_target(self, EventTarget target, object program) except -1
    @cython.locals(activity=ActorActivity, recent_visits=list, series=VisitSeries)
    cpdef void on_connection(self, TrafficEvent event, object app, DestinationStats destination, int level)
    cdef void _count_hit(self, TrafficEvent event, object app, DestinationStats destination, tuple key, object leader_count)


cdef bint _has_recent_hit(object stats, int64_t leader_count) except -1
cdef list _select_leading_visits(list recent_visits, object now)
@cython.locals(series=VisitSeries)
cdef bint _is_on_schedule(object app, DestinationStats destination) except -1
