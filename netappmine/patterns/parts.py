"""Build a pattern's parts, each one destination of one application, from the contacts that produced its items."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import takewhile
from operator import attrgetter
from typing import NamedTuple

from netappmine.concepts.destinations import get_peer, get_remote_host_name, get_remote_zone
from netappmine.concepts.services import format_service
from netappmine.model.applications import ALL_APPS
from netappmine.model.items import Contact, Item, build_contact_items
from netappmine.model.patterns import PatternPart

DOMINANT_WEIGHT_SHARE = 0.85
"""A part lists the most common domains and services that together have this fraction of its weight."""
MAX_DOMAINS = 5

WeightedContacts = list[tuple[Contact, int]]


class ItemSource(NamedTuple):
    """A contact that produced some of an itemset's items."""

    contact: Contact
    items: tuple[Item, ...]
    weight: int


def build_pool_part(contacts: WeightedContacts, peer_count: int) -> PatternPart:
    """Describe a pool of `peer_count` peers. `contacts` has a contact and a visit count for each of its busiest."""
    top_contact = contacts[0][0]
    app, behalf_app = top_contact.actor
    hosts = tuple(dict.fromkeys(filter(None, (get_remote_host_name(contact) for contact, _ in contacts))))
    distinct_peer_count = len({get_peer(contact) for contact, _ in contacts}) + peer_count - len(contacts)
    domains = _find_dominant_values((contact.domain, weight) for contact, weight in contacts)[:MAX_DOMAINS]
    items = tuple(Item(app.name, "domain", domain) for domain in domains)
    if hosts:
        label = _find_common_suffix(hosts)
    elif distinct_peer_count == 1:
        label = top_contact.ip
        items = build_contact_items(top_contact)
        if peer_count > 1:  # the peers of one address differ in their service items
            items = tuple(item for item in items if item.kind != "service")
    else:
        label = top_contact.domain if all(contact.domain == top_contact.domain for contact, _ in contacts) else ""
    return PatternPart(
        app=app.name,
        destination=label,
        services=tuple(_find_dominant_services(contacts)),
        direction=top_contact.direction,
        items=items,
        domain=top_contact.domain,
        hosts=hosts,
        ip=top_contact.ip,
        peer_count=distinct_peer_count,
        app_key=app.key,
        on_behalf_of=behalf_app and behalf_app.name,
        behalf_key=behalf_app and behalf_app.key,
        zone=get_remote_zone(top_contact),
    )


def build_itemset_parts(items: Iterable[Item], sources: Iterable[ItemSource]) -> list[PatternPart]:
    """Return one part for each application and domain of an itemset, the busiest first."""
    itemset = frozenset(items)
    remaining_items = set(itemset)
    sources_by_domain: defaultdict[Item, list[ItemSource]] = defaultdict(list)
    for source in sorted(sources, key=attrgetter("weight"), reverse=True):
        sources_by_domain[source.items[0]].append(source)
    parts = []
    for domain in sorted(sources_by_domain, key=lambda domain: domain not in itemset):
        domain_sources = sources_by_domain[domain]
        if own_items := remaining_items.intersection([item for source in domain_sources for item in source.items]):
            remaining_items -= own_items
            exact_sources = [source for source in domain_sources if itemset.issuperset(source.items)]
            parts.append(_build_domain_part(domain, own_items, exact_sources or domain_sources))
    return parts


def exclude_dns_parts(parts: Sequence[PatternPart], app_name: str) -> list[PatternPart]:
    """Return `parts` without the DNS parts, which accompany most contacts, unless `app_name` has no other part."""
    other_parts = [part for part in parts if not part.is_dns]
    return other_parts if any(app_name in (part.app, ALL_APPS) for part in other_parts) else list(parts)


def _build_domain_part(domain: Item, items: set[Item], sources: list[ItemSource]) -> PatternPart:
    direction = _find_dominant_values((source.contact.direction, source.weight) for source in sources)[0]
    contacts = [(source.contact, source.weight) for source in sources if source.contact.direction == direction]
    peers = _find_dominant_values((get_peer(contact), weight) for contact, weight in contacts)
    if len(peers) == 1:
        label = peers[0]
    else:
        label = domain.destination if direction == "out" or "/" in domain.destination else "several hosts"
    return PatternPart(
        app=domain.app,
        destination=label,
        services=tuple(sorted(_find_dominant_services(contacts))),
        direction=direction,
        items=tuple(sorted(items, key=lambda item: (item.kind != "domain", item.destination, item.kind, item))),
        domain=domain.destination,
        hosts=tuple(dict.fromkeys(filter(None, (get_remote_host_name(contact) for contact, _ in contacts)))),
    )


def _find_common_suffix(hosts: Sequence[str]) -> str:
    columns = zip(*(reversed(host.split(".")) for host in hosts), strict=False)
    common = takewhile(lambda labels: len(set(labels)) == 1, columns)
    return ".".join(reversed([labels[0] for labels in common]))


def _find_dominant_services(contacts: WeightedContacts) -> list[str]:
    return _find_dominant_values((format_service(contact.proto, contact.port), weight) for contact, weight in contacts)


def _find_dominant_values[T](weighted_values: Iterable[tuple[T, int]]) -> list[T]:
    """Return the most common values, as many as make up `DOMINANT_WEIGHT_SHARE` of the weight."""
    totals: Counter[T] = Counter()
    for value, weight in weighted_values:
        totals[value] += weight
    values = []
    remaining_weight = DOMINANT_WEIGHT_SHARE * totals.total()
    for value, weight in totals.most_common():
        values.append(value)
        remaining_weight -= weight
        if remaining_weight <= 0:
            break
    return values
