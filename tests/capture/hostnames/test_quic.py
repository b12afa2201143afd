import pytest

from capture.hostnames import quic
from tests.capture.payloads import CLIENT_HELLO, build_crypto_frame, build_quic_initial, replay_host_and_source
from tests.support.captures import build_udp_packet

VERSION_1 = 1
VERSION_2 = 0x6B3343CF
DRAFT_29 = 0xFF00001D
PADDING_AND_PING_FRAMES = b"\0\0\x01"
ACK_FRAME = b"\x02\0\0\0\0"
HELLO_SIZE = len(CLIENT_HELLO)
EXPECTED_HOST_AND_SOURCE = ("www.example.org", "quic")


def test_initial_keys_match_the_test_vector_of_rfc_9001():
    keys = quic.InitialKeys(quic.VERSIONS[VERSION_1], bytes.fromhex("8394c8f03e515708"))
    assert keys._iv == 0xFA044B2F42A3FD3B46FB255C


@pytest.mark.parametrize("version", [VERSION_1, VERSION_2, DRAFT_29])
def test_hello_in_reordered_packets_and_frames_is_reassembled(version):
    first = build_quic_initial(version, ACK_FRAME + build_crypto_frame(0, 20))
    frames = build_crypto_frame(60, HELLO_SIZE) + PADDING_AND_PING_FRAMES + build_crypto_frame(20, 60)
    second = build_quic_initial(version, frames, packet_number=1)
    assert replay_host_and_source([build_udp_packet(second), build_udp_packet(first)]) == EXPECTED_HOST_AND_SOURCE


def test_initial_after_a_retry_is_decrypted_with_new_keys():
    first = build_quic_initial(VERSION_1, build_crypto_frame(0, 9))
    second = build_quic_initial(VERSION_1, build_crypto_frame(0, HELLO_SIZE), packet_number=1, connection_id=b"retried")
    assert replay_host_and_source([build_udp_packet(first), build_udp_packet(second)]) == EXPECTED_HOST_AND_SOURCE


def test_coalesced_initial_after_padding_is_decrypted():
    first = build_quic_initial(VERSION_1, build_crypto_frame(0, 30))
    second = build_quic_initial(VERSION_1, build_crypto_frame(30, HELLO_SIZE), packet_number=1)
    assert replay_host_and_source([build_udp_packet(first + bytes(40) + second)]) == EXPECTED_HOST_AND_SOURCE
