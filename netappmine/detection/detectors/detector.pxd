from libc.stdint cimport int64_t

from netappmine.detection.counters cimport DestinationStats, TrafficClock
from netappmine.detection.events cimport EventTarget, TrafficEvent


cdef class Detector:
    cdef readonly object host, aggregator, get_app_baseline, is_familiar
    cdef readonly TrafficClock clock
    cdef readonly int64_t day_duration

    cpdef bint handles_target(self, EventTarget target, object program) except -1
    cpdef void on_connection(self, TrafficEvent event, object app, DestinationStats destination, int level)
    cpdef void on_tick(self, int64_t now)
