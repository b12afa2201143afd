"""Replace a file atomically, so that a reader sees either the old content or all of the new content."""

import os
from collections.abc import Buffer, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO


@contextmanager
def open_atomic_writer(path: Path) -> Iterator[TextIO]:
    """Yield a UTF-8 temporary file with mode 0600, which replaces `path` unless the block raises an exception."""
    temporary_path = path.with_name(f"{path.name}.{os.getpid()}.new")
    try:
        temporary_path.touch(0o600)
        with temporary_path.open("w", encoding="utf-8", newline="") as file:
            yield file
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)


def write_private_file(path: Path, *parts: str | Buffer) -> None:
    """Replace `path` with a file of mode 0600. A missing parent directory is created with mode 0700."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with open_atomic_writer(path) as file:
        file.buffer.writelines(part.encode() if isinstance(part, str) else part for part in parts)
