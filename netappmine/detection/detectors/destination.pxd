cimport cython
from libc.stdint cimport int64_t

from netappmine.detection.counters cimport DestinationStats
from netappmine.detection.detectors.detector cimport Detector
from netappmine.detection.events cimport EventTarget, TrafficEvent

cdef int FIRST_VISIT_LEVEL


cdef class NewDestinationDetector(Detector):
    cpdef bint handles_target(self, EventTarget target, object program) except -1
    cpdef void on_connection(self, TrafficEvent event, object app, DestinationStats destination, int level)
    cpdef void on_tick(self, int64_t now)


@cython.locals(service_counts=dict)
cdef bint _count_service(TrafficEvent event, object app) except -1
