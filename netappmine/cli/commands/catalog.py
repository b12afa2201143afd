"""The command that shows what the catalog knows about hosts and programs."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import PureWindowsPath
from urllib.parse import urlsplit

import click

from netappmine.catalog.destinations import find_host_match
from netappmine.catalog.loading import get_user_directory
from netappmine.catalog.programs import find_program
from netappmine.catalog.user_files import find_user_file_errors, format_skipped_file
from netappmine.cli import options
from netappmine.cli.output import print_message, write_heading, write_paragraph, write_rows
from netappmine.concepts.hostnames import encode_hostname
from netappmine.model.purposes import PURPOSES

type Row = dict[str, str | bool | None]

LABELS_BY_FIELD = {
    "purpose": "Purpose",
    "company": "Company",
    "product": "Product",
    "class": "Class",
    "description": "Description",
    "if_blocked": "If blocked",
    "pattern": "Matches",
    "file": "File",
    "source": "Source",
}
FIELDS = ("name", "kind", "shared", *LABELS_BY_FIELD)


@click.command("catalog")
@click.argument("names", metavar="[HOST_OR_PROGRAM]...", nargs=-1)
@options.format_options
def show_catalog_entries(names: tuple[str, ...], output_format: str | None) -> int:
    """Show what the catalog knows about hosts and programs.

    Your own catalog files are checked too. The exit status is 1 if one of them is invalid.
    """
    errors = find_user_file_errors()
    for error in errors:
        print_message(f"Error: {format_skipped_file(error)}")
    rows = [dict.fromkeys(FIELDS) | {"name": name} | row for name in names for row in list(_iter_rows(name)) or [{}]]
    if output_format:
        write_rows(output_format, FIELDS, rows)
    else:
        for row in rows:
            _write_row(row)
    if not (names or errors):
        print_message(f"There is no invalid file in {get_user_directory()}. Name a host or program to look it up.")
    return 1 if errors else 0


def _iter_rows(name: str) -> Iterator[Row]:
    """Yield the entry for `name` as a host or URL, and that for `name` as a program or its path."""
    host = _parse_host(name)
    if match := host and find_host_match(host):
        info = match.entry.info
        origin = match.entry.origin
        yield {
            "kind": "host",
            "shared": match.entry.is_shared,
            "purpose": info.purpose,
            "company": info.company,
            "product": info.product,
            "description": info.description,
            "if_blocked": info.if_blocked or (info.purpose and PURPOSES[info.purpose].if_blocked),
            "pattern": match.pattern,
            "file": str(origin.path),
            "source": origin.source,
        }
    # `PureWindowsPath` accepts both kinds of separator.
    if "://" not in name and (program := find_program(PureWindowsPath(name).name)):
        yield {
            "kind": "program",
            "class": program.program_class,
            "description": program.description,
            "file": program.origin and str(program.origin.path),
            "source": program.origin and program.origin.source,
        }


def _parse_host(name: str) -> str | None:
    """Return the host of a URL, of `host:port` or of a bare name, or None if `name` is none of these."""
    with suppress(ValueError):
        return encode_hostname(urlsplit(name if re.match(r"\w+://", name) else f"//{name}").hostname or "")
    return None


def _write_row(row: Row) -> None:
    write_heading(str(row["name"]), str(row["kind"] or "not in the catalog"))
    if row["shared"]:
        write_paragraph("Anyone can have a name under this suffix, so the purpose and company are unknown.", "  ")
    label_width = max(map(len, LABELS_BY_FIELD.values()))
    for field, label in LABELS_BY_FIELD.items():
        if row[field]:
            write_paragraph(str(row[field]), prefix=f"  {label:{label_width}}  ")


COMMANDS = (show_catalog_entries,)
