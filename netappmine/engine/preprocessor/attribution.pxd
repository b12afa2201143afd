cimport cython
from libc.stdint cimport int64_t

from capture.connection cimport Connection
from netappmine.attribution.service_inference cimport ServiceGuesser


@cython.final
cdef class Owner:
    cdef readonly object actor_id, program_id, pid
    cdef int64_t first_seen, last_seen
    cdef bint is_dirty


@cython.final
cdef class OwnerResolver:
    cdef object _registry, _owners
    cdef ServiceGuesser _service_guesser
    cdef list _dirty_owners

    @cython.locals(owner=Owner)
    cpdef Owner resolve_owner(self, Connection connection)
    @cython.locals(owner=Owner)
    cpdef object flush(self)
