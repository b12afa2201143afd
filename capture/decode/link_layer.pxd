cimport cython
from libc.stdint cimport int64_t

from capture.decode.packet cimport Packet

cdef int ARP, ENCRYPTED_WIFI, NOT_IP, UNKNOWN_LINK, UNKNOWN_PROTOCOL, INBOUND, OUTBOUND, UNNAMED_INTERFACE
cdef int LINKTYPE_NULL, LINKTYPE_ETHERNET, LINKTYPE_PPP, LINKTYPE_BSD_RAW, LINKTYPE_OPENBSD_RAW, LINKTYPE_PPP_HDLC
cdef int LINKTYPE_PPP_ETHER, LINKTYPE_RAW, LINKTYPE_C_HDLC, LINKTYPE_IEEE802_11, LINKTYPE_LOOP, LINKTYPE_LINUX_SLL
cdef int LINKTYPE_RADIOTAP, LINKTYPE_PPI, LINKTYPE_IPV4, LINKTYPE_IPV6, LINKTYPE_NFLOG, LINKTYPE_LINUX_SLL2
cdef int LINKTYPE_PKTAP, LINKTYPE_APPLE_PKTAP, PKTAP_FLAG_V2, PKTAP_V1_HEADER_SIZE, PKTAP_TYPE_NONE, PKTAP_TYPE_PACKET
cdef int ETHERTYPE_IPV4, ETHERTYPE_ARP, ETHERTYPE_VLAN, ETHERTYPE_IPV6, ETHERTYPE_MPLS, ETHERTYPE_MPLS_MULTICAST
cdef int ETHERTYPE_PPPOE_SESSION, ETHERTYPE_QINQ, ETHERTYPE_LEGACY_QINQ, MAX_802_3_LENGTH, MAX_ENCAPSULATION_DEPTH
cdef int LLC_SAPS_STP, LLC_SAPS_SNAP, LLC_SAPS_ISO, LLC_CONTROL_XID
cdef int PPP_ADDRESS_AND_CONTROL, PPP_IPV4, PPP_IPV6, PPPOE_HEADER_SIZE
cdef int AF_INET, AF_INET6_LINUX, AF_INET6_WINDOWS, AF_INET6_NETBSD, AF_INET6_FREEBSD, AF_INET6_DARWIN
cdef int PACKET_HOST, PACKET_BROADCAST, PACKET_MULTICAST, PACKET_OUTGOING
cdef int WIFI_DATA, WIFI_QOS, WIFI_TO_DS, WIFI_FROM_DS, WIFI_PROTECTED, WIFI_HT_CONTROL, CCMP_HEADER_SIZE
cdef int NFULA_PACKET_HDR, NFULA_PAYLOAD, NF_INET_LOCAL_IN, NF_INET_LOCAL_OUT
cdef int64_t BROADCAST_MAC, SNAP_PREFIX

cpdef Py_ssize_t find_ip_header(Packet packet) except? -1
cdef Py_ssize_t _parse_frame(Packet packet, int64_t link_type, Py_ssize_t offset) except? -1
cdef Py_ssize_t _parse_ethernet(Packet packet, Py_ssize_t offset) except? -1
cdef bint _is_mislabeled_wifi(Packet packet, Py_ssize_t offset) except -1
cdef int64_t _read_mac(Packet packet, Py_ssize_t offset) except -1
cdef Py_ssize_t _parse_ethernet_payload(Packet packet, int64_t ethertype, Py_ssize_t offset) except? -1
cdef bint _is_snap(Packet packet, Py_ssize_t offset) except -1
cdef bint _is_llc_control(Packet packet, Py_ssize_t offset) except -1
cdef Py_ssize_t _parse_loopback(Packet packet, Py_ssize_t offset) except? -1
cdef Py_ssize_t _parse_ppp(Packet packet, Py_ssize_t offset) except? -1
cdef void _set_sll_direction(Packet packet, int64_t packet_type)
cdef Py_ssize_t _parse_wifi(Packet packet, Py_ssize_t offset) except? -1
cdef Py_ssize_t _find_wifi_snap(Packet packet, Py_ssize_t offset) except? -1
cdef Py_ssize_t _parse_nflog(Packet packet, Py_ssize_t offset) except? -1
cdef Py_ssize_t _parse_pktap(Packet packet, Py_ssize_t offset) except? -1
