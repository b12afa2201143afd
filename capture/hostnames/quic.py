"""Decrypt a client's QUIC Initial packets, which carry its TLS ClientHello.

Anyone can derive their keys from the destination connection ID of the first packet (RFC 9001, section 5.2, and
RFC 9369 for version 2).
"""

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.hmac import HMAC

from capture.hostnames.stream_buffer import StreamBuffer

FRAME_PADDING = 0
FRAME_PING = 1
FRAME_ACK = 2
FRAME_ACK_ECN = 3
FRAME_CRYPTO = 6

LONG_HEADER_FLAG = 0x80
MIN_PROTECTED_SIZE = 20
"""Header protection samples 16 bytes, which start 4 bytes after the start of the packet number."""

_SHA256 = SHA256()
_ECB = modes.ECB()


class QuicVersion:
    """The key derivation inputs of one QUIC version, and the packet type that it assigns to Initial packets."""

    def __init__(self, salt: str, label: bytes = b"quic", initial_type: int = 0) -> None:
        self.salt = bytes.fromhex(salt)
        self.label = label
        self.initial_type = initial_type
        self.salt_hmac = HMAC(self.salt, _SHA256)
        self.secret_info = _build_hkdf_info(b"client in", 32)
        self.key_info = _build_hkdf_info(label + b" key", 16)
        self.iv_info = _build_hkdf_info(label + b" iv", 12)
        self.header_key_info = _build_hkdf_info(label + b" hp", 16)


def _build_hkdf_info(label: bytes, output_size: int) -> bytes:
    """Return the HMAC input of TLS 1.3's HKDF-Expand-Label, for an `output_size` of at most one hash block."""
    return bytes([0, output_size, len(label) + 6]) + b"tls13 " + label + b"\0\x01"


_DRAFT_23 = QuicVersion("c3eef712c72ebb5a11a7d2432bb46365bef9f502")
_DRAFT_29 = QuicVersion("afbfec289993d24c9e9786f19c6111e04390a899")
_VERSION_1 = QuicVersion("38762cf7f55934b34d179ae6a4c80cadccbb7f0a")
_VERSION_2 = QuicVersion("0dede3def700a6db819381be6e269dcbf9bd2ed9", label=b"quicv2", initial_type=1)
VERSIONS = {
    1: _VERSION_1,
    0x6B3343CF: _VERSION_2,
    **dict.fromkeys(range(0xFF000017, 0xFF00001D), _DRAFT_23),  # drafts 23 to 28
    **dict.fromkeys(range(0xFF00001D, 0xFF000021), _DRAFT_29),  # drafts 29 to 32
    **dict.fromkeys(range(0xFF000021, 0xFF000023), _VERSION_1),  # drafts 33 and 34
    0xFACEB002: _DRAFT_23,  # Meta's mvfst
}
"""By the version field of the long header."""


class InitialKeys:
    """The keys that protect a client's Initial packets."""

    def __init__(self, version: QuicVersion, connection_id: bytes) -> None:
        initial_hmac = HMAC(_compute_hmac(version.salt_hmac, connection_id), _SHA256)
        client_hmac = HMAC(_compute_hmac(initial_hmac, version.secret_info), _SHA256)
        self._payload_cipher = AESGCM(_compute_hmac(client_hmac, version.key_info)[:16])
        self._iv = int.from_bytes(_compute_hmac(client_hmac, version.iv_info)[:12])
        header_key = _compute_hmac(client_hmac, version.header_key_info)[:16]
        self._header_cipher = Cipher(algorithms.AES(header_key), _ECB).encryptor()

    def decrypt_packet(self, packet: bytes, number_offset: int) -> bytes | None:
        """Return the frames of `packet`, whose packet number is at `number_offset`, or None if the keys are wrong."""
        mask = self._header_cipher.update(packet[number_offset + 4 : number_offset + MIN_PROTECTED_SIZE])
        header = bytearray(packet[:number_offset])
        header[0] ^= mask[0] & 0x0F
        packet_number = 0
        for index in range((header[0] & 3) + 1):
            header.append(packet[number_offset + index] ^ mask[1 + index])
            packet_number = packet_number << 8 | header[number_offset + index]
        nonce = (self._iv ^ packet_number).to_bytes(12)
        try:
            return self._payload_cipher.decrypt(nonce, packet[len(header) :], header)
        except InvalidTag:
            return None


