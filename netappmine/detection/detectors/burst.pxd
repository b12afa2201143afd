from libc.stdint cimport int64_t

from netappmine.detection.counters cimport DestinationStats
from netappmine.detection.detectors.detector cimport Detector
from netappmine.detection.events cimport EventTarget, TrafficEvent

cdef int64_t BURST_WINDOW, MIN_BURST_CONNECTIONS


cdef class BurstDetector(Detector):
    cpdef bint handles_target(self, EventTarget target, object program) except -1
    cpdef void on_connection(self, TrafficEvent event, object app, DestinationStats destination, int level)
