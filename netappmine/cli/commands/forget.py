"""The `forget` command."""

import sys
from pathlib import Path

import click

from netappmine.cli import options
from netappmine.cli.databases import database_option, open_database, resolve_app_names
from netappmine.cli.output import print_message
from netappmine.concepts.time_parsing import ParsedTime, parse_time
from netappmine.daemon.ipc.monitor_client import send_command
from netappmine.daemon.ipc.monitor_protocol import EraseHistory
from netappmine.model.applications import ALL_APPS
from netappmine.model.errors import UserError
from netappmine.model.rules import Rule
from netappmine.model.time_periods import ALL_TIME, Period
from netappmine.presentation.formatting import format_count, format_list, format_timestamp


@click.command("forget")
@database_option
@click.option("--app", "app_names", metavar="NAME", multiple=True, help="Erase this application. Repeatable.")
@options.build_parsed_option("--since", "since_time", parse=parse_time, metavar="TIME", help="From this time.")
@options.build_parsed_option("--until", "until_time", parse=parse_time, metavar="TIME", help="Up to this time.")
@options.yes_option
def forget_history(
    database_path: Path,
    app_names: tuple[str, ...],
    since_time: ParsedTime | None,
    until_time: ParsedTime | None,
    assume_yes: bool,
) -> None:
    """Erase an application, a period, or an application within a period."""
    since = since_time.timestamp if since_time else None
    until = until_time.timestamp if until_time else None
    if not app_names and since is None and until is None:
        raise click.UsageError("say what to erase with --app, --since or --until")
    period = options.build_period(since, until)
    if assume_yes:
        _check_unambiguous(since_time, until_time)
    with open_database(database_path) as api:
        apps = [] if ALL_APPS in app_names else resolve_app_names(api, app_names)
        rules_before = api.firewall.read_rules()
        verdicts_before = api.verdicts.read_verdicts()
    description = f"the history of {format_list(apps) or 'all applications'}"
    if since:
        description += f" from {format_timestamp(since)}"
    if until:
        description += f" up to {format_timestamp(until)}"
    if not assume_yes:
        if not sys.stdin.isatty():
            raise UserError(f"there is no terminal to ask in; to erase {description}, add --yes")
        for rule in rules_before:
            if period == ALL_TIME and rule.is_lock and (not apps or rule.app in apps):
                print_message(f"The lock on {rule.app} lists its hosts, and will be removed.")
        click.confirm(f"Erase {description}?", abort=True, err=True)
    erased_count = _erase_history(database_path, period, apps)
    print_message(f"Erased {description}: {format_count(erased_count, 'connection')}.")
    with open_database(database_path) as api:
        _report_rule_changes(rules_before, api.firewall.read_rules(), apps)
        if changed_count := len(set(verdicts_before) - set(api.verdicts.read_verdicts())):
            print_message(f"Removed the erased destinations from {format_count(changed_count, 'verdict')}.")


def _check_unambiguous(since: ParsedTime | None, until: ParsedTime | None) -> None:
    """Raise `UserError` if another interpretation of a time would erase less. With `--yes`, no prompt shows it."""
    for option, time in (
        ("--since", since if since and since.may_mean_later else None),
        ("--until", until if until and until.may_mean_earlier else None),
    ):
        if time:
            raise UserError(
                f"the time of {option} is ambiguous, so nothing was erased; "
                f"write {option} '{format_timestamp(time.timestamp)}' if you mean that, or omit --yes"
            )


def _erase_history(database_path: Path, period: Period, apps: list[str]) -> int:
    """Erase through the monitor if one is running, since it also holds data in memory. Return the connection count."""
    if response := send_command(database_path, EraseHistory(period, apps), timeout_seconds=None):
        return response.erased_count
    with open_database(database_path) as api:
        return api.retention.erase_history(period, apps)


def _report_rule_changes(rules_before: list[Rule], rules_after: list[Rule], apps: list[str]) -> None:
    """Print which locks were removed or narrowed, and which other rules still name one of `apps`."""
    remaining_rules = {rule.id: rule for rule in rules_after}
    for rule in rules_before:
        if not rule.is_lock:
            if rule.app in apps and rule.id in remaining_rules:
                print_message(f"A rule still names {rule.app}; `netappmine block remove {rule.id}` deletes it.")
        elif rule.id not in remaining_rules:
            print_message(f"Removed the lock on {rule.app}, which listed its hosts. It is no longer restricted.")
        elif rule.allowed != remaining_rules[rule.id].allowed:
            print_message(f"The lock on {rule.app} no longer allows the erased hosts.")


COMMANDS = (forget_history,)
