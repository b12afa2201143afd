"""Read a source's application roster, and print it in the requested format."""

from collections.abc import Sequence

from netappmine.cli.output import print_message, write_rows
from netappmine.cli.pattern_output import write_overview, write_roster, write_roster_tree
from netappmine.cli.sources import SourceQuery
from netappmine.model.applications import ALL_APPS
from netappmine.model.patterns import DatasetPatterns
from netappmine.presentation.roster import ROSTER_FIELDS, iter_roster_rows


def write_source_roster(query: SourceQuery, overview_results: Sequence[DatasetPatterns] | None = None) -> None:
    """Write the roster. In text form, `overview_results` adds the leading patterns."""
    entries = query.api.queries.read_roster(query.scope, query.apps)
    if query.output_format:
        aliases = query.api.applications.read_aliases()
        nodes = query.api.applications.read_roster_tree(query.scope)
        listed_entries = (entry for entry in entries if entry.app != ALL_APPS or query.apps)
        write_rows(query.output_format, ROSTER_FIELDS, iter_roster_rows(listed_entries, nodes, aliases))
    elif not any(entry.connections for entry in entries):
        print_message("There are no connections to show.")
    elif overview_results is not None:
        write_overview(entries, overview_results, query.scope.classic)
    elif query.apps or query.scope.classic:
        write_roster(entries)
    else:
        write_roster_tree(query.api.applications.read_roster_tree(query.scope))
