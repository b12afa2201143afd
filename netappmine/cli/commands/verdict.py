"""The `verdict` commands, which accept or flag findings and patterns."""

from pathlib import Path
from typing import Any, BinaryIO

import click
from click.core import ParameterSource

from capture.process import escape_surrogates
from netappmine.cli import options
from netappmine.cli.databases import database_option, open_database, resolve_app_names
from netappmine.cli.output import print_message, write_rows, write_table
from netappmine.cli.toml_files import export_toml, import_toml
from netappmine.concepts.clock import get_current_timestamp
from netappmine.concepts.time_units import SECOND
from netappmine.model.applications import ALL_APPS
from netappmine.model.errors import UserError
from netappmine.model.purposes import PURPOSES, Purpose
from netappmine.model.verdicts import VERDICT_SCOPES, Verdict, build_purpose_verdict
from netappmine.presentation.findings import format_verdict
from netappmine.presentation.formatting import format_count, format_timestamp
from netappmine.presentation.verdict_file import decode_verdicts, encode_verdicts

# These options are the keyword parameters of `_add_verdicts`.
verdict_options = options.combine_decorators(
    click.argument("subject_ids", metavar="[ID]...", nargs=-1),
    click.option(
        "--for",
        "scope",
        type=click.Choice(VERDICT_SCOPES),
        default="destination",
        show_default=True,
        help="What the verdict covers.",
    ),
    click.option(
        "--purpose",
        "purposes",
        type=click.Choice(tuple(PURPOSES), case_sensitive=False),
        metavar="NAME",
        multiple=True,
        help="Instead of IDs: all routines with this purpose, such as updates. Repeatable.",
    ),
    click.option(
        "--app", "app_names", metavar="NAME", multiple=True, help="With --purpose: only this application. Repeatable."
    ),
    click.option("--note", default="", help="The reason for the verdict."),
    database_option,
)


@click.group("verdict")
def verdict_group() -> None:
    """Accept or flag findings and patterns."""


@verdict_group.command("accept")
@verdict_options
def accept_subjects(**arguments: Any) -> None:
    """Mark findings or patterns as normal, so that they are no longer listed.

    Each ID is a finding's, or a pattern's from `patterns --items`. --purpose covers future routines too, but no alarm.
    """
    _add_verdicts("accepted", **arguments)


@verdict_group.command("flag")
@verdict_options
def flag_subjects(**arguments: Any) -> None:
    """Mark findings or patterns as suspicious, so that they stay listed.

    Each ID is a finding's, or a pattern's from `patterns --items`. --purpose covers future routines too, but no alarm.
    """
    _add_verdicts("flagged", **arguments)


def _add_verdicts(
    answer: str,
    *,
    subject_ids: tuple[str, ...],
    scope: str,
    purposes: tuple[Purpose, ...],
    app_names: tuple[str, ...],
    note: str,
    database_path: Path,
) -> None:
    if bool(subject_ids) == bool(purposes):
        raise click.UsageError("give either IDs or --purpose")
    if app_names and not purposes:
        raise click.UsageError("--app needs --purpose; an ID already identifies its application")
    if purposes and click.get_current_context().get_parameter_source("scope") != ParameterSource.DEFAULT:
        raise click.UsageError("--for applies only to IDs; use --app to restrict --purpose")
    note = escape_surrogates(note)
    now = get_current_timestamp()
    with open_database(database_path) as api:
        if purposes:
            keys_by_app = api.verdicts.find_app_keys(resolve_app_names(api, app_names) or [ALL_APPS])
            verdicts = [
                build_purpose_verdict(answer, purpose, app, app_key, note=note, time=now)
                for app, app_key in keys_by_app.items()
                for purpose in dict.fromkeys(purposes)
            ]
        else:
            subjects = api.verdicts.find_subjects(subject_ids)
            verdicts = [subject.build_verdict(answer, scope, note, now) for subject in subjects]
        api.verdicts.add_verdicts(verdicts)
    for verdict in verdicts:
        print_message(f"{answer.capitalize()} {format_verdict(verdict)}.")


@verdict_group.command("list")
@database_option
@options.format_options
def list_verdicts(database_path: Path, output_format: str | None) -> None:
    """List the verdicts, oldest first."""
    with open_database(database_path) as api:
        verdicts = api.verdicts.read_verdicts()
    if output_format:
        rows = (
            verdict._asdict() | {"time": verdict.time / SECOND, "purpose": verdict.purpose or None}
            for verdict in verdicts
        )
        write_rows(output_format, Verdict._fields, rows)
    else:
        table_rows = (
            (
                str(verdict.id),
                format_timestamp(verdict.time, with_seconds=False),
                verdict.answer,
                format_verdict(verdict),
                verdict.note,
            )
            for verdict in verdicts
        )
        write_table(("Number>", "Given", "Answer", "About", "Note"), table_rows)


@verdict_group.command("undo")
@click.argument("verdict_id", metavar="[NUMBER]", type=int, required=False)
@database_option
def undo_verdict(verdict_id: int | None, database_path: Path) -> None:
    """Undo the latest verdict, or the one with this NUMBER."""
    with open_database(database_path) as api:
        verdict = api.verdicts.undo_verdict(verdict_id)
    if verdict is None:
        raise UserError(f"there is no verdict {'to undo' if verdict_id is None else verdict_id}")
    print_message(f"No longer {verdict.answer}: {format_verdict(verdict)}.")


@verdict_group.command("export")
@click.argument("file", type=options.PATH_TYPE, default="-")
@database_option
def export_verdicts(file: Path, database_path: Path) -> None:
    """Write the verdicts as TOML."""
    with open_database(database_path) as api:
        export_toml(file, api.verdicts.read_verdicts(), encode_verdicts, decode_verdicts)


@verdict_group.command("import")
@click.argument("file", type=click.File("rb"))
@database_option
def import_verdicts(file: BinaryIO, database_path: Path) -> None:
    """Add the verdicts in a TOML file to the existing ones."""
    verdicts = import_toml(file, decode_verdicts)
    with open_database(database_path, create=True) as api:
        print_message(f"Added {api.verdicts.merge_verdicts(verdicts):,} of {format_count(len(verdicts), 'verdict')}.")


COMMANDS = (verdict_group,)
