cimport cython

from capture.decode.packet cimport Packet, wrap_payload
from capture.hostnames.normalization cimport format_packed_address, normalize_host_name, normalize_host_name_in_buffer

cdef int LOOKUP_FAILED, LOOKUP_NOERROR, LOOKUP_NXDOMAIN, LOOKUP_UNANSWERED
cdef int FLAGS_OFFSET, QDCOUNT_OFFSET, ANCOUNT_OFFSET, NSCOUNT_OFFSET, ARCOUNT_OFFSET, HEADER_SIZE
cdef int FLAG_RESPONSE, OPCODE_MASK, RCODE_MASK, RCODE_NOERROR, RCODE_NXDOMAIN
cdef int TYPE_A, TYPE_CNAME, TYPE_AAAA, TYPE_SVCB, TYPE_HTTPS
cdef int RECORD_HEADER_SIZE, COMPRESSION_POINTER, MAX_LABELS, MAX_CNAMES
cdef bytearray _name_buffer


@cython.final
@cython.no_gc
cdef class DnsResponse:
    cdef readonly str name
    cdef readonly list addresses
    cdef readonly tuple cnames, ech_public_names


@cython.locals(is_standard_query=bint)
cpdef object parse_query_name(Packet message)
cpdef int parse_outcome(Packet message) except -1
@cython.locals(
    response=DnsResponse,
    record_count=int,
    record_type=int,
    offset=Py_ssize_t,
    data_offset=Py_ssize_t,
    end_offset=Py_ssize_t,
)
cpdef DnsResponse parse_response(Packet message, object name=*)
@cython.locals(offset=Py_ssize_t, data_offset=Py_ssize_t, end_offset=Py_ssize_t)
cpdef list parse_announcement(Packet message)
cdef int _read_header_field(Packet message, Py_ssize_t offset) except -1
cdef bint _is_response(Packet message) except -1
@cython.locals(offset=Py_ssize_t)
cdef Py_ssize_t _skip_questions(Packet message) except -1
@cython.locals(is_address=bint)
cdef str _read_address(Packet message, int record_type, Py_ssize_t start, Py_ssize_t end)
cdef tuple _resolve_cname_chain(object name, dict aliases)
cdef void _read_service_binding(Packet record, DnsResponse response)
@cython.locals(label_size=int)
cdef Py_ssize_t _skip_name(Packet message, Py_ssize_t offset) except -1
@cython.locals(label_size=int, name_size=Py_ssize_t)
cdef object _read_name(Packet message, Py_ssize_t offset)
