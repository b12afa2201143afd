"""The `replay` command. It imports little at module level, so that its worker process starts to read early."""

from functools import partial
from pathlib import Path

import click

from netappmine.cli import options
from netappmine.cli.output import print_message
from netappmine.cli.sources import SourceQuery, mine_patterns, open_with_progress, warn_if_one_way
from netappmine.daemon.memory import release_free_memory, set_mmap_threshold
from netappmine.engine.sources import replay_captures
from netappmine.model.traffic import QueryScope
from netappmine.presentation.formatting import format_count

LARGE_REPLAY_CONNECTION_COUNT = 200_000
"""Above this, the memory that storing has freed is returned to the system before mining allocates its arrays."""


@click.command("replay")
@options.build_paths_argument("captures", metavar="CAPTURE...", required=True)
@click.option("--db", "database_path", type=options.PATH_TYPE, help="Store the result in this database.")
@options.local_host_options
@options.classic_option
@options.format_options
def run_replay(
    captures: tuple[Path, ...],
    database_path: Path | None,
    local_addresses: tuple[str, ...],
    all_hosts: bool,
    classic: bool,
    output_format: str | None,
) -> None:
    """Mine captures, and print the roster and leading patterns."""
    with open_with_progress(partial(replay_captures, captures, database_path, local_addresses, all_hosts)) as source:
        from netappmine.cli.roster_output import write_source_roster

        if source.added_connection_count > LARGE_REPLAY_CONNECTION_COUNT:
            release_free_memory()
            set_mmap_threshold()
        if database_path and not classic:  # `save_pattern_cache` replaces the cache of any other scope
            source.api.queries.prefetch_roster(QueryScope())
        if database_path:
            source.api.patterns.save_pattern_cache()
        query = SourceQuery(source.api, QueryScope(classic=classic), apps=[], output_format=output_format)
        warn_if_one_way(query)
        results = mine_patterns(query)
        suffix = f" new to {database_path}" if database_path else ""
        connection_count_text = format_count(source.added_connection_count, "connection")
        print_message(f"{format_count(source.packet_count, 'packet')} gave {connection_count_text}{suffix}")
        write_source_roster(query, results)


COMMANDS = (run_replay,)
