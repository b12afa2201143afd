"""The `block` commands that change an existing rule: `edit`, `disable` and `enable`."""

from pathlib import Path
from typing import Any

import click

from netappmine.cli import options
from netappmine.cli.databases import database_option, open_database
from netappmine.cli.output import print_message
from netappmine.cli.rule_options import (
    APP_METAVAR,
    PURPOSE_TYPE,
    condition_options,
    duration_option,
    report_missing_interface,
    resolve_rule_app,
)
from netappmine.cli.rule_output import print_preview, write_rules
from netappmine.concepts.clock import get_current_timestamp
from netappmine.concepts.lock_entries import normalize_lock_entry, parse_lock_entry
from netappmine.model.errors import UserError
from netappmine.model.rules import Rule, validate_rule
from netappmine.presentation.rules import format_essentials_warning, format_rule

FIELDS_BY_CLEARED_OPTION = {
    "to": "to",
    "list": "list_name",
    "purpose": "purpose",
    "country": "country",
    "except-interface": "except_interface",
    "port": "port",
    "direction": "direction",
    "for": "until",
    "exclude-purpose": "excluded_purposes",
}

rule_ids_argument = click.argument("rule_ids", metavar="ID...", type=int, nargs=-1, required=True)


@click.command("edit")
@click.argument("rule_id", metavar="ID", type=int)
@click.option("--app", metavar=APP_METAVAR, help="Another application, or '*' for all.")
@click.option("--purpose", type=PURPOSE_TYPE, metavar="NAME", help="Every destination with this purpose.")
@condition_options
@duration_option
@click.option(
    "--exclude-purpose",
    "excluded_purposes",
    type=PURPOSE_TYPE,
    metavar="NAME",
    multiple=True,
    help="Replace the purposes that a lock excludes. Can be repeated.",
)
@options.build_parsed_option(
    "--disallow",
    "removed_entries",
    parse=parse_lock_entry,
    metavar="ENTRY",
    multiple=True,
    help="Remove this from a lock.",
)
@click.option(
    "--clear",
    "cleared_options",
    type=click.Choice(list(FIELDS_BY_CLEARED_OPTION)),
    metavar="OPTION",
    multiple=True,
    help=f"Remove a condition: {', '.join(FIELDS_BY_CLEARED_OPTION)}.",
)
@options.yes_option
@database_option
@options.format_options
def edit_rule(
    *,
    rule_id: int,
    app: str | None,
    duration: int | None,
    removed_entries: tuple[str, ...],
    cleared_options: tuple[str, ...],
    assume_yes: bool,
    database_path: Path,
    output_format: str | None,
    **fields: Any,
) -> None:
    """Change a rule's conditions. It keeps its id and its count."""
    cleared_fields = map(FIELDS_BY_CLEARED_OPTION.__getitem__, cleared_options)
    changes = {field: Rule._field_defaults[field] for field in cleared_fields}
    changes |= {field: value for field, value in fields.items() if value}
    if duration:
        changes["until"] = get_current_timestamp() + duration
    if not (changes or app or removed_entries):
        raise click.UsageError("say what to change; `netappmine block edit --help` lists the options")
    with open_database(database_path) as api:
        if app:
            changes |= {"app": resolve_rule_app(api, app), "app_key": None}
        rule = _remove_lock_entries(api.firewall.read_rule(rule_id), removed_entries)._replace(**changes)
        try:
            validate_rule(rule)
        except ValueError as error:
            raise UserError(str(error)) from None
        report_missing_interface(changes.get("except_interface", ""))
        if rule.can_block and not rule.new_programs:
            preview = api.firewall.preview_rule(rule)
            print_preview(rule, preview)
            if warning := format_essentials_warning(preview):
                options.confirm_action(warning, assume_yes)
        write_rules(api, [api.firewall.update_rule(rule)], output_format)


@click.command("disable")
@rule_ids_argument
@database_option
def disable_rules(rule_ids: tuple[int, ...], database_path: Path) -> None:
    """Stop enforcing rules, but keep them."""
    _set_rules_enabled(database_path, rule_ids, is_enabled=False)


@click.command("enable")
@rule_ids_argument
@database_option
def enable_rules(rule_ids: tuple[int, ...], database_path: Path) -> None:
    """Enforce disabled rules again."""
    _set_rules_enabled(database_path, rule_ids, is_enabled=True)


def _set_rules_enabled(database_path: Path, rule_ids: tuple[int, ...], is_enabled: bool) -> None:
    with open_database(database_path) as api:
        for rule in list(map(api.firewall.read_rule, rule_ids)):  # an invalid id changes no rule
            api.firewall.update_rule(rule._replace(is_enabled=is_enabled))
            print_message(f"{'Enabled' if is_enabled else 'Disabled'}: {format_rule(rule)}.")


def _remove_lock_entries(rule: Rule, entries: tuple[str, ...]) -> Rule:
    for entry in entries:
        if (removed_entry := normalize_lock_entry(entry, rule.lock_by_host)) not in (rule.allowed or ()):
            raise UserError(f"rule {rule.id} is not a lock that lists {removed_entry}")
        rule = rule._replace(allowed=tuple(allowed for allowed in rule.allowed or () if allowed != removed_entry))
    return rule


SUBCOMMANDS = (edit_rule, disable_rules, enable_rules)
