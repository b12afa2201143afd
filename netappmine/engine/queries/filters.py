"""WHERE conditions on `connection_rows`.

A condition on the destination is a subquery on `contacts`, so SQLite evaluates it once for each contact.
"""

import ipaddress
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, Select, and_, false, func, literal, or_, select, tuple_

from netappmine.concepts.dns import DNS_PORT
from netappmine.engine.queries.expressions import build_company_expression, build_purpose_expression, build_values
from netappmine.enrichment.owners import matches_owner_name
from netappmine.model.applications import ALL_APPS, Actor
from netappmine.model.items import Item
from netappmine.model.purposes import Purpose
from netappmine.store.address_keys import encode_address_key
from netappmine.store.driver import build_in_clause
from netappmine.store.schema import connection_rows, contacts, lookups, names, programs

KEYWORDS = ("tcp", "udp", "icmp", "in", "out")
ADDRESS_CHARACTERS = "0123456789abcdef.:"
MAX_PORT_DIGITS = 5
MIN_OWNER_WORD_LENGTH = 3
ANY_ACTOR_ID = 0


def build_word_filter(db_connection: Connection, word: str, actors_by_id: Mapping[int, Actor]) -> ColumnElement[bool]:
    """Select the connections that match one word of `ConnectionSearch.text`."""
    word = word.lower()
    if word in KEYWORDS:
        return _build_contact_filter(or_(contacts.c.proto == word, contacts.c.direction == word))
    conditions = list(_iter_address_conditions(word))
    actor_ids = [
        actor_id for actor_id, actor in actors_by_id.items() if word.casefold() in " ".join(actor.names).casefold()
    ]
    if actor_ids:
        conditions.append(build_in_clause(contacts.c.actor_id, actor_ids))
    name_ids = _select_name_ids([word])
    if db_connection.scalar(select(name_ids.exists())):
        conditions += [contacts.c.host_id.in_(name_ids), contacts.c.domain_id.in_(name_ids)]
        return or_(_build_contact_filter(or_(*conditions)), _build_lookup_filter(name_ids))
    return _build_contact_filter(or_(*conditions)) if conditions else false()


def build_dns_and_loopback_filter(words: Sequence[str]) -> ColumnElement[bool]:
    """Exclude loopback connections, and DNS connections that looked up no name containing one of `words`."""
    is_dns = contacts.c.port == DNS_PORT
    is_shown = ~_build_contact_filter(or_(is_dns, contacts.c.zone == "loopback"))
    if not words:
        return is_shown
    return or_(is_shown, and_(_build_lookup_filter(_select_name_ids(words)), _build_contact_filter(is_dns)))


def build_purpose_filter(purposes: Iterable[Purpose | None]) -> ColumnElement[bool]:
    """Select the connections that have one of `purposes`, in which None stands for an unknown purpose."""
    return _build_optional_value_filter(build_purpose_expression(), purposes)


def build_company_filter(companies: Iterable[str | None]) -> ColumnElement[bool]:
    return _build_optional_value_filter(build_company_expression(), companies)


def build_country_filter(countries: Iterable[str | None]) -> ColumnElement[bool]:
    return _build_optional_value_filter(func.get_address_country(contacts.c.ip), countries)


def build_item_filter(
    items: Iterable[Item],
    actor_ids_by_app: Mapping[str, Collection[int]],
    classic: bool = False,
    include_lookups: bool = True,
) -> ColumnElement[bool]:
    """Select the connections that produce any of `items`. In classic mode, a domain item is a network.

    With `include_lookups`, a DNS connection that looks up an item's host is selected too.
    """
    hosts = []
    domains = []
    address_ranges = []
    for item in items:
        is_network_allowed = item.kind != "host" and (classic or item.kind != "domain")
        key_range = _get_address_key_range(item.destination) if is_network_allowed else None
        service = (item.proto, item.port, item.direction) if item.kind == "service" else (None, None, None)
        for actor_id in [ANY_ACTOR_ID] if item.app == ALL_APPS else actor_ids_by_app.get(item.app, ()):
            if item.kind in ("host", "destination"):
                hosts.append((actor_id, item.destination))
            if item.kind in ("domain", "destination") and not classic:
                domains.append((actor_id, item.destination))
            if key_range:
                address_ranges.append((actor_id, *key_range, *service))
    program_actor_id = select(programs.c.actor_id).where(programs.c.id == connection_rows.c.program_id)
    return or_(
        _build_contact_filter(
            or_(
                _build_name_filter(contacts.c.actor_id, contacts.c.host_id, hosts),
                _build_name_filter(contacts.c.actor_id, contacts.c.domain_id, domains),
                contacts.c.id.in_(_select_contacts_in_ranges(address_ranges)),
            )
        ),
        _build_name_filter(
            program_actor_id.scalar_subquery(), connection_rows.c.lookup_name_id, hosts if include_lookups else ()
        ),
    )


