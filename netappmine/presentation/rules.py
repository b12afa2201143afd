"""Format rules, their previews and their states."""

from netappmine.model.rules import BlockConsequence, InactiveReason, Rule, RulePreview
from netappmine.presentation.formatting import format_count, format_list, format_timestamp

MAX_LISTED_DESCENDANTS = 10
MAX_LISTED_CONSEQUENCES = 8
_TRAFFIC_BY_DIRECTION = {"": "traffic", "in": "inbound traffic", "out": "outbound traffic"}


def format_rule(rule: Rule) -> str:
    if rule.allowed is not None:
        text = f"Lock {rule.app}{' by host' if rule.lock_by_host else ''} to {format_list(rule.allowed) or 'nothing'}"
        if rule.excluded_purposes:
            text += f", without {format_list(rule.excluded_purposes, len(rule.excluded_purposes))}"
    elif rule.is_approval:
        text = f"Allow the new program {rule.app}"
    elif rule.new_programs:
        text = "Ask about new programs" if rule.new_programs == "ask" else "Block new programs"
    else:
        text = _format_conditional_rule(rule)
    return f"{text}, until {format_timestamp(rule.until, with_seconds=False)}" if rule.until else text


def format_rule_preview(preview: RulePreview) -> str:
    if preview.connection_count:
        text = (
            f"In the last week it would have stopped {format_count(preview.connection_count, 'connection')} "
            f"of {format_list(preview.apps)}, with {format_list(preview.destinations)}."
        )
    else:
        text = "In the last week it would have stopped nothing."
    if preview.connection_count and preview.is_upper_bound:
        text += " That includes those on the excepted interface, since the history does not record interfaces."
    if preview.descendants:
        descendants = format_list(preview.descendants, MAX_LISTED_DESCENDANTS)
        text += f" It also covers the programs that the application starts, so far {descendants}."
    if preview.uncovered_merged_apps:
        merged_apps = format_list(preview.uncovered_merged_apps, MAX_LISTED_DESCENDANTS)
        text += f" It does not cover {merged_apps}: each merged application needs a rule of its own."
    return text


def format_consequences(preview: RulePreview, max_count: int = MAX_LISTED_CONSEQUENCES) -> list[str]:
    """Return a heading and one line for each thing that would break, or no lines if the catalog knows of none."""
    lines = [f"  {_format_consequence(consequence)}" for consequence in preview.consequences]
    if len(lines) > max_count + 1:
        lines[max_count:] = [f"  And {len(lines) - max_count:,} more."]
    return ["What will break:", *lines] if lines else []


def format_essentials_warning(preview: RulePreview) -> str:
    """Return a warning if the rule would block DNS or DHCP for all applications, or else an empty string."""
    if not preview.essential_services:
        return ""
    return f"It would cut off {format_list(preview.essential_services)} for the whole computer."


def format_rule_state(rule: Rule, rules_state: str, inactive_reason: InactiveReason | None, now: int) -> str:
    """Return the state of `rule` at `now`. `rules_state` is the monitor's state for all rules."""
    if not rule.is_unexpired(now):
        return "ended"
    if not rule.is_enabled:
        return "disabled"
    if rules_state == "none" and not rule.can_block:
        return "unused"
    if rules_state == "suspended":
        return rules_state
    if rules_state != "in force" or inactive_reason == "missing list":
        return "not in force"
    return "waiting" if inactive_reason else "in force"


def format_inactive_reason(rule: Rule, reason: InactiveReason) -> str:
    if reason == "missing list":
        return f"Rule {rule.id} stops nothing: its list {rule.list_name} has been removed."
    identity = f" ({rule.app_key})" if rule.app_key not in (None, rule.app) else ""
    return (
        f"Rule {rule.id} is waiting: the history has no application {rule.app}{identity}. "
        "It applies from that program's first connection."
    )


def _format_consequence(consequence: BlockConsequence) -> str:
    destinations = f" ({format_list(consequence.destinations, 2)})" if consequence.destinations else ""
    return f"{consequence.description}{destinations}."


def _format_conditional_rule(rule: Rule) -> str:
    destinations = [rule.to] if rule.to else []
    if rule.list_name:
        destinations.append(f"the list {rule.list_name}")
    conditions = f" with {' on '.join(destinations)}" if destinations else ""
    if rule.country:
        conditions += f" in {rule.country}" if destinations else f" with networks in {rule.country}"
    if rule.port:
        conditions += f" on port {rule.port}"
    if rule.purpose:
        conditions += f" for {rule.purpose}"
    traffic = f"{_TRAFFIC_BY_DIRECTION[rule.direction]} of {rule.app or 'every application'}"
    verb = "Always allow" if rule.is_exception else "Block"
    text = f"{verb} {traffic}{conditions}" if conditions else f"{verb} all {traffic}"
    return f"{text}, except on {rule.except_interface}" if rule.except_interface else text
