"""Summarize what each actor did in the period, whether or not it changed."""

from collections import Counter
from collections.abc import Iterable

from netappmine.changes.inputs import ContactTraffic
from netappmine.changes.series import classify_traffic
from netappmine.concepts.destinations import get_domain_group
from netappmine.concepts.dns import is_dns_query
from netappmine.model.applications import Actor
from netappmine.model.changes import ActorActivity
from netappmine.model.patterns import sum_totals
from netappmine.model.purposes import Purpose

MAX_LISTED_DOMAINS = 3
MAX_LISTED_PURPOSES = 3
MAX_CLASSIFIED_CONTACTS = 200


def summarize_activity(actor: Actor, traffic: Iterable[ContactTraffic]) -> ActorActivity | None:
    """Return None if `actor` has no connection in the period. Its DNS queries are described only if it has no other."""
    members = [member for member in traffic if member.totals.connection_count]
    if not members:
        return None
    described = [member for member in members if not is_dns_query(member.contact.port, member.contact.direction)]
    described = sorted(described or members, key=lambda member: -member.totals.connection_count)
    bytes_by_domain = Counter[str]()
    for member in described:
        bytes_by_domain[get_domain_group(member.contact)] += member.totals.bytes_out + member.totals.bytes_in
    counts_by_purpose = Counter[Purpose]()
    for member in described[:MAX_CLASSIFIED_CONTACTS]:
        if purpose := classify_traffic(member).purpose:
            counts_by_purpose[purpose] += member.totals.connection_count
    return ActorActivity(
        app=actor.app.name,
        on_behalf_of=actor.behalf and actor.behalf.name,
        totals=sum_totals(member.totals for member in members),
        blocked_count=sum(member.blocked_count for member in members),
        domains=tuple(domain for domain, _ in bytes_by_domain.most_common(MAX_LISTED_DOMAINS)),
        purposes=tuple(purpose for purpose, _ in counts_by_purpose.most_common(MAX_LISTED_PURPOSES)),
    )
