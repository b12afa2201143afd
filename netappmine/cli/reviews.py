"""The detection options that `findings` and `report` share, and running detection with them."""

from contextlib import nullcontext
from pathlib import Path

import click

from netappmine.cli import options
from netappmine.cli.databases import open_database
from netappmine.cli.output import print_message
from netappmine.cli.sources import SourceQuery, show_engine_progress
from netappmine.concepts.time_parsing import parse_duration
from netappmine.model.verdicts import FindingReview
from netappmine.presentation.finding_text import format_failure_warning, format_finding

detection_options = options.combine_decorators(
    options.build_parsed_option(
        "--learn",
        "learning_duration",
        parse=parse_duration,
        metavar="DURATION",
        help="How long to learn for, from the first packet, such as 5d.",
    ),
    click.option(
        "--baseline",
        "baseline_path",
        type=options.PATH_TYPE,
        metavar="DATABASE",
        help="Compare with this known-good history instead.",
    ),
)


def detect_findings(query: SourceQuery, learning_duration: int | None, baseline_path: Path | None) -> FindingReview:
    """Run detection over the whole source, and return the findings within the query's period and applications."""
    if baseline_path and learning_duration is not None:
        raise click.UsageError("--baseline is learned whole, so it takes no --learn")
    with (
        show_engine_progress("Detecting"),
        open_database(baseline_path) if baseline_path else nullcontext() as baseline_api,
    ):
        review = query.api.findings.compute_review(learning_duration, baseline_api.database if baseline_api else None)
    review = review.filter_findings(query.scope.period, query.apps)
    if failed_ids := [finding.id for finding, _ in review.pending_findings if format_finding(finding).error]:
        print_message(f"Warning: {format_failure_warning(failed_ids)}.")
    return review
