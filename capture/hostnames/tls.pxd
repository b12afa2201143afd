cimport cython

from capture.hostnames.normalization cimport normalize_host_name

cdef int CONTENT_TYPE_HANDSHAKE, HANDSHAKE_CLIENT_HELLO, RECORD_HEADER_SIZE, HANDSHAKE_HEADER_SIZE
cdef int MAX_FINGERPRINT_CODES
cdef int EXTENSION_SERVER_NAME, EXTENSION_SIGNATURE_ALGORITHMS, EXTENSION_ALPN, EXTENSION_SUPPORTED_VERSIONS

@cython.locals(offset=Py_ssize_t)
cpdef object parse_records(bytes stream)
@cython.locals(offset=Py_ssize_t, is_complete=bint)
cpdef object parse_client_hello(bytes message, str source)
@cython.locals(offset=Py_ssize_t)
cdef tuple _read_codes(bytes data, Py_ssize_t start, Py_ssize_t size)
cdef bint _is_grease(int code)
@cython.locals(high=int)
cdef int _read_u16(bytes data, Py_ssize_t offset) except -1
