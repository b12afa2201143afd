"""A table of rules, with the state and the blocked connection count of each."""

from functools import partial

from netappmine.concepts.clock import get_current_timestamp
from netappmine.model.rules import Rule
from netappmine.presentation.formatting import format_list, format_timestamp
from netappmine.presentation.rules import format_rule, format_rule_state
from ui.data_source import DataSource
from ui.widgets import icons
from ui.widgets.cell_painting import RowStyle
from ui.widgets.colors import ColorRole
from ui.widgets.pills import Pill
from ui.widgets.table_model import Column, create_pill_column
from ui.widgets.table_view import KeyedTableView

STATE_ROLES = {"in force": ColorRole.OK, "not in force": ColorRole.WARNING, "suspended": ColorRole.WARNING}


class RuleTable(KeyedTableView[Rule]):
    def __init__(self, source: DataSource) -> None:
        columns: list[Column[Rule]] = [
            Column("No.", lambda rule: str(rule.id), "00", numeric=True),
            Column(
                "Rule",
                format_rule,
                min_characters=34,
                get_icon=lambda rule: icons.get_symbol_icon(_get_symbol_name(rule)),
            ),
            create_pill_column("State", partial(_get_state_pills, source), "Not in force", sort_key=None),
            Column("Blocked", _format_blocked_count, "000,000", numeric=True, optional=True, tooltip="Connections"),
            Column("Last blocked", _format_last_blocked, "0000-00-00 00:00:00", optional=True),
        ]
        super().__init__("Rules", columns, lambda rule: rule.id)
        self.get_row_style = lambda rule: RowStyle(muted=not rule.is_active(get_current_timestamp()))
        self.row_model.get_tooltip_lines = _get_tooltip_lines


def _get_symbol_name(rule: Rule) -> str:
    if not rule.can_block:
        return "accepted"
    return "locked" if rule.is_lock else "blocked"


def _get_state_pills(source: DataSource, rule: Rule) -> list[Pill]:
    """Without the monitor's status, only that a rule has no effect can be known."""
    now = get_current_timestamp()
    if source.monitor:
        status = source.monitor.status
        state = format_rule_state(rule, status.rules_state, status.inactive_rules.get(rule.id), now)
    elif source.enforcement_warning or not rule.is_active(now):
        state = format_rule_state(rule, "not in force", None, now)
    else:
        return []
    return [Pill(state.capitalize(), STATE_ROLES.get(state, ColorRole.NEUTRAL))]


def _format_blocked_count(rule: Rule) -> str:
    return f"{rule.blocked_count:,}" if rule.can_block else ""


def _format_last_blocked(rule: Rule) -> str:
    return format_timestamp(rule.last_blocked_at) if rule.blocked_count else ""


def _get_tooltip_lines(rule: Rule) -> list[str]:
    return [f"It may use {format_list(rule.allowed, 40)}."] if rule.allowed else []
