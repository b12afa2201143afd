cimport cython
from libc.stdint cimport int64_t

from capture.decode.packet cimport Packet, wrap_payload
from capture.flows.flow cimport Endpoint, Flow
from capture.hostnames cimport dns, tls
from capture.hostnames.client_hello cimport ClientHello
from capture.hostnames.resolved_names cimport ResolvedNameTable
from capture.hostnames.stream_buffer cimport StreamBuffer

cdef int SYN, TCP, DNS_PORT, MDNS_PORT, LOOKUP_UNANSWERED, PAYLOAD_PRIVATE, PAYLOAD_PUBLIC, PAYLOAD_HTTP_REQUEST
cdef int MAX_HELLO_ATTEMPTS, MAX_SOCKS_PACKET_COUNT, MIN_IDENTIFIABLE_SIZE, MIN_QUIC_INITIAL_SIZE, QUIC_LONG_HEADER_FLAG
cdef int MIN_HTTP_METHOD_LENGTH, MAX_HTTP_METHOD_LENGTH
cdef Py_ssize_t MAX_STREAM_SIZE
cdef dict PAYLOAD_CLASSES_BY_SOURCE
cdef int64_t MIN_NAME_LIFETIME


@cython.final
cdef class HostNameExtractor:
    cdef readonly ResolvedNameTable resolved_names
    cdef readonly int64_t abandoned_hello_count, evicted_name_count, dropped_lookup_count
    cdef set _ech_public_names
    cdef object _cname_chains, _streams, _last_process, _last_program_key

    cpdef int inspect_payload(self, Packet packet, Flow flow, Endpoint sender) except -1
    cdef void assign_resolved_name(self, Endpoint endpoint, Endpoint peer)
    cpdef int discard_stream(self, Endpoint endpoint) except -1
    @cython.locals(evicted_endpoint=Endpoint)
    cdef void _save_stream(self, Endpoint sender, StreamBuffer stream)
    cdef object _get_program_key(self, object process)
    cdef object _get_requester(self, object process)
    cdef void _process_dns_segment(self, Packet packet, Flow flow, Endpoint sender)
    cdef int _process_dns_message(self, Packet message, Flow flow, Endpoint sender, int64_t now) except -1
    cdef void _add_announcement(self, Packet message, int64_t now)
    cdef void _add_response(self, Packet message, str name, object requester, int64_t now)
    cdef void _add_name(self, object requester, str address, object resolved_name, int64_t now)
    @cython.locals(stream=StreamBuffer, hello=ClientHello, data=bytes, is_first_payload=bint, sequence=int64_t)
    cdef int _inspect_tcp_payload(self, Packet packet, Flow flow, Endpoint sender) except -1
    cdef int _inspect_udp_payload(self, Packet packet, Flow flow, Endpoint sender) except -1
    cdef void _apply_hello(self, ClientHello hello, Flow flow, Endpoint sender, StreamBuffer stream)
    cdef void _attach_cnames(self, str host, Endpoint responder)
    cdef bint _is_ech_public_name(self, ClientHello hello, Flow flow) except -1


@cython.locals(argument=str)
cdef object _build_program_key(object process)
cdef bint _apply_socks_request(Packet packet, Flow flow) except -1
cdef bint _is_tls_hello_start(Packet packet) except -1
cdef bint _is_http_request_start(Packet packet) except -1
