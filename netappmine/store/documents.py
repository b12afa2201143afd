"""MessagePack documents with derived data that can be recomputed: baselines and mined patterns."""

import inspect
from collections.abc import Mapping
from functools import cache
from typing import Any

import msgspec
from sqlalchemy import Connection, bindparam, delete, insert, select

from netappmine.store.driver import build_in_clause, compile_sql, open_cursor
from netappmine.store.schema import documents

_SELECT_CONTENT = compile_sql(
    select(documents.c.content).where(documents.c.kind == bindparam("kind"), documents.c.key == bindparam("key"))
)
_REPLACE_DOCUMENT = compile_sql(insert(documents).prefix_with("OR REPLACE"))


@cache
def get_field_types(object_type: type) -> dict[str, type]:
    """Return the type of each data attribute of a plain or compiled class, in the order of their names.

    The class must be callable without arguments.
    """
    members = inspect.getmembers(object_type(), lambda value: not callable(value))
    return {name: type(value) for name, value in members if not name.startswith("_")}


def _encode_object(instance: object) -> list[object]:
    object_type: type = type(instance)
    return [getattr(instance, name) for name in get_field_types(object_type)]


def _decode_object(object_type: type, values: Any) -> object:
    instance = object_type()
    for (name, field_type), value in zip(get_field_types(object_type).items(), values, strict=True):
        if type(value) is not field_type:
            raise TypeError(f"{object_type.__name__}.{name} must be of type {field_type.__name__}, but is {value!r}")
        setattr(instance, name, value)
    return instance


_ENCODER = msgspec.msgpack.Encoder(enc_hook=_encode_object)


class DocumentStore[Document]:
    """The documents of one `kind`, by key. One that does not decode as `document_type` is treated as missing."""

    def __init__(self, kind: str, document_type: Any) -> None:
        self._kind = kind
        self._document_type = document_type
        self._has_kind = documents.c.kind == kind

    def read(self, db_connection: Connection, key: str = "") -> Document | None:
        row = open_cursor(db_connection).execute(_SELECT_CONTENT, (self._kind, key)).fetchone()
        return self._decode_document(row[0]) if row else None

    def list_keys(self, db_connection: Connection) -> list[str]:
        return list(db_connection.scalars(select(documents.c.key).where(self._has_kind)))

    def save_many(self, db_connection: Connection, documents_by_key: Mapping[str, Document]) -> None:
        rows = ((self._kind, key, _ENCODER.encode(document)) for key, document in documents_by_key.items())
        open_cursor(db_connection).executemany(_REPLACE_DOCUMENT, rows)

    def delete_many(self, db_connection: Connection, keys: list[str] | None = None) -> None:
        """Delete the documents with `keys`, or all documents of this kind if that is None."""
        statement = delete(documents).where(self._has_kind)
        if keys is not None:
            statement = statement.where(build_in_clause(documents.c.key, keys))
        db_connection.execute(statement)

    def _decode_document(self, content: bytes) -> Document | None:
        try:
            document: Document = msgspec.msgpack.decode(content, type=self._document_type, dec_hook=_decode_object)
        except ValueError, TypeError, OverflowError, IndexError, RecursionError:
            return None
        return document
