cimport cython
from libc.stdint cimport int64_t

from netappmine.detection.counters cimport DestinationStats, VisitSeries
from netappmine.detection.detectors.detector cimport Detector
from netappmine.detection.events cimport EventTarget, TrafficEvent

cdef int64_t BURST_GAP, MAX_MISSED_PERIODS, MAX_RESET_BYTES, MAX_TEST_INTERVAL, VISITS_BEFORE_RETEST
cdef int FIRST_VISIT_LEVEL, VISIT_LEVEL


cdef class PeriodicityDetector(Detector):
    cpdef bint handles_target(self, EventTarget target, object program) except -1
    cpdef void on_connection(self, TrafficEvent event, object app, DestinationStats destination, int level)
    @cython.locals(series=VisitSeries)
    cdef void _record_visit(self, str name, TrafficEvent event, object app, DestinationStats destination)
    @cython.locals(p_value=double)
    cdef void _test_series(self, str name, VisitSeries series, TrafficEvent event, object app, DestinationStats destination)
    cdef void _end_overdue_run(self, object app, VisitSeries series)
    @cython.locals(series=VisitSeries)
    cdef void _prune_series(self, object app, int64_t rare_cutoff, int64_t regular_cutoff)


cdef bint _is_at_usual_period(VisitSeries series) except -1
cdef bint _is_within_usual_period(int64_t period, VisitSeries series) except -1
