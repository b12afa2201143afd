"""Find the narrowest change to the rules that blocks or unblocks selected traffic. Nothing is stored here.

Only a rule that names exactly the selected traffic is ever removed. A wider rule stays, and gets an exception.
"""

from collections.abc import Sequence

from netappmine.concepts.addresses import parse_network
from netappmine.concepts.destinations import get_peer
from netappmine.concepts.lock_entries import WILDCARD_PREFIX
from netappmine.engine.firewall.block_states import BlockStateEvaluator, has_same_application, is_equivalent_rule
from netappmine.engine.firewall.rule_changes import add_lock_entry
from netappmine.engine.firewall.rule_evaluator import RuleSet
from netappmine.engine.firewall.selected_traffic import SelectedTrafficReader
from netappmine.model.block_states import TogglePlan, TrafficSelection, TrafficSelector, compare_rules
from netappmine.model.errors import UserError
from netappmine.model.rules import Rule
from netappmine.presentation.rules import format_rule


class TogglePlanner:
    """Edits a copy of the rules, and evaluates the copy after each step. Use each instance once."""

    def __init__(self, rule_set: RuleSet, traffic: SelectedTrafficReader, now: int) -> None:
        """`rule_set` holds all stored rules, including the inactive ones."""
        self._rule_set = rule_set
        self._traffic = traffic
        self._now = now
        self._rules = list(rule_set.rules)
        self._bypassed_rules: list[Rule] = []

    def plan_toggle(self, selection: TrafficSelection, should_block: bool) -> TogglePlan:
        """Raise `UserError` if no rule can have that effect."""
        for selector in selection:
            if (rule := self._traffic.build_rule(selector)) is None:
                raise UserError(f"no program is known behind {selector.app}, so no rule can name it")
            if should_block:
                self._block(selector, rule._replace(time=self._now))
            else:
                self._unblock(selector, rule._replace(time=self._now))
        change = compare_rules(self._rule_set.rules, self._rules)
        other_apps, other_peers = self._find_side_effects(selection)
        return TogglePlan(change, None, other_apps, other_peers, tuple(dict.fromkeys(self._bypassed_rules)))

    def _block(self, selector: TrafficSelector, rule: Rule) -> None:
        self._remove_equivalent_rules(rule._replace(is_exception=True))
        if self._build_evaluator(self._rules).evaluate_selector(selector).state == "blocked":
            return
        self._remove_equivalent_rules(rule)
        self._rules.append(rule)
        evaluator = self._build_evaluator(self._rules)
        attempts = [*self._traffic.read_attempts(selector), *self._traffic.build_hypothetical_attempts(selector)]
        decisions = [evaluator.evaluate_attempt(attempt) for attempt in attempts]
        if all(state == "allowed" for state, _ in decisions) and (exception := decisions[0][1]):
            raise UserError(f"rule {exception.id} overrides any block, so change it first: {format_rule(exception)}")

    def _unblock(self, selector: TrafficSelector, rule: Rule) -> None:
        """Removing the selector's own rule leaves the narrower rules in force, so toggling twice changes nothing."""
        had_own_rule = self._remove_equivalent_rules(rule)

        def find_blocking_rules() -> list[Rule]:
            status = self._build_evaluator(self._rules).evaluate_selector(selector)
            is_done = status.state == "allowed" or (had_own_rule and status.state != "blocked")
            return (
                [] if is_done else [other for other in self._rules if other.id in status.rule_ids and other.can_block]
            )

        for blocking_rule in find_blocking_rules():
            if blocking_rule.is_lock and has_same_application(blocking_rule, rule) and _is_lock_entry(selector):
                self._rules[self._rules.index(blocking_rule)] = add_lock_entry(blocking_rule, _get_lock_entry(selector))
            elif blocking_rule.new_programs and not rule.has_conditions:
                self._rules.append(rule._replace(new_programs="allow"))
        # Only the user may decide to leave a VPN, so a rule on the interface alone gets no exception.
        if any(not blocking_rule.except_interface for blocking_rule in find_blocking_rules()):
            self._add_exception(selector, rule._replace(is_exception=True))

    def _add_exception(self, selector: TrafficSelector, exception: Rule) -> None:
        policy = self._build_evaluator(self._rules).policy
        self._bypassed_rules += (
            rule
            for attempt in self._traffic.read_attempts(selector)
            for rule in policy.iter_matching_rules(attempt)
            if rule.can_block and (rule.except_interface or not exception.has_conditions)
        )
        self._remove_equivalent_rules(exception)
        self._rules.append(exception)

    def _remove_equivalent_rules(self, rule: Rule) -> bool:
        """Return whether one of the removed rules was active."""
        removed_rules = [other for other in self._rules if is_equivalent_rule(other, rule)]
        self._rules = [other for other in self._rules if other not in removed_rules]
        return any(other.is_active(self._now) for other in removed_rules)

    def _find_side_effects(self, selection: TrafficSelection) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """Return the other applications, and the other peers, whose decision the edited rules change."""
        old_evaluator = self._build_evaluator(self._rule_set.rules)
        new_evaluator = self._build_evaluator(self._rules)
        selected_attempts = {attempt for selector in selection for attempt in self._traffic.read_attempts(selector)}
        apps = set()
        peers = set()
        for selector in selection:
            for attempt in set(self._traffic.read_unselected_attempts(selector)) - selected_attempts:
                if old_evaluator.evaluate_attempt(attempt)[0] == new_evaluator.evaluate_attempt(attempt)[0]:
                    continue
                if selector.app in (None, *attempt.contact.actor.names):
                    peers.add(get_peer(attempt.contact))
                else:
                    apps.add(attempt.contact.actor.app.name)
        return tuple(sorted(apps)), tuple(sorted(peers))

    def _build_evaluator(self, rules: Sequence[Rule]) -> BlockStateEvaluator:
        active_rules = [rule for rule in rules if rule.is_active(self._now)]
        return BlockStateEvaluator(self._rule_set._replace(rules=active_rules), self._traffic)


def _is_lock_entry(selector: TrafficSelector) -> bool:
    """An entry of a lock names a destination, with no other condition."""
    return bool(selector.to) and not (selector.purpose or selector.port or selector.direction == "in")


def _get_lock_entry(selector: TrafficSelector) -> str:
    return selector.to if selector.is_single_peer or parse_network(selector.to) else WILDCARD_PREFIX + selector.to
