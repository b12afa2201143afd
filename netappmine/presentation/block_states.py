"""Format selected traffic, its block status, and the effects of toggling that."""

from collections.abc import Iterable

from netappmine.model.block_states import BlockStatus, RuleChange, TogglePlan, TrafficSelection
from netappmine.model.rules import Rule
from netappmine.presentation.formatting import format_list
from netappmine.presentation.rules import format_consequences, format_essentials_warning, format_rule

MAX_LISTED_RULES = 4
MAX_LISTED_NAMES = 8
MAX_CONSEQUENCES = 3


def format_selection(selection: TrafficSelection) -> str:
    """Return a noun phrase such as `firefox`, `telemetry of firefox` or `example.org for every application`."""
    apps = format_list(_get_distinct(selector.app or "every application" for selector in selection), 2)
    if purposes := _get_distinct(selector.purpose for selector in selection):
        return f"{format_list(purposes)} of {apps}"
    if destinations := _get_distinct(selector.to for selector in selection):
        is_inbound = all(selector.direction == "in" for selector in selection)
        return f"{'callers from ' if is_inbound else ''}{format_list(destinations, 2)} for {apps}"
    ports = _get_distinct(str(selector.port or "") for selector in selection)
    return f"port {format_list(ports)} of {apps}" if ports else apps


def format_status_lines(status: BlockStatus, rules: Iterable[Rule]) -> list[str]:
    """Return one line for each of `rules` that decides `status`."""
    lines = [f"Rule {rule.id}: {format_rule(rule)}." for rule in rules if rule.id in status.rule_ids]
    if len(lines) > MAX_LISTED_RULES + 1:
        lines[MAX_LISTED_RULES:] = [f"And {len(lines) - MAX_LISTED_RULES:,} more rules."]
    return lines


def format_toggle_warnings(plan: TogglePlan, should_block: bool) -> list[str]:
    """Return the reasons to confirm `plan`, and then what it will break."""
    verb = "blocks" if should_block else "unblocks"
    lines = [format_essentials_warning(plan.preview)] if plan.preview else []
    if plan.other_apps:
        lines.append(f"This also {verb} the programs that it starts: {format_list(plan.other_apps, MAX_LISTED_NAMES)}.")
    if plan.other_peers:
        lines.append(
            f"This also {verb} {format_list(plan.other_peers, MAX_LISTED_NAMES)}, "
            "since a rule covers all subdomains of a name, and all hosts on an address."
        )
    lines += (f"The exception overrides rule {rule.id}: {format_rule(rule)}." for rule in plan.bypassed_rules)
    if plan.preview:
        lines.append(" ".join(line.strip() for line in format_consequences(plan.preview, MAX_CONSEQUENCES)))
    return [line for line in lines if line]


def format_toggle_result(selection: TrafficSelection, should_block: bool, change: RuleChange) -> str:
    """Return the outcome without a final period. It says how a rule that stays was overridden."""
    text = f"{'Blocked' if should_block else 'Unblocked'} {format_selection(selection)}"
    if any(rule.is_exception for rule in change.added):
        return f"{text}, with an exception"
    return f"{text}, in its lock" if any(rule.is_lock for rule in change.added) else text


def _get_distinct(texts: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(filter(None, texts)))
