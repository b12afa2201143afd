"""The block types, option codes and flag values of pcapng."""

BLOCK_SECTION_HEADER = 0x0A0D0D0A
BLOCK_INTERFACE = 1
BLOCK_OBSOLETE_PACKET = 2
BLOCK_SIMPLE_PACKET = 3
BLOCK_NAME_RESOLUTION = 4
BLOCK_ENHANCED_PACKET = 6
BLOCK_APPLE_PROCESS = 0x80000001

MIN_BLOCK_SIZE = 12
"""The block type, and the total length that both precedes and follows the body."""
BYTE_ORDER_MAGIC = 0x1A2B3C4D

# Options of a packet block.
OPTION_COMMENT = 1
OPTION_FLAGS = 2
OPTION_PROCESS_ID = 8
OPTION_APPLE_OWNER = 0x8001
OPTION_APPLE_EFFECTIVE_OWNER = 0x8003

# Reception types, in bits 2 to 4 of `OPTION_FLAGS`. Bits 0 and 1 are the direction.
RECEPTION_UNICAST = 1
RECEPTION_PROMISCUOUS = 4

# Options of an interface block.
OPTION_IPV4_ADDRESS = 4
OPTION_IPV6_ADDRESS = 5
OPTION_TIMESTAMP_RESOLUTION = 9
OPTION_TIMESTAMP_OFFSET = 14

# Options of Apple's process block.
OPTION_APPLE_PROCESS_NAME = 2
OPTION_APPLE_PROCESS_PATH = 3

# Record types of a name resolution block.
NAME_RECORD_IPV4 = 1
NAME_RECORD_IPV6 = 2
