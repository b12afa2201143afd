"""Encode and decode TOML files that hold one array of tables, which users edit and copy between computers."""

import tomllib
from collections.abc import Callable, Iterable
from datetime import UTC, datetime

import msgspec
import tomli_w

from netappmine.concepts.time_units import SECOND


def encode_tables(table_name: str, tables: Iterable[msgspec.Struct]) -> str:
    """Return one `[[table_name]]` table for each struct. Fields that are None are omitted, as TOML has no null."""

    def encode_table(table: msgspec.Struct) -> str:
        fields = msgspec.to_builtins(table, builtin_types=[datetime])
        body = tomli_w.dumps({key: value for key, value in fields.items() if value is not None})
        return f"[[{table_name}]]\n{body}"

    return "\n".join(map(encode_table, tables))


def decode_tables[Table: msgspec.Struct, Result](
    table_name: str, text: str, table_type: type[Table], convert: Callable[[Table], Result]
) -> list[Result]:
    """Validate each `[[table_name]]` table in `text` as a `table_type`, and return the results of `convert`.

    Raise `ValueError` for invalid input. The message starts with the 1-based position of the invalid table.
    """
    document = tomllib.loads(text)
    tables = document.pop(table_name, [])
    if document or not isinstance(tables, list):
        raise ValueError(f"the file must hold only [[{table_name}]] tables")
    results = []
    for position, table in enumerate(tables, 1):
        try:
            results.append(convert(msgspec.convert(table, table_type)))
        except ValueError as error:
            raise ValueError(f"{table_name} {position}: {error}") from None
    return results


def to_datetime(timestamp: int) -> datetime:
    """Convert to UTC, truncated to whole seconds."""
    return datetime.fromtimestamp(timestamp // SECOND, UTC)


def to_timestamp(value: datetime | None, default: int) -> int:
    return round(value.timestamp() * SECOND) if value else default
