cimport cython
from libc.stdint cimport int64_t

from netappmine.detection.events cimport EventTarget, TrafficEvent

ctypedef int64_t[::1] Column


cdef class EventFeed:
    cdef object _db_connection, _lists, _locks_by_id, _actors
    cdef dict _targets, _programs, _queried_names, _address_hashes
    cdef int64_t _time_shift

    @cython.locals(
        starts=Column, openings=Column, listener_ids=Column, contact_ids=Column, program_ids=Column, address_ids=Column,
        ages=Column, rule_ids=Column, sent=Column, received=Column, name_ids=Column, outcomes=Column,
        events=list, event=TrafficEvent, target=EventTarget, index=Py_ssize_t,
    )
    cdef list _build_events(self, object columns)
