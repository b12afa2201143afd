"""Format which rule decides a connection."""

from collections.abc import Iterable

from netappmine.concepts.services import format_service
from netappmine.model.items import Contact
from netappmine.model.rules import Rule, RuleExplanation
from netappmine.model.runs import BLOCKED_BY_RUN
from netappmine.presentation.programs import format_actor
from netappmine.presentation.refusals import format_rule_reference
from netappmine.presentation.rules import format_rule

_OUTCOMES = {"allow": "allowed", "ask": "held", "block": "blocked"}


def format_contact(contact: Contact) -> str:
    """Return the remote end and the service of `contact`, as in `example.org (192.0.2.1) on TCP 443`."""
    is_named = contact.host and contact.direction == "out"
    peer = f"{contact.host} ({contact.ip})" if is_named and contact.ip else contact.ip or contact.host
    return f"{peer} on {format_service(contact.proto, contact.port)}"


def format_explanation(explanation: RuleExplanation, is_interface_known: bool) -> list[str]:
    contact = explanation.contact
    actor = format_actor(contact.actor.app.name, contact.actor.behalf.name if contact.actor.behalf else None)
    lines = [f"{actor} {'to' if contact.direction == 'out' else 'called by'} {format_contact(contact)}"]
    if explanation.recorded_rule_id == BLOCKED_BY_RUN:
        lines.append("Then: blocked, because its run did not allow the destination.")
    elif explanation.recorded_rule_id is not None:
        rule_id = explanation.recorded_rule_id
        lines.append(f"Then: blocked by rule {rule_id}." if rule_id else "Then: not blocked.")
    if not explanation.matching_rules:
        return [*lines, "Now: allowed, because no rule blocks it."]
    deciding_rule, *other_rules = explanation.matching_rules
    outcome = _OUTCOMES[deciding_rule.action]
    lines.append(f"Now: {outcome} by rule {deciding_rule.id}: {format_rule(deciding_rule)}.")
    for rule in other_rules:
        relation = "It overrides" if deciding_rule.is_exception and not rule.is_exception else "Also matched by"
        lines.append(f"{relation} rule {rule.id}: {format_rule(rule)}.")
    if not is_interface_known and any(rule.except_interface for rule in explanation.matching_rules):
        lines.append(
            "This assumes that it does not use the excepted interface; --interface names the one that it uses."
        )
    return lines


def format_explanation_fields(explanation: RuleExplanation, rules: Iterable[Rule]) -> dict[str, str]:
    """Return the rule that blocked a stored connection, and the rule that decides it now if that is another."""
    fields = {}
    recorded_id = explanation.recorded_rule_id
    if recorded_id:
        is_run = recorded_id == BLOCKED_BY_RUN
        fields["Blocked by"] = "Its run's profile" if is_run else format_rule_reference(recorded_id, rules)
    deciding_rule = next(iter(explanation.matching_rules), None)
    if deciding_rule is None:
        fields["Rules"] = "No rule blocks it now" if recorded_id else "No rule blocks it"
    elif deciding_rule.id != recorded_id:
        label = f"Now {_OUTCOMES[deciding_rule.action]} by"
        fields[label] = format_rule_reference(deciding_rule.id, [deciding_rule])
    return fields
