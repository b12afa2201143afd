"""Format the contents of a tracker or threat list, and the lines that were skipped when it was read."""

from typing import TYPE_CHECKING

from netappmine.presentation.formatting import format_count, format_list

if TYPE_CHECKING:
    from netappmine.model.lists import ListInfo, SkipReason

SKIP_REASONS: dict[SkipReason, str] = {
    "url_pattern": "for certain URLs, or a wildcard pattern",
    "third_party": "only for use within another site's page ($third-party)",
    "conditional": "only for certain sites or request types",
    "cosmetic": "for elements of a page",
    "cancelled": "cancelled by $badfilter",
    "public_suffix": "for a public suffix, which unrelated sites share",
    "not_public": "for a local name, or a private or reserved address",
    "unrecognized": "in no known format",
}


def format_entry_counts(info: ListInfo) -> str:
    counts = {"name": info.name_count, "network": info.network_count, "exception": info.exception_count}
    return format_list([format_count(count, noun) for noun, count in counts.items() if count]) or "no entries"


def format_list_summary(info: ListInfo) -> str:
    """Return the entry counts and the total of skipped lines, as in `2 names; skipped 1 line`."""
    if not info.skipped_counts:
        return format_entry_counts(info)
    return f"{format_entry_counts(info)}; skipped {format_count(info.skipped_count, 'line')}"


def format_skip_reasons(info: ListInfo) -> list[str]:
    """Return one line for each reason for which lines were skipped."""
    lines = []
    for reason, line_count in info.skipped_counts.items():
        example = f", such as {info.first_unrecognized!r}" if reason == "unrecognized" else ""
        lines.append(f"{format_count(line_count, 'line')} {SKIP_REASONS[reason]}{example}")
    return lines
