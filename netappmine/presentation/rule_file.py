"""Export and import rules as TOML."""

from collections.abc import Iterable
from datetime import datetime
from typing import Annotated, Literal

import msgspec

from netappmine.concepts.lock_entries import normalize_lock_entry, parse_lock_entry
from netappmine.concepts.rule_conditions import parse_country_code, parse_interface_pattern, parse_rule_destination
from netappmine.model.purposes import Purpose
from netappmine.model.rules import NewProgramsAction, Rule, RuleDirection, validate_rule
from netappmine.presentation.toml_tables import decode_tables, encode_tables, to_datetime, to_timestamp


class RuleTable(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True):
    """One `[[rule]]` table. The field names are the documented TOML keys."""

    app: str | None = None
    identity: str | None = None
    to: str = ""
    list: str = ""
    purpose: Purpose | Literal[""] = ""
    country: str = ""
    except_interface: str = ""
    port: Annotated[int, msgspec.Meta(ge=0, le=65535)] = 0
    direction: RuleDirection = ""
    until: datetime | None = None
    allowed: tuple[str, ...] | None = None
    by_host: bool = False
    excluded_purposes: tuple[Purpose, ...] = ()
    exception: bool = False
    new_programs: NewProgramsAction | Literal[""] = ""
    enabled: bool = True


def encode_rules(rules: Iterable[Rule]) -> str:
    return encode_tables("rule", map(_convert_to_table, rules))


def decode_rules(text: str, now: int) -> list[Rule]:
    """Return the rules in `text`, with `now` as their creation time. Raise `ValueError` if one is invalid."""
    return decode_tables("rule", text, RuleTable, lambda table: _convert_to_rule(table, now))


def _convert_to_table(rule: Rule) -> RuleTable:
    return RuleTable(
        app=rule.app,
        identity=rule.app_key,
        to=rule.to,
        list=rule.list_name,
        purpose=rule.purpose,
        country=rule.country,
        except_interface=rule.except_interface,
        port=rule.port,
        direction=rule.direction,
        until=to_datetime(rule.until) if rule.until else None,
        allowed=rule.allowed,
        by_host=rule.lock_by_host,
        excluded_purposes=rule.excluded_purposes,
        exception=rule.is_exception,
        new_programs=rule.new_programs,
        enabled=rule.is_enabled,
    )


def _convert_to_rule(table: RuleTable, now: int) -> Rule:
    entries = (normalize_lock_entry(parse_lock_entry(text), table.by_host) for text in table.allowed or ())
    rule = Rule(
        app=table.app,
        app_key=table.identity,
        to=table.to and parse_rule_destination(table.to),
        list_name=table.list,
        purpose=table.purpose,
        country=table.country and parse_country_code(table.country),
        except_interface=table.except_interface and parse_interface_pattern(table.except_interface),
        port=table.port,
        direction=table.direction,
        until=to_timestamp(table.until, default=0),
        allowed=None if table.allowed is None else tuple(entries),
        lock_by_host=table.by_host,
        excluded_purposes=table.excluded_purposes,
        is_exception=table.exception,
        new_programs=table.new_programs,
        is_enabled=table.enabled,
        time=now,
    )
    validate_rule(rule)
    return rule
