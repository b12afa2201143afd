"""Constants that several modules of the packet path share."""

SECOND = 1_000_000
"""Timestamps are integer microseconds since the Unix epoch."""

SLOT_DURATION = 5 * SECOND
"""A connection's activity is counted in slots of this duration. Each slot starts with a packet."""

# Values of `Packet.direction`, numbered as in pcapng's `epb_flags`. 0 means unknown.
INBOUND = 1
OUTBOUND = 2

# Bits of `Endpoint.locality`: where packet directions have shown an endpoint to be. Forwarded traffic sets both.
SEEN_LOCAL = 1
SEEN_REMOTE = 2

# IP protocol numbers.
ICMP = 1
TCP = 6
UDP = 17
ICMPV6 = 58

# ICMP and ICMPv6 message types.
ICMP_ECHO_REPLY = 0
ICMP_ECHO_REQUEST = 8
ICMPV6_ECHO_REQUEST = 128
ICMPV6_ECHO_REPLY = 129

# TCP flags.
FIN = 0x01
SYN = 0x02
RST = 0x04
ACK = 0x10

FIRST_EPHEMERAL_PORT = 32768
"""By default, Linux assigns client ports from here upwards, and Windows and macOS from 49152."""

# What `link_layer.find_ip_header` returns instead of an offset, for a frame without a readable IP packet.
NOT_IP = -1
UNKNOWN_LINK = -2
ENCRYPTED_WIFI = -3
UNKNOWN_PROTOCOL = -4
ARP = -5

# Layout of `Packet.capture_point`. Bits 0 to 23 hold the kernel's interface index, and bit 24 is set if the link
# header omits that index. The number of the pcapng interface and the number of the file follow.
UNNAMED_INTERFACE = 1 << 24
FILE_INTERFACE_SHIFT = 25
FILE_SHIFT = 44

# Link types of pcap and pcapng. `link_layer` defines those that only it needs.
LINKTYPE_RAW = 101
LINKTYPE_APPLE_PKTAP = 149
LINKTYPE_PKTAP = 258

PKTAP_FLAG_V2 = 0x80000
"""Set in the flags of Apple's PKTAP header if the header has the layout of version 2."""

PCAPDROID_TRAILER_SIZE = 32
"""Size of the frame trailer in which PCAPdroid names an Android application."""

# Payload classes, which decide how much of a packet a recording keeps.
PAYLOAD_PRIVATE = 0  # anything not listed below
PAYLOAD_PUBLIC = 1  # a DNS message, or a TLS, QUIC or SOCKS handshake
PAYLOAD_HTTP_REQUEST = 2  # part of an HTTP request line or its headers

# Outcomes of a DNS lookup. The database stores these values.
LOOKUP_UNANSWERED = 0
LOOKUP_NOERROR = 1
LOOKUP_NXDOMAIN = 2
LOOKUP_FAILED = 3
