"""The `report` command."""

from pathlib import Path

import click

from netappmine.cli import options
from netappmine.cli.output_files import write_output_file
from netappmine.cli.reviews import detect_findings, detection_options
from netappmine.cli.sources import SourceQuery, inject_source_query, mine_patterns
from netappmine.presentation.report import is_report


@click.command("report")
@inject_source_query
@detection_options
@click.option("-o", "--output", "output_path", type=options.PATH_TYPE, default="-", help="Write to this file.")
def write_report(
    query: SourceQuery, learning_duration: int | None, baseline_path: Path | None, output_path: Path
) -> None:
    """Write findings, applications and patterns as one self-contained HTML page."""
    if query.output_format:
        raise click.UsageError(f"the report is HTML; for --{query.output_format}, use findings, apps and patterns")
    review = detect_findings(query, learning_duration, baseline_path)
    html = query.api.exports.render_report(query.scope, query.apps, review, mine_patterns(query))
    write_output_file(output_path, html, is_report)


COMMANDS = (write_report,)
