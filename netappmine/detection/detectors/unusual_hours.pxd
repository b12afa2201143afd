from libc.stdint cimport int64_t

from netappmine.detection.counters cimport DestinationStats
from netappmine.detection.detectors.detector cimport Detector
from netappmine.detection.events cimport EventTarget, TrafficEvent

cdef int64_t QUARTER_HOUR


cdef class UnusualHoursDetector(Detector):
    cdef object _actor_counts_by_hour

    cpdef void on_connection(self, TrafficEvent event, object app, DestinationStats destination, int level)
    cpdef void on_tick(self, int64_t now)
