from capture.files.reader cimport CaptureReader


cdef class PcapReader(CaptureReader):
    cdef int _ticks_per_microsecond, _record_header_size

    cdef bint _read_packet(self) except -1
    cdef void _read_file_header(self)
