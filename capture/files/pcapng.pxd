cimport cython
from libc.stdint cimport int64_t, uint64_t

from capture.decode.packet cimport Packet
from capture.files.reader cimport CaptureReader

cdef int64_t BLOCK_SECTION_HEADER, BLOCK_INTERFACE, BLOCK_NAME_RESOLUTION, BLOCK_APPLE_PROCESS
cdef int64_t BLOCK_OBSOLETE_PACKET, BLOCK_SIMPLE_PACKET, BLOCK_ENHANCED_PACKET, MIN_BLOCK_SIZE, MAX_DECLARATIONS
cdef int OPTION_COMMENT, OPTION_FLAGS, OPTION_PROCESS_ID, OPTION_APPLE_OWNER, OPTION_APPLE_EFFECTIVE_OWNER
cdef int RECEPTION_UNICAST, RECEPTION_PROMISCUOUS, FILE_INTERFACE_SHIFT
cdef Py_ssize_t MAX_CACHED_OPTIONS_SIZE
cdef uint64_t SECOND, OWNER_PAIR_MAGIC


@cython.final
cdef class InterfaceDescription:
    cdef int link_type
    cdef int64_t snap_length, offset_seconds
    cdef uint64_t ticks_per_second


cdef class PcapngReader(CaptureReader):
    cdef list _interfaces, _apple_processes
    cdef object _process_cache
    cdef Py_ssize_t _options_start, _options_end

    cpdef object get_owner(self, Packet packet, bint is_sender)
    cdef bint _read_packet(self) except -1
    cdef void _start_section(self)
    cdef void _parse_interface_block(self, Py_ssize_t start, Py_ssize_t end)
    cdef void _parse_apple_process_block(self, Py_ssize_t start, Py_ssize_t end)
    cdef InterfaceDescription _get_interface(self, int64_t index)
    @cython.locals(ticks=uint64_t, signed_seconds=int64_t)
    cdef int _parse_packet_block(self, int64_t interface_index, Py_ssize_t start, Py_ssize_t end) except -1
    cdef void _parse_simple_packet_block(self, Py_ssize_t start, Py_ssize_t end)
    cdef int _scan_packet_options(self) except -1
    cdef list _parse_options(self, Py_ssize_t offset, Py_ssize_t end)
    cdef object _decode_integer(self, bytes value)
    @cython.locals(processes=tuple)
    cdef object _parse_process(self)
    cdef tuple _parse_process_options(self)


cdef int64_t _to_microseconds(uint64_t ticks, uint64_t ticks_per_second) except -1
