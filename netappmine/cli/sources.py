"""Open a command's SOURCE argument (captures or a database) with its filters, and show the engine's progress."""

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import click

from netappmine.cli import options
from netappmine.cli.databases import print_notes, resolve_app_names
from netappmine.cli.output import print_message, show_progress_bar
from netappmine.engine.callbacks import EngineCallbacks, ProgressCallback
from netappmine.engine.sources import OpenedSource, open_source
from netappmine.model.applications import ALL_APPS
from netappmine.model.traffic import QueryScope
from netappmine.presentation.breakdown import format_one_way_warning
from netappmine.presentation.formatting import MIGRATION_LABEL, format_list

if TYPE_CHECKING:
    from netappmine.engine.api import EngineApi
    from netappmine.model.patterns import DatasetPatterns

type SourceOpener = Callable[[ProgressCallback, ProgressCallback, EngineCallbacks], OpenedSource]
"""Takes the callback for reading progress, the callback for migration progress, and the engine's callbacks."""

_progress_callback: ContextVar[ProgressCallback | None] = ContextVar("progress_callback", default=None)


class SourceQuery(NamedTuple):
    """An open source, with the filters and the output format that the command line gave."""

    api: EngineApi
    scope: QueryScope
    apps: list[str]
    """Empty for all applications."""
    output_format: str | None
    """`json`, `csv`, or None for text."""

    def replace_support(self, support: Fraction | None) -> Self:
        return self._replace(scope=self.scope._replace(support=support.as_integer_ratio() if support else None))


def inject_source_query(command: options.CommandFunction) -> options.CommandFunction:
    """Add SOURCE and the shared filters to `command`, and pass them as a `SourceQuery` in its first argument."""

    @options.build_paths_argument("source")
    @click.option("--app", "app_names", metavar="NAME", multiple=True, help="Only this application. Repeatable.")
    @options.period_options
    @options.local_host_options
    @options.classic_option
    @options.format_options
    @functools.wraps(command)
    def run_with_source(
        source: tuple[Path, ...],
        app_names: tuple[str, ...],
        since: int | None,
        until: int | None,
        local_addresses: tuple[str, ...],
        all_hosts: bool,
        classic: bool,
        output_format: str | None,
        **command_options: Any,
    ) -> Any:
        scope = QueryScope(options.build_period(since, until), classic=classic)
        include_ancestors = command_options.get("include_descendants", False)
        if include_ancestors and not app_names:
            raise click.UsageError("--descendants needs --app")
        with open_with_progress(functools.partial(open_source, source, local_addresses, all_hosts)) as opened_source:
            apps = resolve_app_names(opened_source.api, app_names, classic, include_ancestors)
            query = SourceQuery(opened_source.api, scope, apps, output_format)
            warn_if_one_way(query)
            return command(query, **command_options)

    return run_with_source


def warn_if_one_way(query: SourceQuery) -> None:
    if missing_direction := query.api.queries.find_missing_direction(query.scope.period):
        print_message(f"Warning: {format_one_way_warning(missing_direction)}")


@contextmanager
def open_with_progress(opener: SourceOpener) -> Iterator[OpenedSource]:
    """Open a source with progress bars, print its notes, and close it when the block ends."""
    with show_progress_bar("Reading") as on_progress, show_progress_bar(MIGRATION_LABEL) as on_migration_progress:
        source = opener(on_progress, on_migration_progress, EngineCallbacks(on_progress=_forward_progress))
    with source.api:
        print_notes(source.api)
        yield source


@contextmanager
def show_engine_progress(label: str) -> Iterator[None]:
    """Show the engine's progress in a bar with `label` while the block runs."""
    with show_progress_bar(label) as on_progress, _progress_callback.set(on_progress):
        yield


def _forward_progress(_label: str, fraction: float) -> None:
    if on_progress := _progress_callback.get():
        on_progress(fraction)


def mine_patterns(query: SourceQuery) -> list[DatasetPatterns]:
    """Return each application's patterns, by descending record count. Those of all applications together are last."""
    with show_engine_progress("Mining"):
        results = list(query.api.patterns.mine_patterns_by_app(query.scope, query.apps).values())
    if truncated_apps := [result.dataset for result in results if result.is_truncated]:
        print_message(
            f"Warning: mining reached its budget for {format_list(truncated_apps)}, so some patterns are missing"
        )
    return sorted(results, key=lambda result: (result.dataset == ALL_APPS, -result.record_count, result.dataset))
