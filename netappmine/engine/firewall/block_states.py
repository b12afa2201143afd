"""Summarize the decisions of a `RulePolicy` on selected traffic as one `BlockStatus`."""

from collections.abc import Iterable

from netappmine.engine.firewall.matchers import ConnectionAttempt
from netappmine.engine.firewall.rule_evaluator import RuleSet
from netappmine.engine.firewall.selected_traffic import SelectedTrafficReader
from netappmine.model.block_states import BlockState, BlockStatus, TrafficSelection, TrafficSelector
from netappmine.model.rules import Rule


class BlockStateEvaluator:
    def __init__(self, rule_set: RuleSet, traffic: SelectedTrafficReader) -> None:
        """`rule_set` must hold only active rules."""
        self.policy = rule_set.build_policy()
        self._rules = rule_set.rules
        self._traffic = traffic

    def evaluate_selection(self, selection: TrafficSelection) -> BlockStatus:
        statuses = [self.evaluate_selector(selector) for selector in selection]
        return BlockStatus(
            state=_merge_states(status.state for status in statuses),
            rule_ids=tuple(dict.fromkeys(rule_id for status in statuses for rule_id in status.rule_ids)),
            has_own_rules=all(status.has_own_rules for status in statuses),
            can_toggle=bool(statuses) and all(status.can_toggle for status in statuses),
        )

    def evaluate_selector(self, selector: TrafficSelector) -> BlockStatus:
        own_rule = self._traffic.build_rule(selector)
        if not self._rules:
            return BlockStatus(can_toggle=own_rule is not None)
        if selector.app and not selector.to_rule().has_conditions:
            state, deciding_rules = self._evaluate_application(selector, own_rule)
        else:
            state, deciding_rules = self._evaluate_attempts(self._traffic.read_attempts(selector))
        return BlockStatus(
            state=state,
            rule_ids=tuple(dict.fromkeys(rule.id for rule in deciding_rules)),
            has_own_rules=own_rule is not None and any(is_equivalent_rule(rule, own_rule) for rule in self._rules),
            can_toggle=own_rule is not None,
        )

    def evaluate_attempt(self, attempt: ConnectionAttempt) -> tuple[BlockState, Rule | None]:
        """Return the deciding rule too. A rule on the interface blocks partly, since the route can change."""
        interface_rule = None
        for rule in self.policy.iter_matching_rules(attempt):
            if not rule.except_interface:
                return "allowed" if rule.is_exception else "blocked", rule
            if not rule.is_exception:
                interface_rule = interface_rule or rule
        return "partly blocked" if interface_rule else "allowed", interface_rule

    def _evaluate_attempts(self, attempts: Iterable[ConnectionAttempt]) -> tuple[BlockState, list[Rule]]:
        decisions = dict.fromkeys(map(self.evaluate_attempt, attempts))
        return _merge_states(state for state, _ in decisions), [rule for _, rule in decisions if rule]

    def _evaluate_application(self, selector: TrafficSelector, own_rule: Rule | None) -> tuple[BlockState, list[Rule]]:
        """An application is blocked only if any new destination would be too. All of its own rules count."""
        attempts = self._traffic.build_hypothetical_attempts(selector)
        policy = self.policy
        new_attempts = [attempt for attempt in attempts if policy.find_new_program(attempt.contact.actor)]
        if not new_attempts and not any(policy.has_rules_for(attempt.applications) for attempt in attempts):
            return "allowed", []
        state, rules = self._evaluate_attempts([*self._traffic.read_attempts(selector), *attempts])
        if state == "blocked" and all(
            attempt in new_attempts or policy.is_fully_blocked(attempt) for attempt in attempts
        ):
            return state, rules
        app_rules = [rule for rule in self._rules if own_rule and has_same_application(rule, own_rule)]
        rules = [*filter(lambda rule: not rule.is_approval, app_rules), *rules]
        if any(rule.is_lock for rule in app_rules):
            return "locked", rules
        is_restricted = state != "allowed" or any(rule.can_block for rule in app_rules)
        return "partly blocked" if is_restricted else "allowed", rules


def is_equivalent_rule(first: Rule, second: Rule) -> bool:
    """Return whether two rules have the same application, conditions and action, whenever each is active."""
    first_definition, second_definition = (
        rule.definition._replace(app=None, app_key=None, until=0, is_enabled=True) for rule in (first, second)
    )
    return first_definition == second_definition and has_same_application(first, second)


def has_same_application(first: Rule, second: Rule) -> bool:
    return first.app_key == second.app_key if first.app_key and second.app_key else first.app == second.app


def _merge_states(states: Iterable[BlockState]) -> BlockState:
    distinct_states = set(states) or {"allowed"}
    return distinct_states.pop() if len(distinct_states) == 1 else "partly blocked"
