cimport cython
from libc.stdint cimport int64_t

from netappmine.detection.counters cimport DestinationStats, VisitSeries
from netappmine.detection.detectors.detector cimport Detector

cdef int64_t CHECKS_PER_DAY


cdef class StoppedRoutineDetector(Detector):
    @cython.locals(elapsed=int64_t)
    cpdef void on_tick(self, int64_t now)
    @cython.locals(destination=DestinationStats, series=VisitSeries)
    cdef int64_t _check_routines(self, object app, int64_t elapsed, int64_t now) except? -1
    cdef void _record_visit(self, object app, VisitSeries series, object absence)
