cimport cython
from libc.stdint cimport int64_t

from netappmine.detection.counters cimport ActorActivity, DestinationStats, TrafficClock
from netappmine.detection.detectors.detector cimport Detector
from netappmine.detection.events cimport EventTarget, TrafficEvent

cdef int64_t MAX_IDLE_TICK_DURATION, MAX_TIMESTAMP, MIN_DOWNLOAD_BYTES, TICK_INTERVAL, VISIT_GAP
cdef int MAX_ADDRESS_DOMAINS, MIN_REGULAR_VISITS, CONNECTION_LEVEL, FIRST_VISIT_LEVEL, SLOT_LEVEL, VISIT_LEVEL


cdef class DetectionEngine:
    cdef readonly object host, aggregator
    cdef readonly TrafficClock clock
    cdef public dict apps
    cdef object _load_app_baseline, _local_address_hash
    cdef list _detectors, _tick_detectors, _level_masks
    cdef int64_t _day_duration
    cdef int _named_server_mask

    @cython.locals(event=TrafficEvent)
    cpdef void process_events(self, object events)
    @cython.locals(detector=Detector)
    cpdef void advance_to(self, int64_t timestamp)
    @cython.locals(destinations=dict, destination=DestinationStats, level=int)
    cdef void _process_connection(self, TrafficEvent event, object app)
    @cython.locals(detector=Detector, mask=int, index=Py_ssize_t)
    cdef void _dispatch_connection(self, TrafficEvent event, object app, DestinationStats destination, int level)
    @cython.locals(activity=ActorActivity, active_days=list)
    cdef int _count_connection(self, TrafficEvent event, object app, DestinationStats destination) except -1
    @cython.locals(domains_by_address=dict)
    cdef str _resolve_destination_name(self, EventTarget target)


@cython.locals(mask=int, index=int, flag=bint)
cdef int _build_mask(object flags) except -1
cdef void _record_network(EventTarget target, object app)
