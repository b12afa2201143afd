"""Write rows as JSON Lines or CSV. An `output_format` is `csv`, or any other value for JSON Lines."""

import codecs
import csv
import json
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import batched, chain
from typing import Any, TextIO

import msgspec
from msgspec.structs import astuple, force_setattr

from netappmine.concepts.time_units import SECOND
from netappmine.model.connections import StoredConnection
from netappmine.model.items import Item
from netappmine.presentation.formatting import escape_csv_cell

Row = dict[str, Any]
ITEM_FIELDS = ("app", "kind", "domain", "ip", "proto", "port", "direction")
LINES_PER_WRITE = 200
MAX_CACHED_ENCODINGS = 1 << 16
_JSON_ESCAPE_HANDLER = "json_escape"


def write_connections(file: TextIO, output_format: str, connections: Iterable[StoredConnection]) -> None:
    """Write `connections`, which may number millions. Their timestamps are converted to seconds in place."""
    batches = map(_convert_times_to_seconds, batched(connections, LINES_PER_WRITE, strict=False))
    if output_format == "csv":
        _write_csv(file, StoredConnection.__struct_encode_fields__, chain.from_iterable(_encode_csv_batches(batches)))
        return
    encoder = msgspec.json.Encoder()
    for batch in batches:
        lines = encoder.encode_lines(batch).decode()
        file.write(lines if lines.isascii() else lines.encode("ascii", _JSON_ESCAPE_HANDLER).decode())


def write_rows(file: TextIO, output_format: str, fields: Sequence[str], rows: Iterable[Row]) -> None:
    """Write `rows`. `fields` selects and orders the columns of CSV; JSON has all keys of each row."""
    if output_format == "csv":
        _write_csv(file, fields, ([_encode_csv_cell(row[field]) for field in fields] for row in rows))
    else:
        write_lines(file, map(json.dumps, rows))


def write_json_records(file: TextIO, records: Iterable[tuple[int, list[Item]]]) -> None:
    """Write each record's start and items as a JSON line. Items recur often, so their encodings are cached."""
    encode_item = lru_cache(MAX_CACHED_ENCODINGS)(lambda item: json.dumps(item.to_json_fields()))
    lines = (
        f'{{"start": {start // SECOND}, "items": [{", ".join(map(encode_item, items))}]}}' for start, items in records
    )
    write_lines(file, lines)


def write_csv_records(file: TextIO, records: Iterable[tuple[int, list[Item]]]) -> None:
    """Write one row for each item of each record, with the columns `start` and `ITEM_FIELDS`."""
    encode_cells = lru_cache(MAX_CACHED_ENCODINGS)(
        lambda item: list(map(_encode_csv_cell, map(item.to_json_fields().get, ITEM_FIELDS)))
    )
    rows = ((start // SECOND, *encode_cells(item)) for start, items in records for item in items)
    _write_csv(file, ("start", *ITEM_FIELDS), rows)


def write_lines(file: TextIO, lines: Iterable[str]) -> None:
    for batch in batched(lines, LINES_PER_WRITE, strict=False):
        file.write("\n".join(batch) + "\n")


def _convert_times_to_seconds(connections: Sequence[StoredConnection]) -> Sequence[StoredConnection]:
    for connection in connections:
        force_setattr(connection, "start", connection.start / SECOND)
        force_setattr(connection, "end", connection.end / SECOND)
    return connections


def _write_csv(file: TextIO, header: Sequence[str], encoded_rows: Iterable[Iterable[object]]) -> None:
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(header)
    writer.writerows(encoded_rows)


def _encode_csv_batches(batches: Iterable[Sequence[StoredConnection]]) -> Iterator[Iterator[tuple[object, ...]]]:
    """Yield the rows of each batch. It is encoded by column, since numbers need no encoding and other values recur."""
    numeric_flags = [field.type in (int, int | None) for field in msgspec.structs.fields(StoredConnection)]
    encode_cell = lru_cache(MAX_CACHED_ENCODINGS)(_encode_csv_cell)
    for batch in batches:
        columns = zip(*map(astuple, batch), strict=True)
        encoded_columns = [
            column if is_numeric else map(encode_cell, column)
            for column, is_numeric in zip(columns, numeric_flags, strict=True)
        ]
        yield zip(*encoded_columns, strict=True)


def _encode_csv_cell(value: object) -> object:
    if isinstance(value, str):
        return escape_csv_cell(value)
    return json.dumps(value) if isinstance(value, list | tuple | dict | bool) else value


def _escape_non_ascii(error: UnicodeError) -> tuple[str, int]:
    """Escape non-ASCII characters as `json` does, so that a terminal cannot interpret them as control codes."""
    assert isinstance(error, UnicodeEncodeError)
    return json.dumps(error.object[error.start : error.end])[1:-1], error.end


codecs.register_error(_JSON_ESCAPE_HANDLER, _escape_non_ascii)
