"""Format the roster's groups, changes to applications' names and merges, and the progress of a review."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from netappmine.model.app_aliases import AppAliases
from netappmine.model.roster import RosterNode
from netappmine.model.traffic import RosterEntry
from netappmine.presentation.formatting import format_app_title, format_count, format_list

ROSTER_FIELDS = (*RosterEntry._fields, "original_name", "merged_into", "group")
MAX_LISTED_APPS = 6
MERGE_NOTICE = "Each keeps its own rules, verdicts and findings."


def iter_roster_rows(
    entries: Iterable[RosterEntry], nodes: Iterable[RosterNode], aliases: AppAliases
) -> Iterator[dict[str, Any]]:
    """Yield the `ROSTER_FIELDS` of each of `entries`. The counts are the application's own, so that rows add up."""
    groups_by_app = {node.app: node.group for node in nodes}
    for entry in entries:
        alias = aliases.by_name.get(entry.app)
        listed_name = aliases.get_listed_name(entry.app)
        yield entry._asdict() | {
            "original_name": alias.original_name if alias else entry.app,
            "merged_into": None if listed_name == entry.app else listed_name,
            "group": groups_by_app.get(listed_name),
        }


def format_node_title(node: RosterNode) -> str:
    title = format_app_title(node.label)
    return f"{title} +{len(node.merged_apps):,} merged" if node.merged_apps else title


def format_node_fields(node: RosterNode) -> dict[str, str]:
    """Return how `node` is grouped, merged and renamed, by label. Empty values are omitted."""
    children = [app for app in node.apps if app != node.app and app not in node.merged_apps]
    fields = {
        "Original name": node.original_name,
        "Merged with": format_list(node.merged_apps, MAX_LISTED_APPS),
        "Includes": format_list(children, MAX_LISTED_APPS),
    }
    return {label: value for label, value in fields.items() if value}


def format_rename(old_name: str, new_name: str) -> str:
    return f"The name is already {new_name}." if new_name == old_name else f"Renamed {old_name} to {new_name}."


def format_merge(apps: Sequence[str], target: str) -> str:
    return f"Merged {format_list(apps)} into {target}."


def format_split(apps: Sequence[str]) -> str:
    return f"{format_list(apps)} {'is' if len(apps) == 1 else 'are'} listed separately again."


def format_review_progress(unreviewed_count: int, total_unreviewed_count: int, flagged_count: int) -> str:
    """`unreviewed_count` and `flagged_count` are those of one application, and the total is that of all."""
    other_count = total_unreviewed_count - unreviewed_count
    if unreviewed_count:
        text = f"{format_count(unreviewed_count, 'routine')} to review"
        text += f" here, {total_unreviewed_count:,} in all" if other_count > 0 else ""
    elif other_count > 0:
        text = f"Nothing to review here; {other_count:,} elsewhere"
    else:
        text = "Review complete, in all applications"
    return f"{text}. {flagged_count:,} flagged here." if flagged_count else f"{text}."
