cimport cython

from capture.connection cimport Connection

cdef int MAX_REFUSAL_BYTES


@cython.final
cdef class ServiceGuesser:
    cdef list _batch
    cdef set _shared_ports, _scanned_ips

    cpdef str guess_service_name(self, Connection connection)
    @cython.locals(connection=Connection)
    cdef bint _is_scanned(self, str ip) except -1
    @cython.locals(connection=Connection)
    cdef bint _is_shared_port(self, int port) except -1


@cython.locals(values=set)
cdef void _add_value(dict values_by_key, object key, object value)
cdef set _find_frequent_keys(dict values_by_key, Py_ssize_t min_count)
