cimport cython
from libc.stdint cimport int64_t

from capture.connection cimport Connection
from capture.zones cimport classify_address, split_ip_address


@cython.final
cdef class ContactResolver:
    cdef object _db_connection, _cursor, _name_ids, _added_contacts
    cdef Py_ssize_t _cache_size
    cdef int64_t _last_id
    cdef dict _contact_ids, _host_ids, _known_cnames
    cdef list _pending_cnames, _pending_values

    cpdef object resolve_contact_id(self, Connection connection, object actor_id)
    cdef object _load_contact_id(self, tuple key)
    cdef tuple _load_host_ids(self, str host)
    cdef object _find_contact(self, tuple values)
    cdef object _add_contact(self, tuple values)
