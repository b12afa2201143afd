"""The `block` commands, which manage rules."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import click

from netappmine.cli import options
from netappmine.cli.commands import block_editing, block_explain, block_new_programs
from netappmine.cli.commands.block_new_programs import approve_program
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
from netappmine.cli.rule_output import print_preview, report_inactive_rules, write_rules
from netappmine.cli.toml_files import export_toml, import_toml
from netappmine.concepts.clock import get_current_timestamp
from netappmine.concepts.lock_entries import parse_lock_entry
from netappmine.daemon.ipc.monitor_client import set_rules_suspended
from netappmine.model.errors import UserError
from netappmine.model.purposes import PURPOSES, Purpose
from netappmine.model.rules import Rule, RulePreview
from netappmine.presentation.formatting import format_count
from netappmine.presentation.rule_file import decode_rules, encode_rules
from netappmine.presentation.rules import (
    format_essentials_warning,
    format_rule,
)

if TYPE_CHECKING:
    from netappmine.engine.api import EngineApi

# These options are the keyword parameters of `_create_rules`.
rule_creation_options = options.combine_decorators(
    duration_option,
    click.option("--dry-run", is_flag=True, help="Only say what it would have stopped."),
    options.yes_option,
    database_option,
    options.format_options,
)


@click.group(
    "block", commands=[*block_editing.SUBCOMMANDS, *block_explain.SUBCOMMANDS, *block_new_programs.SUBCOMMANDS]
)
def block_group() -> None:
    """Stop traffic. With a monitor running, each command returns once it is in force."""


@block_group.command("add")
@click.option("--app", metavar=APP_METAVAR, help="This application, and the programs that it starts. By default all.")
@click.option(
    "--purpose",
    "purposes",
    type=PURPOSE_TYPE,
    metavar="NAME",
    multiple=True,
    help=f"Every destination with this purpose: {', '.join(PURPOSES)}. Each use adds one rule.",
)
@condition_options
@rule_creation_options
def add_rule(app: str | None, purposes: tuple[Purpose, ...], **parameters: Any) -> None:
    """Block an application, or its traffic with a destination."""
    conditions = {field: parameters.pop(field) for field in Rule._fields if field in parameters}
    rule = Rule(app, **{field: value for field, value in conditions.items() if value})
    if not (app or purposes or rule.has_conditions):
        raise click.UsageError("say what to block, with --app, --to or another condition that --help lists")
    report_missing_interface(rule.except_interface)
    _create_rules([rule._replace(purpose=purpose) for purpose in dict.fromkeys(purposes)] or [rule], **parameters)


@block_group.command("lock")
@click.option("--app", metavar=APP_METAVAR, required=True)
@click.option("--by-host", is_flag=True, help="Allow only the hosts that it has used, instead of their whole domains.")
@click.option(
    "--exclude-purpose",
    "excluded_purposes",
    type=PURPOSE_TYPE,
    metavar="NAME",
    multiple=True,
    help="Block this purpose, even within an allowed domain. Can be repeated.",
)
@rule_creation_options
def lock_app(app: str, by_host: bool, excluded_purposes: tuple[Purpose, ...], **creation_options: Any) -> None:
    """Allow an application only the destinations that it has used."""
    purposes = tuple(purpose for purpose in PURPOSES if purpose in excluded_purposes)
    _create_rules([Rule(app=app, allowed=(), lock_by_host=by_host, excluded_purposes=purposes)], **creation_options)


@block_group.command("allow", short_help="Make an exception, or extend a lock.")
@click.option("--app", metavar=APP_METAVAR, required=True, help="An application, or '*' for all.")
@options.build_parsed_option(
    "--to",
    "destination",
    parse=parse_lock_entry,
    metavar="DESTINATION",
    help="As for `add`, or as written in a lock's finding.",
)
@database_option
def allow_destination(app: str, destination: str | None, database_path: Path) -> None:
    """Let an application use a destination, despite its lock and any other rule.

    Without --to, exempt the application from the policy for new programs.
    """
    with open_database(database_path) as api:
        app_name = resolve_rule_app(api, app)
        if not destination:
            approve_program(api, app_name)
            return
        changed_rules = api.firewall.allow_destination(app_name, destination)
    print_message(f"{app_name or 'Every application'} may now use {destination}.")
    for rule in changed_rules:
        if rule.is_exception:
            print_message(f"Rule {rule.id} is the exception.")


@block_group.command("list")
@database_option
@options.format_options
def list_rules(database_path: Path, output_format: str | None) -> None:
    """List the rules, with what each has stopped."""
    with open_database(database_path) as api:
        write_rules(api, api.firewall.read_rules(), output_format)


@block_group.command("remove")
@click.argument("rule_ids", metavar="ID...", type=int, nargs=-1, required=True)
@database_option
def remove_rules(rule_ids: tuple[int, ...], database_path: Path) -> None:
    """Remove rules."""
    with open_database(database_path) as api:
        for rule_id in rule_ids:
            print_message(f"Removed: {format_rule(api.firewall.remove_rule(rule_id))}.")


@block_group.command("suspend", short_help="Suspend all rules until `block resume`.")
@database_option
def suspend_rules(database_path: Path) -> None:
    """Suspend all rules until `block resume`, even across restarts."""
    set_rules_suspended(database_path, True)
    print_message("All rules are suspended, until `netappmine block resume`.")


@block_group.command("resume")
@database_option
def resume_rules(database_path: Path) -> None:
    """Put the rules in force again."""
    set_rules_suspended(database_path, False)
    print_message("Rules are no longer suspended.")


@block_group.command("export")
@click.argument("file", type=options.PATH_TYPE, default="-")
@database_option
def export_rules(file: Path, database_path: Path) -> None:
    """Write the rules as TOML."""
    with open_database(database_path) as api:
        export_toml(file, api.firewall.read_rules(), encode_rules, decode_rules)


@block_group.command("import")
@click.argument("file", type=click.File("rb"))
@options.yes_option
@database_option
def import_rules(file: BinaryIO, assume_yes: bool, database_path: Path) -> None:
    """Add the rules in a TOML file to the existing ones."""
    # Loads SQLAlchemy (320 ms), which must not delay `block suspend`.
    from netappmine.engine.firewall.rules import check_list_exists, preview_rules

    imported_rules = import_toml(file, decode_rules)
    with open_database(database_path, create=True) as api:
        for rule in imported_rules:
            check_list_exists(rule)
        if warning := format_essentials_warning(preview_rules(api.database, imported_rules)):
            options.confirm_action(warning, assume_yes)
        if any(rule.is_enabled and rule.new_programs == "deny" for rule in imported_rules):
            options.confirm_action(block_new_programs.POLICY_WARNINGS["deny"], assume_yes)
        added_rules = api.firewall.add_rules(imported_rules)
        print_message(f"Added {len(added_rules):,} of {format_count(len(imported_rules), 'rule')}.")
        report_inactive_rules(api, added_rules)


def _create_rules(
    rules: list[Rule],
    *,
    duration: int | None,
    dry_run: bool,
    assume_yes: bool,
    database_path: Path,
    output_format: str | None,
) -> None:
    """Preview `rules` against the history, ask for confirmation if one is risky, and store them."""
    with open_database(database_path) as api:
        created_at = get_current_timestamp()
        until = created_at + duration if duration else 0
        drafts = dict(_draft_rule(api, rule._replace(time=created_at, until=until)) for rule in rules)
        for rule, preview in drafts.items():
            if len(drafts) > 1:
                print_message(f"{format_rule(rule)}:")
            print_preview(rule, preview)
        if dry_run:
            return
        for rule, preview in drafts.items():
            if warning := format_essentials_warning(preview):
                options.confirm_action(warning, assume_yes)
            elif rule.is_lock and sys.stdin.isatty():
                options.confirm_action("Everything else will be stopped.", assume_yes)
        api.firewall.add_rules(list(drafts))
        definitions = {rule.definition for rule in drafts}
        write_rules(api, [rule for rule in api.firewall.read_rules() if rule.definition in definitions], output_format)


def _draft_rule(api: EngineApi, rule: Rule) -> tuple[Rule, RulePreview]:
    """`rule.app` is the text that the user typed."""
    app = resolve_rule_app(api, rule.app)
    if rule.is_lock and not app:
        raise UserError("a lock is for one application")
    return api.firewall.draft_rule(rule._replace(app=app))


COMMANDS = (block_group,)
