from libc.stdint cimport int64_t

from capture.live.sources.live_source cimport LiveSource

cdef int INBOUND, OUTBOUND, PACKET_OUTGOING, TP_STATUS_KERNEL, TP_STATUS_USER
cdef int IGNORED_INTERFACE, ORDINARY_INTERFACE, TUNNEL_INTERFACE
cdef int64_t SECOND
cdef Py_ssize_t BLOCK_STATUS, BLOCK_FRAME_COUNT, BLOCK_FIRST_FRAME
cdef Py_ssize_t FRAME_NEXT_OFFSET, FRAME_SECONDS, FRAME_NANOSECONDS, FRAME_CAPTURED_LENGTH, FRAME_WIRE_LENGTH
cdef Py_ssize_t FRAME_LINK_OFFSET, FRAME_NETWORK_OFFSET, FRAME_INTERFACE_INDEX, FRAME_HARDWARE_TYPE, FRAME_PACKET_TYPE


cdef class RingSource(LiveSource):
    cdef object _socket
    cdef unsigned char[::1] _ring
    cdef Py_ssize_t _block_size, _block_offset, _next_frame_offset, _remaining_frame_count
    cdef bint _owns_block
    cdef dict _kinds_by_interface
    cdef int _interface_kind

    cpdef bint advance(self) except -1
    cdef bint _acquire_next_block(self) except -1
    cdef bint _read_frame(self) except -1
    cdef int _classify_interface(self, object interface_index, int hardware_type) except -1
