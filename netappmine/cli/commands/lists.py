"""The `lists` commands, which manage the lists of trackers and threats."""

from contextlib import suppress
from pathlib import Path

import click
from msgspec import to_builtins

from netappmine.cli import options
from netappmine.cli.output import print_message, write_rows, write_table
from netappmine.concepts.clock import get_current_timestamp
from netappmine.concepts.time_parsing import parse_duration
from netappmine.concepts.time_units import SECOND
from netappmine.daemon.ipc.monitor_client import apply_rules, read_status
from netappmine.engine.blocklists import blocklist_downloads
from netappmine.enrichment.known_lists import KNOWN_LISTS
from netappmine.model.errors import UserError
from netappmine.model.lists import ListInfo, ListKind
from netappmine.presentation.formatting import format_list, format_timestamp
from netappmine.presentation.lists import format_entry_counts, format_list_summary, format_skip_reasons
from netappmine.store.paths import get_history_path

MAX_SUGGESTED_LISTS = 9


@click.group("lists")
def lists_group() -> None:
    """Lists of trackers and threats. Nothing is downloaded unless you ask."""


@lists_group.command("add")
@click.argument("source", metavar="FILE_OR_URL")
@click.option("--name", help="The name of the list.")
@click.option("--kind", type=click.Choice(["tracker", "threat"]))
def add_list(source: str, name: str | None, kind: ListKind | None) -> None:
    """Add a list, or replace the one of that name. `lists list` names some that need no URL."""
    if (preset := KNOWN_LISTS.get(source)) and not Path(source).is_file():
        source = preset.source
        name = name or preset.name
        kind = kind or preset.kind
    if not (name and kind):
        raise click.UsageError(
            f"give --name and --kind, or add one of {format_list(list(KNOWN_LISTS), MAX_SUGGESTED_LISTS)}"
        )
    _report_change("Added", blocklist_downloads.download_list(ListInfo(name, kind, source), get_current_timestamp()))
    _reload_rules()


@lists_group.command("list")
@options.format_options
def show_lists(output_format: str | None) -> None:
    """Show the lists that have been added."""
    infos = blocklist_downloads.read_lists([])
    if output_format:
        rows = (to_builtins(info) | {"updated": info.updated_at / SECOND} for info in infos)
        write_rows(output_format, ListInfo.__struct_encode_fields__, rows)
        return
    table_rows = (
        (
            info.name,
            info.kind,
            format_entry_counts(info),
            f"{info.skipped_count:,}",
            format_timestamp(info.updated_at, with_seconds=False),
            info.source,
        )
        for info in infos
    )
    write_table(("List", "Kind", "Entries", "Skipped>", "Updated", "Source"), table_rows)
    added_names = {info.name for info in infos}
    if suggestions := [f"{name} ({preset.kind}s)" for name, preset in KNOWN_LISTS.items() if name not in added_names]:
        print_message(f"`lists add NAME` downloads any of {format_list(suggestions, MAX_SUGGESTED_LISTS)}.")


@lists_group.command("update")
@click.argument("names", metavar="[NAME]...", nargs=-1)
@options.build_parsed_option(
    "--older-than", "min_age", parse=parse_duration, metavar="DURATION", help="Only those last updated this long ago."
)
def update_lists(names: tuple[str, ...], min_age: int | None) -> int:
    """Read lists again from their sources. One that fails stays as it was."""
    exit_status = 0
    for info in blocklist_downloads.read_lists(list(names)):
        try:
            if not min_age or abs(get_current_timestamp() - info.updated_at) >= min_age:
                _report_change("Updated", blocklist_downloads.download_list(info, get_current_timestamp()))
        except UserError as error:
            exit_status = 1
            print_message(f"Error: {info.name} stays as it was: {error}")
    return exit_status


@lists_group.command("remove")
@click.argument("name")
def remove_list(name: str) -> None:
    """Remove a list."""
    blocklist_downloads.remove_list(name)
    print_message(f"Removed {name}.")
    _reload_rules()


def _reload_rules() -> None:
    """Apply the changed lists to the default history's rules. Any other monitor polls for the change."""
    if read_status(get_history_path()).rules_state == "in force":
        with suppress(UserError):  # the status reports rules that are not in force
            apply_rules(get_history_path())


def _report_change(verb: str, info: ListInfo) -> None:
    print_message(f"{verb} {info.name}: {format_list_summary(info)}{':' if info.skipped_counts else '.'}")
    for line in format_skip_reasons(info):
        print_message(f"  {line}")


COMMANDS = (lists_group,)
