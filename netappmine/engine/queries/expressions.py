"""SQL expressions that pass Python data and functions into a statement."""

import json
import sqlite3
from collections.abc import Iterable, Sequence
from typing import Any, cast

from sqlalchemy import ColumnElement, Connection, FromClause, Subquery, func, select

from netappmine.catalog.destinations import classify_contact
from netappmine.enrichment.owners import get_address_country, get_address_owner
from netappmine.store.schema import contacts, names

_FUNCTIONS = {
    "casefold": str.casefold,
    "decode_hex": bytes.fromhex,
    "get_address_country": get_address_country,
    "get_address_owner": get_address_owner,
}
# These are not deterministic, because the user's catalog files can change.
_CONTACT_FUNCTIONS = {
    "get_contact_purpose": lambda *contact: classify_contact(*contact).purpose,
    "get_contact_company": lambda *contact: classify_contact(*contact).company,
}


def register_functions(db_connection: Connection) -> None:
    """Make the functions above callable in SQL. SQLite refuses to redefine one while a statement is running."""
    if "functions" not in db_connection.info:
        driver_connection = cast(sqlite3.Connection, db_connection.connection.driver_connection)
        for name, function in _FUNCTIONS.items():
            driver_connection.create_function(name, 1, cast(Any, function), deterministic=True)
        for name, contact_function in _CONTACT_FUNCTIONS.items():
            driver_connection.create_function(name, 4, contact_function)
        db_connection.info["functions"] = _FUNCTIONS


def build_purpose_expression(contact_table: FromClause = contacts) -> ColumnElement[str | None]:
    """Return the purpose of a row of `contacts` or of its alias. The connection needs `register_functions`.

    Each evaluation calls Python, so apply it to contacts before joining them with their connections.
    """
    return func.get_contact_purpose(*_build_contact_arguments(contact_table))


def build_company_expression(contact_table: FromClause = contacts) -> ColumnElement[str | None]:
    """Like `build_purpose_expression`, for the company."""
    return func.get_contact_company(*_build_contact_arguments(contact_table))


def _build_contact_arguments(contact_table: FromClause) -> list[ColumnElement[Any]]:
    hosts = names.alias()
    host = select(hosts.c.name).where(hosts.c.id == contact_table.c.host_id).correlate_except(hosts)
    return [host.scalar_subquery(), *contact_table.c["proto", "port", "direction"]]


def build_values(column_names: Sequence[str], rows: Iterable[Sequence[object]]) -> Subquery:
    """Return `rows` as a subquery. They are bound as one JSON parameter, so their number is not limited."""
    row = func.json_each(json.dumps(list(rows))).table_valued("value").c.value
    columns = [func.json_extract(row, f"$[{index}]").label(name) for index, name in enumerate(column_names)]
    return select(*columns).subquery()
