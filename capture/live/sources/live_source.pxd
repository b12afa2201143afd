from capture.decode.packet cimport PacketSource


cdef class LiveSource(PacketSource):
    cdef public list selected_interfaces
    cdef public bint is_tunnel_interface
