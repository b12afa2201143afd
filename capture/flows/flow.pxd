cimport cython
from libc.stdint cimport int64_t, uint64_t

from capture.hostnames.client_hello cimport ClientHello

cdef int TCP, LOOKUP_FAILED, LOOKUP_UNANSWERED, LOOKUP_SEARCH_DEPTH, MAX_LOOKUPS_PER_FLOW
cdef int64_t SLOT_DURATION, NEVER_NAMED
cdef int64_t ESTABLISHED_TIMEOUT, HANDSHAKE_TIMEOUT, HALF_CLOSED_TIMEOUT, CLOSED_TIMEOUT, DATAGRAM_TIMEOUT


@cython.final
@cython.no_gc
cdef class DnsLookup:
    cdef int64_t timestamp
    cdef int outcome
    cdef str name


@cython.final
@cython.no_gc
cdef class Endpoint:
    cdef readonly uint64_t address_high, address_low
    cdef readonly int64_t mac, bytes_sent, last_sent_at
    cdef readonly int interface_index
    cdef readonly unsigned short port
    cdef readonly unsigned char ip_version, locality, has_sent_fin, has_sent_payload, has_stream_buffer
    cdef readonly unsigned char is_local, is_name_provisional, is_link_broadcast
    cdef readonly str ip, zone
    cdef readonly object resolved_name, process, process_at_naming


@cython.final
@cython.no_gc
cdef class Flow:
    cdef readonly int64_t hash_code, start_time, end_time, named_at, slot_start_time
    cdef readonly int64_t packet_count, annotated_packet_count, first_sequence, serial
    cdef readonly unsigned short echo_id
    cdef readonly unsigned char protocol, is_established, is_closed, has_ended, is_truncated, hello_attempt_count
    cdef readonly unsigned char is_changed, has_new_owner, is_hidden, is_solicited
    cdef signed char tunnel_score
    cdef readonly Endpoint opener, responder
    cdef readonly ClientHello client_hello
    cdef list activity, lookups
    cdef Flow next_in_bucket

    cpdef int64_t get_idle_timeout(self)
    cpdef bint is_expired(self, int64_t now)
    cpdef void start_slot(self, int64_t timestamp)
    @cython.locals(index=Py_ssize_t, lookups=list, lookup=DnsLookup)
    cpdef bint record_lookup(self, int64_t timestamp, str name, int outcome) except -1
    cpdef bint is_open(self) noexcept
