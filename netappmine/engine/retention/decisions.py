"""Remove erased host names from locks and verdicts, which copy their destinations from the history.

Removing a destination never widens either: a lock then allows less, and a verdict covers less.
"""

from collections.abc import Collection, Iterable
from collections.abc import Set as AbstractSet

from sqlalchemy import Connection

from netappmine.enrichment.domains import get_registrable_domain
from netappmine.model.applications import Application
from netappmine.model.verdicts import Verdict
from netappmine.store import rules, verdicts


def remove_decisions(db_connection: Connection, apps: Collection[Application]) -> None:
    """Delete the locks of `apps`, and those of their verdicts that list destinations."""
    for rule in rules.read_rules(db_connection):
        if rule.is_lock and _matches_any_app(apps, rule.app_key, rule.app):
            rules.delete_rule(db_connection, rule.id)
    for verdict in verdicts.read_verdicts(db_connection):
        if verdict.destinations and _is_verdict_about(verdict, apps):
            verdicts.delete_verdict(db_connection, verdict.id)


def remove_destinations(db_connection: Connection, apps: Collection[Application], names: AbstractSet[str]) -> None:
    """Remove `names` from the locks and verdicts of `apps`. A verdict that loses them all is deleted."""
    for rule in rules.read_rules(db_connection):
        if rule.allowed and _matches_any_app(apps, rule.app_key, rule.app):
            rules.save_rule(db_connection, rule._replace(allowed=_exclude_names(rule.allowed, names)))
    for verdict in verdicts.read_verdicts(db_connection):
        if verdict.destinations and _is_verdict_about(verdict, apps):
            verdicts.delete_verdict(db_connection, verdict.id)
            if destinations := _exclude_names(verdict.destinations, names):
                verdicts.add_verdicts(db_connection, [verdict._replace(destinations=destinations)])


def _exclude_names(destinations: Iterable[str], names: AbstractSet[str]) -> tuple[str, ...]:
    """A wildcard such as `*.cdn.example.org` is excluded with its domain."""
    return tuple(
        destination
        for destination in destinations
        if (get_registrable_domain(destination) if "*" in destination else destination) not in names
    )


def _is_verdict_about(verdict: Verdict, apps: Collection[Application]) -> bool:
    return _matches_any_app(apps, verdict.app_key, verdict.app) or _matches_any_app(
        apps, verdict.behalf_key, verdict.on_behalf_of
    )


def _matches_any_app(apps: Collection[Application], key: str | None, name: str | None) -> bool:
    """An imported rule or verdict has no `key`, and is matched by `name`."""
    return any(app.name == name if key is None else app.key == key for app in apps)