def _build_contact_filter(condition: ColumnElement[bool]) -> ColumnElement[bool]:
    return connection_rows.c.contact_id.in_(select(contacts.c.id).where(condition).correlate(None))


def _build_optional_value_filter(expression: ColumnElement[Any], values: Iterable[str | None]) -> ColumnElement[bool]:
    """Select the connections whose contact has one of `values` as its `expression`. None matches null."""
    return _build_contact_filter(func.coalesce(expression, "").in_([value or "" for value in values]))


def _iter_address_conditions(word: str) -> Iterator[ColumnElement[bool]]:
    """Yield a condition for each of the port, the address and its owner that `word` can match."""
    if word.isdecimal() and len(word) <= MAX_PORT_DIGITS:
        yield contacts.c.port == int(word)
    if not word.strip(ADDRESS_CHARACTERS):
        yield func.instr(contacts.c.ip, word) > 0
    if len(word) >= MIN_OWNER_WORD_LENGTH and matches_owner_name(word):
        owner = func.casefold(func.coalesce(func.get_address_owner(contacts.c.ip), ""))
        # The domain of an unnamed internet address is its owner, which the search for names finds.
        has_other_domain = or_(contacts.c.host_id.is_not(None), contacts.c.zone != "internet")
        yield and_(has_other_domain, func.instr(owner, word.casefold()) > 0)


def _select_name_ids(words: Iterable[str]) -> Select[int]:
    """Select the ids of the names that contain any of `words`. SQLite's LIKE ignores the case of ASCII letters."""
    return select(names.c.id).where(or_(*(names.c.name.contains(word, autoescape=True) for word in words)))


def _build_lookup_filter(name_ids: Select[int]) -> ColumnElement[bool]:
    later_lookups = select(lookups.c.connection_id).where(lookups.c.name_id.in_(name_ids))
    return and_(
        connection_rows.c.lookup_name_id.is_not(None),
        or_(connection_rows.c.lookup_name_id.in_(name_ids), connection_rows.c.id.in_(later_lookups)),
    )


def _build_name_filter(
    actor_id: ColumnElement[Any], name_id: ColumnElement[int], actor_name_pairs: Sequence[tuple[int, str]]
) -> ColumnElement[bool]:
    if not actor_name_pairs:
        return false()
    pairs = build_values(("actor_id", "name"), actor_name_pairs)
    id_pairs = select(pairs.c.actor_id, names.c.id).join_from(pairs, names, names.c.name == pairs.c.name)
    return and_(
        name_id.in_(id_pairs.with_only_columns(names.c.id)),
        or_(tuple_(actor_id, name_id).in_(id_pairs), tuple_(literal(ANY_ACTOR_ID), name_id).in_(id_pairs)),
    )


def _select_contacts_in_ranges(address_ranges: Iterable[Sequence[object]]) -> Select[int]:
    ranges = build_values(("actor_id", "first_key", "last_key", "proto", "port", "direction"), address_ranges)
    matches = contacts.alias()
    is_in_range = matches.c.address_key.between(func.decode_hex(ranges.c.first_key), func.decode_hex(ranges.c.last_key))
    is_same_service = tuple_(*ranges.c["proto", "port", "direction"]) == tuple_(
        *matches.c["proto", "port", "direction"]
    )
    return (
        select(matches.c.id)
        .join_from(ranges, matches, is_in_range)
        .where(
            ranges.c.actor_id.in_([ANY_ACTOR_ID, matches.c.actor_id]),
            or_(ranges.c.proto.is_(None), is_same_service),
        )
    )


def _get_address_key_range(text: str) -> tuple[str, str] | None:
    """Return the first and last address key in hexadecimal, or None if `text` is not an address or a network."""
    try:
        network = ipaddress.ip_network(text.partition("%")[0], strict=False)
    except ValueError:
        return None
    return encode_address_key(str(network[0])).hex(), encode_address_key(str(network[-1])).hex()
