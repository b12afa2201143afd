"""Print rules with their states, and the previews of new ones."""

from contextlib import suppress
from typing import TYPE_CHECKING, Any

from netappmine.cli.output import print_message, write_rows, write_table
from netappmine.concepts.clock import get_current_timestamp
from netappmine.concepts.time_units import SECOND
from netappmine.daemon.ipc.monitor_client import read_status
from netappmine.enrichment.list_matcher import ListMatcher
from netappmine.model.errors import DamagedDatabaseError
from netappmine.model.rules import InactiveReason, Rule, RulePreview
from netappmine.presentation.formatting import format_timestamp
from netappmine.presentation.rules import (
    format_consequences,
    format_inactive_reason,
    format_rule,
    format_rule_preview,
    format_rule_state,
)
from netappmine.store.paths import get_lists_directory

if TYPE_CHECKING:
    from netappmine.engine.api import EngineApi

RULE_FIELDS = (
    "id",
    "app",
    "to",
    "list",
    "port",
    "direction",
    "until",
    "allowed",
    "state",
    "stopped",
    "last_stopped",
    "summary",
    "purpose",
    "by_host",
    "excluded_purposes",
    "country",
    "except_interface",
    "exception",
    "new_programs",
    "enabled",
)


def print_preview(rule: Rule, preview: RulePreview) -> None:
    if rule.allowed is not None:
        print_message(f"{rule.app} may use: {', '.join(rule.allowed) or 'nothing'}.")
    for line in (format_rule_preview(preview), *format_consequences(preview)):
        print_message(line)


def write_rules(api: EngineApi, rules: list[Rule], output_format: str | None) -> None:
    """Write `rules` with their states, and explain any limit on their enforcement."""
    assert api.database.path
    status = read_status(api.database.path)
    inactive_reasons = report_inactive_rules(api, rules)
    states = [
        format_rule_state(rule, status.rules_state, inactive_reasons.get(rule.id), get_current_timestamp())
        for rule in rules
    ]
    if output_format:
        write_rows(output_format, RULE_FIELDS, map(_build_rule_row, rules, states, strict=True))
    else:
        write_table(("Id>", "State", "Stopped>", "Last", "Rule"), map(_build_table_row, rules, states, strict=True))
    if "not in force" in states and status.rules_state != "in force":
        print_message(status.headline if status.problem else "Rules are in force only while a monitor runs.")
    elif rules and status.rules_uid is not None:
        print_message("Through the service, rules stop only your own programs.")


def _build_rule_row(rule: Rule, state: str) -> dict[str, Any]:
    return {
        "id": rule.id,
        "app": rule.app,
        "to": rule.to,
        "list": rule.list_name,
        "port": rule.port,
        "direction": rule.direction,
        "until": rule.until / SECOND or None,
        "allowed": rule.allowed,
        "state": state,
        "stopped": rule.blocked_count,
        "last_stopped": rule.last_blocked_at / SECOND or None,
        "summary": format_rule(rule),
        "purpose": rule.purpose or None,
        "by_host": rule.lock_by_host,
        "excluded_purposes": rule.excluded_purposes,
        "country": rule.country or None,
        "except_interface": rule.except_interface or None,
        "exception": rule.is_exception,
        "new_programs": rule.new_programs or None,
        "enabled": rule.is_enabled,
    }


def _build_table_row(rule: Rule, state: str) -> tuple[str, ...]:
    last_blocked_text = format_timestamp(rule.last_blocked_at) if rule.blocked_count else ""
    return str(rule.id), state, f"{rule.blocked_count:,}", last_blocked_text, format_rule(rule)


def report_inactive_rules(api: EngineApi, rules: list[Rule]) -> dict[int, InactiveReason]:
    """Print why any of `rules` currently matches nothing, and return those reasons by rule id."""
    # Loads SQLAlchemy (320 ms), which must not delay `block suspend`.
    from netappmine.engine.firewall.rules import find_inactive_rules

    current_rules = [rule for rule in rules if rule.is_active(get_current_timestamp())]
    reasons: dict[int, InactiveReason] = {}
    with suppress(DamagedDatabaseError), api.database.open_transaction() as db_connection:
        reasons = find_inactive_rules(db_connection, current_rules, ListMatcher(get_lists_directory()))
    for rule in rules:
        if rule.id in reasons:
            print_message(format_inactive_reason(rule, reasons[rule.id]))
    return reasons
