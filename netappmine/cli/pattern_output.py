"""Print the application roster and mined patterns as text."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice, zip_longest

from netappmine.cli.output import write_heading, write_paragraph, write_table
from netappmine.model.applications import ALL_APPS
from netappmine.model.patterns import DatasetPatterns, Pattern
from netappmine.model.purposes import Purpose
from netappmine.model.roster import RosterNode
from netappmine.model.traffic import RosterEntry
from netappmine.presentation.formatting import format_app_title, format_count, format_list, format_size
from netappmine.presentation.patterns import format_pattern_part, format_pattern_summary, format_patterns_heading
from netappmine.presentation.purposes import format_routine_purposes
from netappmine.presentation.roster import format_node_title
from netappmine.presentation.routines import format_unexplained_traffic

# With these limits, the overview fills about two screens.
MAX_OVERVIEW_APPS = 10
MAX_OVERVIEW_PATTERNS = 18
MAX_ROSTER_DOMAINS = 2
TRAFFIC_HEADINGS = ("Connections>", "Sent>", "Received>", "Busiest domains")


def write_roster(entries: Iterable[RosterEntry]) -> None:
    rows = ((format_app_title(entry.app), f"{entry.patterns:,}", *_format_traffic_cells(entry)) for entry in entries)
    write_table(("Application", "Patterns>", *TRAFFIC_HEADINGS), rows)


def write_roster_tree(nodes: Iterable[RosterNode]) -> None:
    """Print each group with its totals, followed by its children, which are indented."""
    rows = (
        (
            f"  {format_node_title(node)}" if node.group else format_node_title(node),
            f"{node.entry.patterns:,}",
            f"{node.unreviewed_count:,}",
            *_format_traffic_cells(node.entry),
        )
        for node in nodes
    )
    write_table(("Application", "Patterns>", "To review>", *TRAFFIC_HEADINGS), rows)


def _format_traffic_cells(entry: RosterEntry) -> tuple[str, ...]:
    return (
        f"{entry.connections:,}",
        format_size(entry.bytes_out),
        format_size(entry.bytes_in),
        format_list(entry.domains[:MAX_ROSTER_DOMAINS]),
    )


def write_overview(roster: Sequence[RosterEntry], results: Sequence[DatasetPatterns], classic: bool) -> None:
    """Print the busiest applications and their first patterns. The pattern limit is shared out round-robin."""
    write_roster(roster[: MAX_OVERVIEW_APPS + 1])  # the extra row is the total of all applications
    app_results = [result for result in results if result.dataset != ALL_APPS]
    shown_results = sorted(app_results, key=lambda result: not result.patterns)[:MAX_OVERVIEW_APPS]
    pattern_apps = ([result.dataset] * len(result.patterns) for result in shown_results)
    shown_pattern_apps = _take_round_robin(pattern_apps, MAX_OVERVIEW_PATTERNS)
    for result in shown_results:
        _write_app_patterns(
            result, _select_patterns(result.patterns, shown_pattern_apps.count(result.dataset)), classic
        )
    omitted_counts = {
        "more pattern": sum(len(result.patterns) for result in app_results) - len(shown_pattern_apps),
        "more application": len(app_results) - len(shown_results),
    }
    if omissions := [format_count(count, noun) for noun, count in omitted_counts.items() if count]:
        print(f"\n`netappmine patterns` lists {format_list(omissions)}.")


def _select_patterns(patterns: Sequence[Pattern], count: int) -> list[Pattern]:
    """Return `count` patterns in their order, shared out by purpose, so that a browser's sites hide no other."""
    indexes_by_purpose = defaultdict[Purpose | None, list[int]](list)
    for index, pattern in enumerate(patterns):
        indexes_by_purpose[pattern.info.purpose].append(index)
    return [patterns[index] for index in sorted(_take_round_robin(indexes_by_purpose.values(), count))]


def _take_round_robin[T](groups: Iterable[Iterable[T]], count: int) -> list[T]:
    return list(islice((item for items in zip_longest(*groups) for item in items if item is not None), count))


def write_patterns(
    results: Iterable[DatasetPatterns], descriptions: Mapping[str, str | None], classic: bool, with_items: bool
) -> None:
    """Print all patterns of each application. `descriptions` is keyed by application name."""
    for result in results:
        _write_app_patterns(result, result.patterns, classic, with_items or classic, descriptions.get(result.dataset))


def _write_app_patterns(
    result: DatasetPatterns,
    shown_patterns: Sequence[Pattern],
    classic: bool,
    with_items: bool = False,
    description: str | None = None,
) -> None:
    if not result.record_count and not result.connection_count:
        return
    print()
    write_heading(format_app_title(result.dataset), format_patterns_heading(result, classic))
    if description:
        write_paragraph(description, prefix="  ")
    if purposes := format_routine_purposes(result):
        write_paragraph(purposes, prefix="  ")
    for pattern in shown_patterns:
        id_suffix = f" [{pattern.compute_id(result.dataset)}]" if with_items and not classic else ""
        write_paragraph(format_pattern_summary(pattern, result) + id_suffix)
        for part in pattern.parts if with_items else ():
            for item_text in map(str, part.items) if classic else [format_pattern_part(part)]:
                write_paragraph(f"{part.app}: {item_text}", prefix=" " * 8)
    if result.unexplained and len(shown_patterns) == len(result.patterns):
        write_paragraph(f"{format_unexplained_traffic(result.unexplained, not result.patterns)}.", prefix=" " * 4)
