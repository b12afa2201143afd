"""Read rows of the `contacts` table as `Contact`s."""

import json
from collections.abc import Iterable

from sqlalchemy import Connection, select

from netappmine.model.applications import Actor
from netappmine.model.items import Contact
from netappmine.store import entities
from netappmine.store.driver import build_in_parameter, compile_sql, open_cursor
from netappmine.store.schema import contacts, names

_hosts = names.alias("hosts")
_domains = names.alias("domains")
_READ_CONTACTS = compile_sql(
    select(
        *contacts.c["id", "actor_id", "ip", "proto", "port", "direction"],
        _hosts.c.name,
        _domains.c.name,
        contacts.c.zone,
    )
    .join_from(contacts, _domains, _domains.c.id == contacts.c.domain_id)
    .outerjoin(_hosts, _hosts.c.id == contacts.c.host_id)
    .where(build_in_parameter(contacts.c.id, "ids"))
)


def read_contacts(
    db_connection: Connection, contact_ids: Iterable[int], actor_cache: dict[int, Actor] | None = None
) -> dict[int, Contact]:
    """Return the contacts by id. An id that has no row is omitted.

    An actor that is not in `actor_cache` is added to it, with its original names.
    """
    rows = open_cursor(db_connection).execute(_READ_CONTACTS, (json.dumps(list(contact_ids)),)).fetchall()
    actors = entities.RowsById[Actor]() if actor_cache is None else actor_cache
    if actor_ids := {actor_id for _, actor_id, *_ in rows if actor_id not in actors}:
        actors.update(entities.read_actors(db_connection, actor_ids, with_original_names=True))
    return {contact_id: Contact(actors[actor_id], *fields) for contact_id, actor_id, *fields in rows}
