"""The `salvage` command."""

from pathlib import Path

import click

from netappmine.cli import options
from netappmine.cli.databases import database_option
from netappmine.cli.output import print_message, show_progress_bar, write_rows, write_table
from netappmine.model.errors import UserError
from netappmine.presentation.formatting import format_count, format_timestamp
from netappmine.store.database import Database
from netappmine.store.salvage import SalvageReport, salvage_database

TABLE_FIELDS = ("table", "kept_rows", "damaged_pages", "dropped_rows")
LIST_COMMANDS_BY_TABLE = {"rules": "block list", "verdicts": "verdict list"}
"""For the tables that hold the user's decisions, the command that shows what was recovered."""


@click.command("salvage")
@database_option
@click.option(
    "-o", "--output", "output_path", type=options.PATH_TYPE, help="Write a new file, and leave the database unchanged."
)
@options.format_options
def run_salvage(database_path: Path, output_path: Path | None, output_format: str | None) -> None:
    """Rebuild a damaged database from what can be read. The original is kept."""
    if not database_path.is_file():
        raise UserError(f"there is no database at {database_path}")
    is_damaged = _is_damaged(database_path)
    with show_progress_bar("Salvaging") as on_progress:
        report = salvage_database(database_path, output_path, on_progress, only_if_lossy=not is_damaged)
    if output_format:
        write_rows(
            output_format, TABLE_FIELDS, (dict(zip(TABLE_FIELDS, table, strict=True)) for table in report.tables)
        )
    else:
        rows = ((name, *(f"{count:,}" for count in counts)) for name, *counts in report.tables)
        write_table(("Table", "Rows kept>", "Damaged pages>", "Rows dropped>"), rows)
    _print_losses(report)
    if output_path:
        print_message(f"Wrote {output_path}.")
    elif report.original_path:
        print_message(
            f"Rebuilt {database_path}. The original is now {report.original_path}; "
            "delete it when you no longer need it."
        )
    else:
        print_message(f"{database_path} is not damaged, and was left as it is.")


def _is_damaged(database_path: Path) -> bool:
    try:
        with Database(database_path, should_migrate=False) as database:
            return bool(database.find_damage())
    except UserError:
        return True


def _print_losses(report: SalvageReport) -> None:
    if not report.has_losses:
        print_message("No rows were lost.")
    if period := report.lost_period:
        count_text = format_count(report.lost_connection_count, "connection")
        print_message(
            f"Lost {count_text} that started from {format_timestamp(period.since)} to {format_timestamp(period.until)}."
        )
    for warning in report.warnings:
        print_message(warning)
    for table in report.tables:
        if table.table in LIST_COMMANDS_BY_TABLE and (table.damaged_page_count or table.dropped_row_count):
            print_message(f"Some {table.table} may be lost; check `netappmine {LIST_COMMANDS_BY_TABLE[table.table]}`.")


COMMANDS = (run_salvage,)
