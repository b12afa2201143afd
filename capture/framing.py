"""Send typed messages over a byte stream. Each is a 4-byte big-endian length, followed by a MessagePack body."""

from typing import Any, Protocol

import msgspec

LENGTH_PREFIX_SIZE = 4
MAX_MESSAGE_SIZE = 1 << 28


class Readable(Protocol):
    def read(self, size: int, /) -> bytes: ...


def encode_message(message: object) -> bytes:
    """Return `message` as MessagePack, with its length prefix."""
    body = msgspec.msgpack.encode(message)
    return len(body).to_bytes(LENGTH_PREFIX_SIZE) + body


class MessageDecoder[T]:
    """Decodes a stream of messages. Raises `ValueError` if one is not a `message_type`, or exceeds `max_size` bytes."""

    def __init__(self, message_type: Any, max_size: int = MAX_MESSAGE_SIZE) -> None:
        self._decoder: msgspec.msgpack.Decoder[T] = msgspec.msgpack.Decoder(message_type)
        self._max_size = max_size
        self._buffer = bytearray()

    def feed(self, data: bytes) -> list[T]:
        """Buffer `data`, and return the messages that it completes."""
        self._buffer += data
        messages = []
        while len(self._buffer) >= (required_size := self._get_required_size()):
            messages.append(self._decoder.decode(self._buffer[LENGTH_PREFIX_SIZE:required_size]))
            del self._buffer[:required_size]
        return messages

    def read(self, stream: Readable) -> T | None:
        """Block until `stream` delivers one message, and read nothing beyond it. Return None at end of stream."""
        while data := stream.read(self._get_required_size() - len(self._buffer)):
            if messages := self.feed(data):
                return messages[0]
        return None

    def _get_required_size(self) -> int:
        """Return the buffer size at which the next message is complete, or else its length prefix."""
        if len(self._buffer) < LENGTH_PREFIX_SIZE:
            return LENGTH_PREFIX_SIZE
        body_size = int.from_bytes(self._buffer[:LENGTH_PREFIX_SIZE])
        if body_size > self._max_size:
            raise ValueError(f"a message of {body_size:,} bytes is over the limit of {self._max_size:,}")
        return LENGTH_PREFIX_SIZE + body_size
