import pytest

from capture.decode.packet import Packet

BUFFER_SIZE = 16


@pytest.mark.parametrize(
    ("method_name", "size"),
    [("read_u8", 1), ("read_u16", 2), ("read_u32", 4), ("read_u64", 8), ("read_u32_le", 4)],
)
@pytest.mark.parametrize("packet_end", [10, 99])
def test_read_beyond_the_packet_or_the_buffer_raises_index_error(method_name, size, packet_end):
    packet = Packet()
    packet.set_buffer(b"\xff" * BUFFER_SIZE)
    packet.end = packet_end
    read_integer = getattr(packet, method_name)
    last_offset = min(packet_end, BUFFER_SIZE) - size
    assert read_integer(last_offset) == 256**size - 1
    for offset in (-1, last_offset + 1, 2**62):
        with pytest.raises(IndexError):
            read_integer(offset)
