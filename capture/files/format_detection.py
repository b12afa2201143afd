"""Open a capture file according to its content and not its name: pcap or pcapng, optionally compressed."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from io import BufferedIOBase, BufferedReader
from pathlib import Path
from typing import cast

from capture.errors import CaptureError, NotACaptureError
from capture.files import pcap, pcapng
from capture.files.compression import open_decompressed
from capture.files.reader import CaptureReader, DamagedCaptureError

STANDARD_INPUT = Path("-")
MAGIC_SIZE = 4
ERRORS_BY_MAGIC = {
    b"SQLi": "the file is a database, not a capture",
    b"PK\x03\x04": "the file is a zip archive; unpack it first",
    b"": "the file is empty",
}


@contextmanager
def open_capture(path: Path) -> Iterator[tuple[CaptureReader, BufferedReader]]:
    """Yield a reader for `path`, and the underlying file, whose position measures the progress.

    Raise `NotACaptureError` if the file has another format, and `CaptureError` if it cannot be read.
    """
    with ExitStack() as stack:
        try:
            if path == STANDARD_INPUT:
                file = cast(BufferedReader, sys.stdin.buffer)
            else:
                file = stack.enter_context(path.open("rb"))
            reader = _create_reader(file)
        except ValueError as error:
            raise NotACaptureError(f"cannot read {path}: {error}") from error
        except (OSError, EOFError, DamagedCaptureError) as error:
            raise CaptureError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from error
        yield reader, file


def _create_reader(file: BufferedReader) -> CaptureReader:
    """Return the reader for the format of `file`. Raise `ValueError` if that is neither pcap nor pcapng."""
    stream = open_decompressed(file)

    def read_into(buffer: memoryview) -> int:
        """Being interpreted, this function lets Python handle a pending Ctrl-C before a read from a pipe blocks."""
        try:
            # `GzipFile.readinto1` discards its buffered data when it finds the stream truncated.
            return file.readinto1(buffer) if stream is file else BufferedIOBase.readinto1(stream, buffer)
        except OSError, EOFError:
            raise
        except Exception as error:  # Each decompressor has its own exception class.
            raise DamagedCaptureError(f"the compressed data is damaged ({error})") from error

    magic_buffer = memoryview(bytearray(MAGIC_SIZE))
    filled_size = 0
    while filled_size < MAGIC_SIZE and (read_size := read_into(magic_buffer[filled_size:])):
        filled_size += read_size
    magic = bytes(magic_buffer[:filled_size])
    if magic == pcapng.MAGIC:
        return pcapng.PcapngReader(read_into, magic)
    if magic in pcap.MAGICS:
        return pcap.PcapReader(read_into, magic)
    raise ValueError(ERRORS_BY_MAGIC.get(magic, "the file is not a pcap or pcapng capture"))
