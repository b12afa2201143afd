"""Store changes to the rules and put them in force. A change that cannot be enforced is undone."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress

from sqlalchemy import Connection

from netappmine.concepts.lock_entries import normalize_lock_entry
from netappmine.engine.firewall.rules import check_can_block_user, resolve_application
from netappmine.model.block_states import RuleChange
from netappmine.model.errors import UserError
from netappmine.model.rules import Rule
from netappmine.store import rules
from netappmine.store.database import Database

type EnforceFunction = Callable[[], int | None]
"""Puts the stored rules in force, and returns the only user whose programs can be blocked."""


@contextmanager
def change_rules(database: Database, enforce: EnforceFunction) -> Iterator[Connection]:
    """Yield a write transaction, and then enforce the rules. If that raises `UserError`, restore the changed ones."""
    with database.open_transaction(write=True) as db_connection:
        old_rules = set(rules.read_rules(db_connection))
        yield db_connection
        new_rules = set(rules.read_rules(db_connection))
    try:
        if (uid := enforce()) is not None:
            for rule in new_rules - old_rules:
                check_can_block_user(database, rule, uid)
    except UserError:
        with database.open_transaction(write=True) as db_connection:
            for rule in new_rules - old_rules:
                rules.delete_rule(db_connection, rule.id)
            for rule in old_rules - new_rules:
                rules.save_rule(db_connection, rule)
        with suppress(UserError):
            enforce()
        raise


def insert_rules(db_connection: Connection, new_rules: Iterable[Rule]) -> list[Rule]:
    """Store the rules that do not exist yet, and return them.

    Each replaces its disabled duplicate. A lock replaces its application's old one, and a policy for new programs the
    old policy, whose time it keeps so that the same programs stay new.
    """
    old_rules = rules.read_rules(db_connection)
    old_definitions = {rule.definition for rule in old_rules}
    resolved = (resolve_application(db_connection, rule, is_required=False) for rule in new_rules)
    unique_rules = {rule.definition: rule for rule in resolved if rule.definition not in old_definitions}.values()
    replaceable_rules = {_get_replacement_key(rule): rule for rule in old_rules}
    added_rules = []
    for rule in unique_rules:
        time = rule.time
        if old_rule := replaceable_rules.get(_get_replacement_key(rule)):
            rules.delete_rule(db_connection, old_rule.id)
            time = old_rule.time if old_rule.is_new_programs_policy and old_rule.is_active(time) else time
        added_rules.append(rules.save_rule(db_connection, rule._replace(time=time)))
    return added_rules


def store_change(db_connection: Connection, change: RuleChange) -> RuleChange:
    """Return `change` as it was stored: with the ids of the added rules, and the statistics of the removed ones."""
    stored_rules = {rule.id: rule for rule in rules.read_rules(db_connection)}
    removed_rules = tuple(stored_rules[rule.id] for rule in change.removed if rule.id in stored_rules)
    for rule in removed_rules:
        rules.delete_rule(db_connection, rule.id)
    added_rules = []
    kept_definitions = {rule.definition for rule in stored_rules.values() if rule not in removed_rules}
    for rule in change.added:
        if rule.definition in kept_definitions:  # it was added since `change` was planned
            continue
        counted = stored_rules.get(rule.id, rule)
        updated = rule._replace(blocked_count=counted.blocked_count, last_blocked_at=counted.last_blocked_at)
        added_rules.append(rules.save_rule(db_connection, updated))
    return RuleChange(removed_rules, tuple(added_rules))


def add_lock_entry(lock: Rule, entry: str) -> Rule:
    entries = [*(lock.allowed or ()), normalize_lock_entry(entry, lock.lock_by_host)]
    return lock._replace(allowed=tuple(dict.fromkeys(entries)))


def _get_replacement_key(rule: Rule) -> Rule:
    if rule.is_lock:
        return Rule(rule.app, rule.app_key, allowed=())
    return Rule(new_programs="ask") if rule.is_new_programs_policy else rule.definition._replace(is_enabled=True)
