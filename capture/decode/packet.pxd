cimport cython
from libc.stdint cimport int64_t, uint64_t


@cython.final
cdef class Packet:
    cdef const unsigned char[::1] data
    cdef object _view
    cdef public Py_ssize_t start, end, network_offset, trailer_offset, payload_offset
    cdef public int64_t wire_length, timestamp, ip_length, sequence, source_mac, capture_point
    cdef public int link_type, interface_index, ip_id, direction, ip_version, frame_count
    cdef public int protocol, source_port, destination_port, flags, echo_id
    cdef public bint is_big_endian, is_unicast, is_annotated, overrides_owners, is_link_broadcast
    cdef public object prefixes
    cdef public list fragments
    cdef public uint64_t source_high, source_low, destination_high, destination_low

    cpdef void set_buffer(self, object buffer)
    cpdef inline int64_t read_u8(self, Py_ssize_t offset) except -1
    cpdef inline int64_t read_u16(self, Py_ssize_t offset) except -1
    @cython.locals(high=int64_t)
    cpdef inline int64_t read_u32(self, Py_ssize_t offset) except -1
    @cython.locals(high=uint64_t)
    cpdef uint64_t read_u64(self, Py_ssize_t offset) except? 1
    cpdef inline int64_t read_u16_le(self, Py_ssize_t offset) except -1
    cpdef inline int64_t read_u32_le(self, Py_ssize_t offset) except -1
    cpdef int64_t read_u16_host(self, Py_ssize_t offset) except -1
    cpdef int64_t read_u32_host(self, Py_ssize_t offset) except -1
    cpdef bytes read_bytes(self, Py_ssize_t start, Py_ssize_t end)
    @cython.locals(index=Py_ssize_t)
    cpdef int copy_to(self, bytearray buffer, Py_ssize_t buffer_offset, Py_ssize_t start, Py_ssize_t size) except -1


cdef class PacketSource:
    cdef public Packet packet

    cpdef bint advance(self) except -1
    cpdef object get_owner(self, Packet packet, bint is_sender)


@cython.locals(packet=Packet)
cpdef Packet wrap_payload(bytes payload)
cdef int _raise_out_of_bounds() except -1
cdef int64_t _swap_bytes(int64_t word) noexcept
