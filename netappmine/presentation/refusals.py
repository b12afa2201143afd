"""Format the recent connections of a `HostActivity` that were blocked or refused."""

from collections.abc import Iterable

from netappmine.concepts.services import format_service
from netappmine.model.live import HostActivity
from netappmine.model.rules import Rule
from netappmine.presentation.rules import format_rule


def format_refusal_counts(activity: HostActivity) -> str:
    """Return text such as `3 blocked by rule 2, 1 refused by the peer`, or an empty string."""
    parts = [f"{activity.blocked:,} blocked by rule {activity.rule_id}"] if activity.blocked else []
    if activity.refused:
        parts.append(f"{activity.refused:,} refused by the peer")
    return ", ".join(parts)


def format_refusal_reason(activity: HostActivity, rules: Iterable[Rule]) -> str:
    if not activity.blocked:
        return f"The peer refused {format_service(activity.proto, activity.port)}"
    return format_rule_reference(activity.rule_id, rules)


def format_rule_reference(rule_id: int | None, rules: Iterable[Rule]) -> str:
    rule = next((rule for rule in rules if rule.id == rule_id), None)
    return f"Rule {rule_id}: {format_rule(rule)}" if rule else f"Rule {rule_id}, which has been removed"
