"""SQLAlchemy types for STRICT tables, whose columns must be declared as INTEGER, REAL, TEXT or BLOB."""

from sqlalchemy import JSON, Boolean
from sqlalchemy.ext.compiler import compiles


class IntegerBoolean(Boolean):
    """A boolean in an INTEGER column."""


class TextJson(JSON):
    """A JSON value in a TEXT column."""


@compiles(IntegerBoolean)
def _compile_integer_type(*_: object, **__: object) -> str:
    return "INTEGER"


@compiles(TextJson)
def _compile_text_type(*_: object, **__: object) -> str:
    return "TEXT"
