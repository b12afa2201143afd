cimport cython
from libc.stdint cimport int64_t

from capture.decode.packet cimport Packet, PacketSource

cdef int INBOUND, LINKTYPE_APPLE_PKTAP, LINKTYPE_PKTAP
cdef int64_t SECOND, MAX_TIMESTAMP_SECONDS


cdef class CaptureReader(PacketSource):
    cdef readonly int64_t packet_count
    cdef public int64_t capture_point
    cdef readonly str error_message
    cdef readonly set interface_addresses
    cdef readonly dict host_names
    cdef object _read_into
    cdef bytearray _buffer
    cdef Py_ssize_t _offset, _filled_size

    cpdef bint advance(self) except -1
    cpdef object get_owner(self, Packet packet, bint is_sender)
    cdef bint _read_packet(self) except -1
    cdef object _parse_process(self)
    cdef bint _require_bytes(self, int64_t size) except -1
    cdef bint _fill_buffer(self, int64_t size) except -1
    cdef int _set_timestamp(self, int64_t seconds, int64_t microseconds) except -1
    cdef int _set_frame(self, Py_ssize_t start, int64_t captured_length, int64_t wire_length) except -1
