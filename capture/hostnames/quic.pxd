cimport cython
from libc.stdint cimport int64_t

from capture.hostnames.stream_buffer cimport StreamBuffer

cdef int FRAME_PADDING, FRAME_PING, FRAME_ACK, FRAME_ACK_ECN, FRAME_CRYPTO, LONG_HEADER_FLAG, MIN_PROTECTED_SIZE


@cython.final
cdef class QuicVersion:
    cdef readonly object salt_hmac
    cdef readonly bytes salt, label, secret_info, key_info, iv_info, header_key_info
    cdef readonly int initial_type


@cython.final
cdef class InitialKeys:
    cdef readonly object _payload_cipher, _iv, _header_cipher

    @cython.locals(mask=bytes, header=bytearray, packet_number=int64_t, index=Py_ssize_t)
    cpdef bytes decrypt_packet(self, bytes packet, Py_ssize_t number_offset)


@cython.final
cdef class InitialStream(StreamBuffer):
    cdef InitialKeys _keys

    cpdef void add_datagram(self, bytes datagram)
    @cython.locals(version=QuicVersion, keys=InitialKeys, offset=int64_t, size=int64_t, frames=bytes)
    cdef Py_ssize_t _add_packet(self, bytes datagram) except -1
    @cython.locals(offset=Py_ssize_t, frame_type=int, stream_offset=int64_t, size=int64_t, range_count=int64_t)
    cdef void _add_frames(self, bytes frames)


cdef bytes _compute_hmac(object keyed_hmac, bytes message)
@cython.locals(value=int64_t, index=Py_ssize_t)
cdef int64_t _read_varint(bytes data, Py_ssize_t offset) except -1
cdef Py_ssize_t _skip_varint(bytes data, Py_ssize_t offset) except -1
