cimport cython
from libc.stdint cimport int64_t

from netappmine.detection.counters cimport DestinationStats, UploadTotals, UploadVolume
from netappmine.detection.detectors.detector cimport Detector
from netappmine.detection.events cimport EventTarget, TrafficEvent

cdef int64_t HOUR, HOURLY_FACTOR, MAX_TRANSFER_PAUSE, MIN_ESTABLISHED_LIMIT, MAX_VOLUME_TO_SLOT_RATIO, RESTART_FACTOR


cdef class UploadDetector(Detector):
    cpdef bint handles_target(self, EventTarget target, object program) except -1
    @cython.locals(totals=UploadTotals, volume=UploadVolume, bytes_sent=int64_t, hour=int64_t)
    cpdef void on_connection(self, TrafficEvent event, object app, DestinationStats destination, int level)


@cython.locals(totals=UploadTotals)
cdef void _start_hour(object uploads, int64_t hour, int64_t day)
@cython.locals(totals=UploadTotals, hourly_limit=int64_t, daily_limit=int64_t)
cdef bint _may_exceed_limit(object uploads) except -1
@cython.locals(hourly_peak=int64_t, daily_peak=int64_t)
cdef (int64_t, int64_t) _compute_limits(tuple usual_peaks, int64_t min_limit)
