"""Format a pattern, which is a routine or an itemset of classic mode, or an association rule between applications."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from netappmine.model.patterns import DatasetPatterns, Pattern, PatternPart
from netappmine.patterns.parts import exclude_dns_parts
from netappmine.presentation.formatting import format_count, format_list
from netappmine.presentation.routines import (
    MAX_LISTED_SERVICES,
    VERBS_BY_DIRECTION,
    format_routine,
    format_routine_coverage,
    format_routine_details,
    format_routine_part,
)

if TYPE_CHECKING:
    from netappmine.patterns.traffic_rules import TrafficRule

MAX_DESCRIBED_OTHER_APPS = 2
"""If an itemset has more applications besides the first, they are only named."""
MAX_SERVICE_GROUPS = 3


def format_patterns_heading(patterns: DatasetPatterns, is_classic: bool) -> str:
    if not is_classic:
        return format_routine_coverage(patterns)
    method = f"support {patterns.support * 100:.3g}%" if patterns.support else "too few to mine, so each is listed"
    pattern_count = format_count(len(patterns.patterns), "pattern")
    return f"{pattern_count}; {format_count(patterns.record_count, 'record')}, {method}"


def format_pattern_summary(pattern: Pattern, patterns: DatasetPatterns) -> str:
    text = f"{format_pattern(pattern, patterns.dataset)}. {format_pattern_details(pattern, patterns)}."
    return f"{text} {pattern.answer.capitalize()}." if pattern.answer else text


def format_pattern(pattern: Pattern, lead_app: str) -> str:
    """Return the sentence that describes `pattern`. That of an itemset starts with `lead_app`, if it has a part."""
    if pattern.timing:
        return format_routine(pattern, pattern.timing)
    described_parts = exclude_dns_parts(pattern.parts, lead_app)
    parts_by_app: dict[str, list[PatternPart]] = {lead_app: []}
    for part in described_parts:
        parts_by_app.setdefault(part.app, []).append(part)
    first_app, *other_apps = (app for app, parts in parts_by_app.items() if parts)
    text = _format_app_clause(first_app, parts_by_app[first_app])
    if len(described_parts) < len(pattern.parts):
        text += ", with a DNS lookup"
    if not other_apps:
        return text
    if len(other_apps) <= MAX_DESCRIBED_OTHER_APPS and pattern.count > 1:
        return f"{text}, while {' and '.join(_format_app_clause(app, parts_by_app[app]) for app in other_apps)}"
    return f"{text}, while {format_list(other_apps)} {'is' if len(other_apps) == 1 else 'are'} active"


def format_pattern_details(pattern: Pattern, patterns: DatasetPatterns) -> str:
    if pattern.timing:
        return format_routine_details(pattern, pattern.timing)
    return f"In {pattern.count:,} of {format_count(patterns.record_count, 'record')}"


def get_lead_part(pattern: Pattern, dataset: str) -> PatternPart:
    """Return a routine's lead, or the part that an itemset's sentence starts with."""
    if pattern.timing:
        return pattern.parts[0]
    described_parts = exclude_dns_parts(pattern.parts, dataset)
    return next((part for part in described_parts if part.app == dataset), described_parts[0])


def format_pattern_part(part: PatternPart) -> str:
    if part.ip:
        text = format_routine_part(part, with_details=True)
    else:
        text = f"{part.destination} on {_format_services(part.services)}"
    return f"from {text}" if part.direction == "in" else text


def format_traffic_rule(traffic_rule: TrafficRule) -> str:
    items = (traffic_rule.antecedent_item, traffic_rule.consequent_item)
    clauses = (
        f"{item.app} {'contacts' if direction == 'out' else 'is contacted from'} {item.destination}"
        for item, direction in zip(items, traffic_rule.directions, strict=True)
    )
    rule = traffic_rule.rule
    return f"When {', '.join(clauses)}, {rule.confidence:.0%} of the time ({rule.count:,} records)"


def _format_app_clause(app: str, parts: Sequence[PatternPart]) -> str:
    predicates = [
        f"{verb} {_format_destinations(directed_parts)}"
        for direction, verb in VERBS_BY_DIRECTION.items()
        if (directed_parts := [part for part in parts if part.direction == direction])
    ]
    return f"{app} {', and '.join(predicates)}"


def _format_destinations(parts: Sequence[PatternPart]) -> str:
    """Return the destinations of `parts`, grouped by their services."""
    destinations_by_services: dict[tuple[str, ...], list[str]] = {}
    for part in parts:
        destinations = destinations_by_services.setdefault(part.services, [])
        if part.destination not in destinations:
            destinations.append(part.destination)
    groups = list(destinations_by_services.items())
    phrases = [
        f"{format_list(destinations)} on {_format_services(services)}"
        for services, destinations in groups[:MAX_SERVICE_GROUPS]
    ]
    if omitted_count := sum(len(destinations) for _, destinations in groups[MAX_SERVICE_GROUPS:]):
        phrases.append(f"{omitted_count:,} more")
    return f"{', '.join(phrases[:-1])}, and {phrases[-1]}" if len(phrases) > 1 else phrases[0]


def _format_services(services: Sequence[str]) -> str:
    return format_list(services) if len(services) <= MAX_LISTED_SERVICES else f"{len(services):,} ports"
