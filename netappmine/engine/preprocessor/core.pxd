cimport cython
from libc.stdint cimport int64_t

from capture.connection cimport Connection
from netappmine.engine.preprocessor.attribution cimport Owner, OwnerResolver
from netappmine.engine.preprocessor.enrichment cimport ContactResolver

cdef int64_t SLOT_DURATION


@cython.final
cdef class RowState:
    cdef int64_t connection_id, start, end, contact_id, packets, bytes_out, bytes_in
    cdef int64_t first_slot_bytes_out, first_slot_bytes_in, lookup_name_id, lookup_outcome


@cython.final
cdef class Preprocessor:
    cdef object _db_connection, _lookup_names, _lookup_name_ids, _local_address_ids, _local_address_id, _batch
    cdef OwnerResolver _owners
    cdef ContactResolver _contacts
    cdef dict _min_starts
    cdef list _connection_values
    cdef str _local_ip
    cdef int64_t _last_id

    @cython.locals(row=RowState)
    cpdef int64_t add_connection(self, Connection connection, int64_t rule_id) except -1
    cpdef object update_connection(self, RowState row, Connection delta, int64_t slot_start)
    @cython.locals(owner=Owner)
    cdef object _add_traffic(self, RowState row, Connection connection, int64_t slot_start, int64_t rule_id)
    @cython.locals(index=Py_ssize_t, counted_out=int64_t, counted_in=int64_t, total_out=int64_t, total_in=int64_t)
    cdef void _add_activity(self, RowState row, Connection connection, int64_t slot_start)
    cdef void _add_slot(self, RowState row, int64_t slot_start, int64_t bytes_out, int64_t bytes_in)
    @cython.locals(index=Py_ssize_t, timestamp=int64_t, name_id=int64_t, outcome=int64_t)
    cdef void _add_lookups(self, RowState row, tuple lookups, object actor_id)


@cython.locals(connection=Connection, since=int64_t, until=int64_t)
cpdef object get_time_span(list connections)
