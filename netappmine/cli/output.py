"""Write text results to standard output, and messages and progress bars to standard error."""

import shutil
import sys
import textwrap
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import chain, islice
from typing import Any

import click

from netappmine.presentation.formatting import escape_control_characters

RIGHT_ALIGN_SUFFIX = ">"
WIDTH_SAMPLE_ROW_COUNT = 2000
"""Column widths are computed from this many rows, so that a long table is streamed."""
MAX_COLUMN_WIDTH = 45
MAX_PARAGRAPH_WIDTH = 120
PROGRESS_BAR_DELAY_SECONDS = 0.5
PROGRESS_BAR_STEPS = 1000


def print_message(message: str) -> None:
    """Write one line to standard error, with its control characters escaped."""
    with suppress(OSError):  # a monitor can outlive the reader of its standard error
        click.echo(escape_control_characters(message), err=True)


def write_rows(output_format: str, fields: Sequence[str], rows: Iterable[dict[str, Any]]) -> None:
    """Write `rows` as JSON Lines or CSV. `fields` gives the CSV columns."""
    from netappmine.presentation import writers  # loads msgspec (30 ms), which `--help` does not need

    writers.write_rows(sys.stdout, output_format, fields, rows)


def write_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    from netappmine.presentation import writers  # loads msgspec (30 ms), which `--help` does not need

    lines = format_table(headings, rows)
    click.secho(next(lines), bold=True)
    writers.write_lines(sys.stdout, lines)


def format_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> Iterator[str]:
    """Return the lines of a table, with the headings first. A heading that ends in `>` right-aligns its column."""
    escaped_rows = ([escape_control_characters(cell) for cell in row] for row in rows)
    heading_row = [heading.rstrip(RIGHT_ALIGN_SUFFIX) for heading in headings]
    sample_rows = [heading_row, *islice(escaped_rows, WIDTH_SAMPLE_ROW_COUNT)]
    widths = [min(MAX_COLUMN_WIDTH, max(map(len, column))) for column in zip(*sample_rows, strict=True)]
    alignments = [">" if heading.endswith(RIGHT_ALIGN_SUFFIX) else "<" for heading in headings]
    template = "  ".join(f"{{:{alignment}{width}}}" for alignment, width in zip(alignments, widths, strict=True))
    return (template.format(*row).rstrip() for row in chain(sample_rows, escaped_rows))


def write_heading(title: str, subtitle: str = "") -> None:
    click.echo(
        click.style(escape_control_characters(title), bold=True)
        + (f"  {escape_control_characters(subtitle)}" if subtitle else "")
    )


def write_paragraph(text: str, prefix: str = "  - ") -> None:
    """Write `text` after `prefix`: wrapped with a hanging indent in a terminal, and otherwise on one line."""
    width = min(shutil.get_terminal_size().columns, MAX_PARAGRAPH_WIDTH) if sys.stdout.isatty() else sys.maxsize
    indent = " " * len(prefix)
    print(
        textwrap.fill(
            escape_control_characters(text),
            width,
            initial_indent=prefix,
            subsequent_indent=indent,
            break_on_hyphens=False,
        )
    )


@contextmanager
def show_progress_bar(label: str) -> Iterator[Callable[[float], None]]:
    """Yield a callback that takes the completed fraction. The bar appears only in a terminal, and after a delay."""
    show_at = time.monotonic() + PROGRESS_BAR_DELAY_SECONDS
    bar: Any = None
    with ExitStack() as stack:

        def update_bar(fraction: float) -> None:
            nonlocal bar
            if bar is None and time.monotonic() > show_at and sys.stderr.isatty():
                bar = stack.enter_context(click.progressbar(length=PROGRESS_BAR_STEPS, label=label, file=sys.stderr))
            if bar is not None:
                bar.update(int(fraction * PROGRESS_BAR_STEPS) - bar.pos)

        yield update_bar
        if bar is not None:
            update_bar(1)
