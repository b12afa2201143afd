cimport cython
from libc.stdint cimport int64_t

from capture.decode cimport link_layer
from capture.decode.duplicates cimport DuplicateFilter
from capture.decode.packet cimport Packet

cdef int ARP, ENCRYPTED_WIFI, UNKNOWN_LINK, UNKNOWN_PROTOCOL
cdef int ICMP, ICMPV6, TCP, UDP, ICMP_ECHO_REPLY, ICMP_ECHO_REQUEST, ICMPV6_ECHO_REPLY, ICMPV6_ECHO_REQUEST
cdef int IPV4_MIN_HEADER_SIZE, IPV4_MORE_FRAGMENTS, IPV4_FRAGMENT_OFFSET_MASK
cdef int IPV6_HEADER_SIZE, IPV6_MORE_FRAGMENTS, IPV6_FRAGMENT_OFFSET_MASK
cdef int IPV6_HOP_BY_HOP, IPV6_ROUTING, IPV6_FRAGMENT, IPV6_AUTHENTICATION, IPV6_NO_NEXT_HEADER
cdef int IPV6_DESTINATION_OPTIONS, TCP_MIN_HEADER_SIZE, UDP_HEADER_SIZE, ARP_SIZE, MAX_ARP_SENDERS
cdef int64_t IPV4_MAPPED_PREFIX, ARP_IPV4_FORMAT, PCAPDROID_MAGIC, PCAPDROID_TRAILER_SIZE


@cython.final
cdef class PacketDecoder:
    cdef readonly object reassembler, unknown_link_counts
    cdef readonly set arp_senders
    cdef readonly DuplicateFilter duplicate_filter
    cdef readonly int64_t unknown_protocol_count, encrypted_count, malformed_count

    cpdef Packet decode(self, Packet packet)
    cdef void _add_arp_sender(self, Packet packet, Py_ssize_t offset)
    cdef Packet _decode_ipv4(self, Packet packet, Py_ssize_t offset)
    @cython.locals(has_length=bint)
    cdef Packet _decode_ipv6(self, Packet packet, Py_ssize_t offset)
    cdef Packet _decode_extension_headers(self, Packet packet, int protocol, Py_ssize_t offset)
    cdef Packet _reassemble_fragment(
        self, Packet packet, int protocol, int64_t datagram_id, int fragment_offset, int more_flag, Py_ssize_t offset
    )


cdef int _set_ip_length(Packet packet, int64_t declared_length) except -1
cdef Packet _copy_metadata(Packet packet)
cdef Packet _decode_transport(Packet packet, int protocol, Py_ssize_t offset)
