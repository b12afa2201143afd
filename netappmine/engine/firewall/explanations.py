"""Evaluate the stored rules for one stored or hypothetical connection."""

from sqlalchemy import Connection

from netappmine.concepts.addresses import get_address_zone, parse_network
from netappmine.concepts.destinations import ZONE_DESTINATIONS
from netappmine.concepts.lock_entries import get_inbound_port
from netappmine.engine.firewall.matchers import ConnectionAttempt, LockMatcher
from netappmine.engine.firewall.policy import RulePolicy
from netappmine.engine.firewall.rule_evaluator import RuleSet
from netappmine.engine.firewall.rule_history import find_host_address, iter_blocked_contacts, read_stored_attempt
from netappmine.engine.firewall.rules import build_rule_set, read_covered_programs, resolve_application
from netappmine.enrichment.domains import get_registrable_domain
from netappmine.model.applications import Actor, Application
from netappmine.model.errors import UserError
from netappmine.model.items import Contact
from netappmine.model.rules import HypotheticalConnection, Rule, RuleExplanation
from netappmine.store import rules
from netappmine.store.cnames import read_cnames

HTTPS_PORT = 443


def explain_connection(
    db_connection: Connection, rule_set: RuleSet, connection: int | HypotheticalConnection, interface: str
) -> RuleExplanation:
    """`connection` may be a stored connection's id. `interface` is assumed, because the history does not record it."""
    if isinstance(connection, HypotheticalConnection):
        attempt = _build_hypothetical_attempt(db_connection, connection)
        recorded_rule_id = None
    elif stored := read_stored_attempt(db_connection, connection):
        programs = read_covered_programs(db_connection, RulePolicy([Rule()]), rule_set.desktop_applications)
        attempt = ConnectionAttempt(
            programs[stored.program_id].applications, stored.contact, is_proxied=stored.is_proxied
        )
        recorded_rule_id = stored.rule_id
    else:
        raise UserError(f"there is no connection {connection}; `netappmine connections --json` gives each one's id")
    attempt = _add_cnames(db_connection, attempt)._replace(interface=interface)
    matching_rules = dict.fromkeys(rule_set.build_policy().iter_matching_rules(attempt))
    return RuleExplanation(attempt.contact, tuple(matching_rules), recorded_rule_id)


def is_blocked_despite_lock(db_connection: Connection, lock: Rule, entry: str, now: int) -> bool:
    """Return whether a rule other than `lock` blocks its application's use of `entry`, or has blocked it.

    Rules on an interface do not count, so that extending a lock never lets traffic bypass a VPN.
    """
    other_rules = [
        rule
        for rule in rules.read_rules(db_connection)
        if rule.is_active(now) and rule.id != lock.id and not (rule.except_interface or rule.new_programs)
    ]
    application = Application(lock.app_key or "", lock.app or "", None)
    if entry not in ZONE_DESTINATIONS.values() and get_inbound_port(entry) is None:
        attempt = build_attempt(db_connection, application, entry, HTTPS_PORT)
        if build_rule_set(other_rules).build_policy().find_blocking_rule(_add_cnames(db_connection, attempt)):
            return True
    entry_matcher = LockMatcher(Rule(allowed=(entry,)))
    blocking_rule_ids = [rule.id for rule in other_rules if rule.blocked_count]
    attempts = (
        ConnectionAttempt((), contact)
        for contact in (iter_blocked_contacts(db_connection, blocking_rule_ids) if blocking_rule_ids else ())
        if lock.app in contact.actor.names
    )
    return any(not attempt.is_dns_query and entry_matcher.is_allowed(attempt) for attempt in attempts)


def _build_hypothetical_attempt(db_connection: Connection, connection: HypotheticalConnection) -> ConnectionAttempt:
    app_rule = resolve_application(db_connection, Rule(connection.app))
    application = Application(app_rule.app_key or "", app_rule.app or "", None)
    return build_attempt(db_connection, application, connection.destination, connection.port)


def build_attempt(
    db_connection: Connection, application: Application, destination: str, port: int
) -> ConnectionAttempt:
    """A network stands for its first address. A host gets its stored address, if it has one."""
    network = parse_network(destination)
    host = None if network else destination or None
    ip = str(network.network_address) if network else (host and find_host_address(db_connection, host)) or ""
    contact = Contact(
        actor=Actor(application),
        ip=ip,
        proto="tcp",
        port=port,
        direction="out",
        host=host,
        domain=get_registrable_domain(host) if host else "",
        zone=get_address_zone(ip) if ip else "internet",
    )
    return ConnectionAttempt((application,), contact)


def _add_cnames(db_connection: Connection, attempt: ConnectionAttempt) -> ConnectionAttempt:
    host = attempt.contact.host
    return attempt._replace(cnames=read_cnames(db_connection, [host]).get(host or "", ()))