class InitialStream(StreamBuffer):
    """The CRYPTO stream of one client's Initial packets."""

    def __init__(self) -> None:
        StreamBuffer.__init__(self)
        self._keys: InitialKeys | None = None

    def add_datagram(self, datagram: bytes) -> None:
        """Add the Initial packets that are coalesced in `datagram`, up to the first unreadable packet."""
        try:
            while datagram and datagram[0] & LONG_HEADER_FLAG:
                datagram = datagram[self._add_packet(datagram) :].lstrip(b"\0")  # Firefox pads between packets.
        except IndexError:
            return

    def _add_packet(self, datagram: bytes) -> int:
        """Add the first packet of `datagram` and return its size. If it is unreadable, return the datagram's size."""
        version = VERSIONS.get(int.from_bytes(datagram[1:5]))
        if version is None or datagram[0] >> 4 & 3 != version.initial_type:
            return len(datagram)
        offset = 6 + datagram[5]
        connection_id = datagram[6:offset]
        offset += 1 + datagram[offset]  # Skip the source connection ID.
        offset = _skip_varint(datagram, offset) + _read_varint(datagram, offset)  # Skip the token.
        size = _read_varint(datagram, offset)
        offset = _skip_varint(datagram, offset)
        if size < MIN_PROTECTED_SIZE or offset + size > len(datagram):
            return len(datagram)
        packet = datagram[: offset + size]
        frames = None if self._keys is None else self._keys.decrypt_packet(packet, offset)
        if frames is None:  # This is the first packet, or the first after a Retry, which changes the keys.
            keys = InitialKeys(version, connection_id)
            if (frames := keys.decrypt_packet(packet, offset)) is None:
                return len(datagram)
            self._keys = keys
        self._add_frames(frames)
        return offset + size

    def _add_frames(self, frames: bytes) -> None:
        """Add the data of the CRYPTO frames in `frames`, up to the first frame of an unexpected type."""
        offset = 0
        while offset < len(frames):
            frame_type = frames[offset]
            offset += 1
            if frame_type == FRAME_CRYPTO:
                stream_offset = _read_varint(frames, offset)
                offset = _skip_varint(frames, offset)
                size = min(_read_varint(frames, offset), len(frames))
                offset = _skip_varint(frames, offset)
                self.add_segment(stream_offset, frames[offset : offset + size])
                offset += size
            elif frame_type in (FRAME_ACK, FRAME_ACK_ECN):
                offset = _skip_varint(frames, _skip_varint(frames, offset))  # Skip the largest number and the delay.
                range_count = min(_read_varint(frames, offset), len(frames))
                offset = _skip_varint(frames, offset)
                # Skip the first range, the gap and length of each further range, and the three ECN counts.
                for _ in range(1 + 2 * range_count + (3 if frame_type == FRAME_ACK_ECN else 0)):
                    offset = _skip_varint(frames, offset)
            elif frame_type not in (FRAME_PADDING, FRAME_PING):
                return


def _compute_hmac(keyed_hmac: HMAC, message: bytes) -> bytes:
    """Return the HMAC of `message`. Copying `keyed_hmac` is faster than initializing a new one with its key."""
    hmac = keyed_hmac.copy()
    hmac.update(message)
    return hmac.finalize()


def _read_varint(data: bytes, offset: int) -> int:
    value = data[offset] & 0x3F
    for index in range(offset + 1, _skip_varint(data, offset)):
        value = value << 8 | data[index]
    return value


def _skip_varint(data: bytes, offset: int) -> int:
    """Return the offset that follows the variable-length integer at `offset`."""
    return offset + (1 << (data[offset] >> 6))
