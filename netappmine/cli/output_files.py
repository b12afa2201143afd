"""Write a command's output file without overwriting a file that NetAppMine did not write."""

import os
from collections.abc import Callable
from pathlib import Path

import click

from netappmine.cli.options import STANDARD_STREAM_PATH
from netappmine.cli.output import print_message
from netappmine.model.errors import UserError
from netappmine.store.atomic_files import open_atomic_writer

MAX_FILE_BYTES = 20 * 10**6
"""The most that is read of a file that is about to be imported or overwritten."""


def write_output_file(path: Path, text: str, is_previous_output: Callable[[bytes], bool]) -> None:
    """Write `text` to `path`. A non-empty regular file is replaced only if `is_previous_output` accepts its content."""
    if _is_stream(path):
        with click.open_file(str(path), "wb") as stream:
            stream.write(text.encode())
        return
    _check_overwrite(path, is_previous_output)
    with open_atomic_writer(path) as file:
        file.write(text)
    print_message(f"Wrote {path}.")


def check_output_file(path: Path, is_previous_output: Callable[[bytes], bool]) -> None:
    """Raise `UserError` if `write_output_file` would now fail for `path`."""
    if path.is_dir():
        raise UserError(f"cannot write {path}: it is a directory")
    if not _is_stream(path):
        if not (path.parent.is_dir() and os.access(path.parent, os.W_OK)):
            raise UserError(f"cannot write {path}: {path.parent} is not a writable directory")
        _check_overwrite(path, is_previous_output)


def _is_stream(path: Path) -> bool:
    return path == STANDARD_STREAM_PATH or (path.exists() and not path.is_file())


def _check_overwrite(path: Path, is_previous_output: Callable[[bytes], bool]) -> None:
    if path.exists():
        with path.open("rb") as existing_file:
            content = existing_file.read(MAX_FILE_BYTES)
        if content and not is_previous_output(content):
            raise UserError(
                f"{path} exists and is not an earlier output of this command; remove it, or choose another name"
            )
