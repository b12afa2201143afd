"""The helper's message channel: standard input and output."""

import os
import sys
from contextlib import suppress
from typing import Any

from msgspec import Struct

from capture.framing import MessageDecoder, encode_message

# Unbuffered, because a thread that is blocked on `sys.stdin` would hold its lock at exit.
_STDIN = os.fdopen(0, "rb", buffering=0, closefd=False)


def send_message(message: Struct) -> None:
    sys.stdout.buffer.write(encode_message(message))
    sys.stdout.buffer.flush()


def receive_message(message_type: Any, max_size: int) -> Any:
    """Wait for one message. Return None at the end of input, or if it is malformed or exceeds `max_size` bytes."""
    with suppress(ValueError, OSError):
        return MessageDecoder[Any](message_type, max_size).read(_STDIN)
    return None
