"""Stream the text of a list from a file or a URL."""

import io
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, BinaryIO, cast

from capture.files.compression import open_decompressed
from netappmine.engine.callbacks import ProgressCallback, ignore_progress
from netappmine.model.errors import UserError

MAX_SIZE = 200 * 10**6
MAX_LINE_LENGTH = 10**6
CHUNK_SIZE = 1 << 16
TIMEOUT_SECONDS = 60


class ListSource:
    def __init__(self, location: str, on_progress: ProgressCallback = ignore_progress) -> None:
        """`on_progress` is called during a download that states its length."""
        self.location = location
        self._on_progress = on_progress
        self.may_be_truncated = False
        """Set by `read_chunks` if a download stated no length and did not end with a line break."""

    def read_chunks(self) -> Iterator[str]:
        """Yield the decompressed text in chunks of whole lines. Raise `UserError` if it cannot be read.

        The text is spooled to a temporary file, so that a bad source is rejected before any of it is parsed.
        """
        try:
            with tempfile.TemporaryFile() as spool:
                self._copy_to(spool)
                spool.seek(0)
                with io.TextIOWrapper(spool, "utf-8-sig", "replace") as text:
                    yield from _split_into_chunks(text)
        except Exception as error:  # the network and each decompressor raise their own exception classes
            cause = getattr(error, "strerror", None) or getattr(error, "reason", None) or error
            raise UserError(f"cannot read {self.location}: {cause}") from error

    def _copy_to(self, spool: IO[bytes]) -> None:
        with _open_location(self.location) as file:
            # A response with neither a length nor chunked encoding ends whenever its connection closes.
            is_delimited = getattr(file, "length", 0) is not None or getattr(file, "chunked", False)
            total_size = getattr(file, "length", None)
            stream = open_decompressed(io.BufferedReader(cast(io.RawIOBase, file)))
            ends_with_line_break = False
            while block := stream.read(CHUNK_SIZE):
                if b"\0" in block:
                    raise ValueError("it is not UTF-8 text")
                if spool.tell() + len(block) > MAX_SIZE:
                    raise ValueError(f"it is over {MAX_SIZE // 10**6} MB")
                spool.write(block)
                if total_size:
                    self._on_progress(1 - getattr(file, "length", 0) / total_size)
                ends_with_line_break = block.endswith(b"\n")
            if missing_size := getattr(file, "length", None):
                raise ValueError(f"the download ended {missing_size:,} bytes early")
            self.may_be_truncated = not (is_delimited or ends_with_line_break)


def is_url(location: str) -> bool:
    return location.lower().startswith(("http://", "https://"))


def _open_location(location: str) -> BinaryIO:
    if not is_url(location):
        return Path(location).open("rb")
    # Imported here to save commands that download nothing 20 ms of start-up time.
    from urllib.request import Request, urlopen

    request = Request(location, headers={"User-Agent": "NetAppMine"})
    return cast(BinaryIO, urlopen(request, timeout=TIMEOUT_SECONDS))


def _split_into_chunks(text: IO[str]) -> Iterator[str]:
    chunk = text.read(CHUNK_SIZE)
    if chunk.lstrip().startswith("<"):
        raise ValueError("it is a web page, not a list")
    while chunk:
        line_end = text.readline(MAX_LINE_LENGTH)
        if len(line_end) == MAX_LINE_LENGTH:
            raise ValueError(f"it has a line of over {MAX_LINE_LENGTH:,} characters")
        yield chunk + line_end
        chunk = text.read(CHUNK_SIZE)
