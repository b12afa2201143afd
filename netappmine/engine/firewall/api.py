"""The API for rules."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from sqlalchemy import Connection

from netappmine.concepts.clock import get_current_timestamp
from netappmine.concepts.lock_entries import get_inbound_port, normalize_lock_entry
from netappmine.engine.context import EngineContext
from netappmine.engine.firewall.block_states import BlockStateEvaluator
from netappmine.engine.firewall.explanations import explain_connection, is_blocked_despite_lock
from netappmine.engine.firewall.rule_changes import add_lock_entry, change_rules, insert_rules, store_change
from netappmine.engine.firewall.rule_sets import RuleSetReader
from netappmine.engine.firewall.rules import build_lock, preview_rules, resolve_application
from netappmine.engine.firewall.selected_traffic import SelectedTrafficReader
from netappmine.engine.firewall.toggle_planner import TogglePlanner
from netappmine.engine.interface import FirewallInterface
from netappmine.model.block_states import BlockStatus, RuleChange, TogglePlan, TrafficSelection
from netappmine.model.errors import UserError
from netappmine.model.rules import (
    HypotheticalConnection,
    NewProgramsAction,
    Rule,
    RuleExplanation,
    RulePreview,
    validate_rule,
)
from netappmine.model.verdicts import FindingReview
from netappmine.store import rules as rule_table


class FirewallApi(FirewallInterface):
    def __init__(
        self, context: EngineContext, get_review: Callable[[], FindingReview], apply_rules: Callable[[Path], int | None]
    ) -> None:
        self._context = context
        self._get_review = get_review
        self._apply_rules = apply_rules
        self._rule_set_reader = RuleSetReader()

    def read_rules(self) -> list[Rule]:
        with self._context.database.open_transaction() as db_connection:
            return rule_table.read_rules(db_connection)

    def draft_rule(self, rule: Rule) -> tuple[Rule, RulePreview]:
        database = self._context.database
        with database.open_transaction() as db_connection:
            rule = resolve_application(db_connection, rule)
        if rule.is_lock:
            rule = build_lock(database, rule, (finding for finding, _ in self._get_review().pending_findings))
        return rule, preview_rules(database, [rule._replace(is_enabled=True)])

    def preview_rule(self, rule: Rule) -> RulePreview:
        """Unlike `draft_rule`, this keeps a lock's entries."""
        with self._context.database.open_transaction() as db_connection:
            rule = resolve_application(db_connection, rule._replace(is_enabled=True), is_required=False)
        return preview_rules(self._context.database, [rule])

    def add_rules(self, rules: list[Rule]) -> list[Rule]:
        with change_rules(self._context.database, self._enforce_rules) as db_connection:
            return insert_rules(db_connection, rules)

    def update_rule(self, rule: Rule) -> Rule:
        try:
            validate_rule(rule)
        except ValueError as error:
            raise UserError(str(error)) from None
        if not rule.is_enabled:  # disabling must work even if the other rules cannot be enforced
            with self._context.database.open_transaction(write=True) as db_connection:
                rule = _replace_rule(db_connection, rule)
            self._try_enforce_rules()
            return rule
        with change_rules(self._context.database, self._enforce_rules) as db_connection:
            return _replace_rule(db_connection, resolve_application(db_connection, rule, is_required=False))

    def allow_destination(self, app: str | None, entry: str) -> list[Rule]:
        now = get_current_timestamp()
        with change_rules(self._context.database, self._enforce_rules) as db_connection:
            all_rules = rule_table.read_rules(db_connection)
            has_lock = any(rule.is_lock and rule.app == app for rule in all_rules)
            app_rule = resolve_application(db_connection, Rule(app, time=now), is_required=not has_lock)
            locks = [
                rule_table.save_rule(db_connection, add_lock_entry(rule, entry))
                for rule in all_rules
                if rule.is_lock and (rule.app == app_rule.app or (rule.app_key and rule.app_key == app_rule.app_key))
            ]
            destination = normalize_lock_entry(entry, by_host=False)
            if locks and not is_blocked_despite_lock(db_connection, locks[0], destination, now):
                return locks
            return [*locks, *insert_rules(db_connection, [_build_exception(app_rule, destination)])]

    def set_new_programs_policy(self, action: NewProgramsAction) -> None:
        if action != "allow":
            self.add_rules([Rule(new_programs=action, time=get_current_timestamp())])
            return
        with self._context.database.open_transaction(write=True) as db_connection:
            for rule in rule_table.read_rules(db_connection):
                if rule.new_programs:
                    rule_table.delete_rule(db_connection, rule.id)
        self._try_enforce_rules()

    def explain_connection(self, connection: int | HypotheticalConnection, interface: str) -> RuleExplanation:
        with self._context.database.open_transaction() as db_connection:
            rule_set = self._rule_set_reader.read_active_rules(db_connection, get_current_timestamp())
            return explain_connection(db_connection, rule_set, connection, interface)

    def read_block_statuses(self, selections: list[TrafficSelection]) -> list[BlockStatus]:
        with self._context.database.open_transaction() as db_connection:
            rule_set = self._rule_set_reader.read_active_rules(db_connection, get_current_timestamp())
            traffic = SelectedTrafficReader(db_connection, rule_set)
            return list(map(BlockStateEvaluator(rule_set, traffic).evaluate_selection, selections))

    def plan_toggle(self, selection: TrafficSelection, should_block: bool) -> TogglePlan:
        now = get_current_timestamp()
        with self._context.database.open_transaction() as db_connection:
            rule_set = self._rule_set_reader.read_active_rules(db_connection, now)
            traffic = SelectedTrafficReader(db_connection, rule_set)
            planner = TogglePlanner(rule_set._replace(rules=rule_table.read_rules(db_connection)), traffic, now)
            plan = planner.plan_toggle(selection, should_block)
        if should_block and plan.change.added:
            return plan._replace(preview=preview_rules(self._context.database, plan.change.added))
        return plan

    def apply_change(self, change: RuleChange) -> RuleChange:
        if any(rule.is_enabled for rule in change.added):
            with change_rules(self._context.database, self._enforce_rules) as db_connection:
                return store_change(db_connection, change)
        with self._context.database.open_transaction(write=True) as db_connection:
            stored_change = store_change(db_connection, change)
        self._try_enforce_rules()  # removing must work even if the other rules cannot be enforced
        return stored_change

    def read_rule(self, rule_id: int) -> Rule:
        with self._context.database.open_transaction() as db_connection:
            return _read_rule(db_connection, rule_id)

    def remove_rule(self, rule_id: int) -> Rule:
        with self._context.database.open_transaction(write=True) as db_connection:
            removed = _read_rule(db_connection, rule_id)
            rule_table.delete_rule(db_connection, rule_id)
        self._try_enforce_rules()
        return removed

    def reapply_list_rules(self) -> None:
        """Enforce the rules again if any of them refers to a list. Call this after a list has changed."""
        if any(rule.list_name for rule in self.read_rules()):
            self._try_enforce_rules()

    def _try_enforce_rules(self) -> None:
        with suppress(UserError):  # the monitor's status reports if the rules are not enforced
            self._enforce_rules()

    def _enforce_rules(self) -> int | None:
        if (path := self._context.database.path) is None:
            raise UserError("rules are kept in a history, and this is a capture")
        return self._apply_rules(path)


def _read_rule(db_connection: Connection, rule_id: int) -> Rule:
    for rule in rule_table.read_rules(db_connection):
        if rule.id == rule_id:
            return rule
    raise UserError(f"there is no rule {rule_id}")


def _replace_rule(db_connection: Connection, rule: Rule) -> Rule:
    """Keep the stored statistics, which the monitor may have updated since `rule` was read."""
    stored = _read_rule(db_connection, rule.id)
    rule = rule._replace(time=stored.time, blocked_count=stored.blocked_count, last_blocked_at=stored.last_blocked_at)
    return rule_table.save_rule(db_connection, rule)


def _build_exception(app_rule: Rule, entry: str) -> Rule:
    if (port := get_inbound_port(entry)) is None:
        return app_rule._replace(is_exception=True, to=entry)
    if not port:
        raise UserError(f"an exception cannot allow {entry!r}: name a host, a network, or a TCP or UDP port")
    return app_rule._replace(is_exception=True, port=port, direction="in")
