"""Export and import the TOML files of verdicts and rules."""

from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

from netappmine.cli.output_files import MAX_FILE_BYTES, write_output_file
from netappmine.concepts.clock import get_current_timestamp
from netappmine.model.errors import UserError
from netappmine.presentation.formatting import format_size

type TomlParser[T] = Callable[[str, int], list[T]]
"""Takes the text of a file, and the timestamp for the entries that have none."""


def export_toml[T](path: Path, entries: list[T], serialize: Callable[[list[T]], str], parse: TomlParser[T]) -> None:
    def is_unedited_export(content: bytes) -> bool:
        try:
            return serialize(parse(content.decode(), 0)).encode() == content
        except ValueError, RecursionError:
            return False

    write_output_file(path, serialize(entries), is_unedited_export)


def import_toml[T](file: BinaryIO, parse: TomlParser[T]) -> list[T]:
    try:
        content = file.read(MAX_FILE_BYTES + 1)
        if len(content) > MAX_FILE_BYTES:
            raise ValueError(f"the file is over {format_size(MAX_FILE_BYTES)}")
        return parse(content.decode("utf-8-sig"), get_current_timestamp())
    except (ValueError, RecursionError) as error:
        raise UserError(f"cannot read {file.name}: {error}") from error
