cimport cython
from libc.stdint cimport int64_t, uint64_t

from capture.flows.flow cimport Endpoint, Flow

cdef int FIRST_EPHEMERAL_PORT, SLOT_COUNT, HASH_MULTIPLIER, ROLE_CLIENT, ROLE_SERVER
cdef int64_t REPLY_TIMEOUT


@cython.final
cdef class ClientSocketTable:
    cdef unsigned char[::1] _roles
    cdef int[::1] _address_tags
    cdef int64_t[::1] _sent_at

    @cython.locals(role=int, index=int, is_peer=bint)
    cdef void record_datagram(self, Flow flow, Endpoint sender, int64_t timestamp)
    cdef bint is_expecting_reply(self, Endpoint receiver, int64_t timestamp) except -1
    @cython.locals(index=int, is_recent=bint)
    cdef int _get_role(self, Endpoint endpoint, int64_t timestamp) except -1


@cython.locals(folded=uint64_t)
cdef int _hash_address(Endpoint endpoint) noexcept
cdef int _get_index(Endpoint endpoint) noexcept
