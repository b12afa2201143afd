"""Arrange the roster in groups, with merged applications combined."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from netappmine.engine.applications.labels import build_labels
from netappmine.engine.queries.profiles import ProfileReader
from netappmine.model.app_aliases import AppAliases
from netappmine.model.applications import ALL_APPS
from netappmine.model.patterns import Pattern
from netappmine.model.roster import RosterNode
from netappmine.model.traffic import RosterEntry


def build_flat_nodes(roster: Iterable[RosterEntry]) -> list[RosterNode]:
    return [RosterNode(entry, label=entry.app, apps=(entry.app,)) for entry in roster]


def build_nodes(
    roster: Sequence[RosterEntry], groups_by_child: Mapping[str, str], aliases: AppAliases, reader: ProfileReader
) -> list[RosterNode]:
    """Return the tree of the applications in `roster`, without routine counts.

    `*` is first. Groups, and the children of each, are in descending order of record count.
    """
    entries_by_app = {entry.app: entry for entry in roster}
    labels = build_labels(aliases)

    def build_node(name: str, children: Sequence[RosterNode] = (), group: str | None = None) -> RosterNode:
        alias = aliases.by_name.get(name)
        merged_apps = tuple(aliases.list_merged_apps(name))
        apps = (*([name] if alias else []), *merged_apps, *(app for child in children for app in child.apps))
        record_count = sum(entries_by_app[app].records for app in apps if app in entries_by_app)
        return RosterNode(
            entry=reader.read_combined_entry(name, apps, entries_by_app.get(name))._replace(records=record_count),
            label=labels.get(name, name),
            apps=apps,
            merged_apps=merged_apps,
            group=group,
            original_name=alias.original_name if alias and alias.display_name else None,
        )

    children_by_group: defaultdict[str, list[RosterNode]] = defaultdict(list)
    for name in {aliases.get_listed_name(app) for app in entries_by_app} - {ALL_APPS}:
        group = groups_by_child.get(name)
        children_by_group[group or name] += [build_node(name, group=group)] if group else []
    nodes = build_flat_nodes(entry for entry in roster if entry.app == ALL_APPS)
    for root in _sort_nodes(build_node(name, _sort_nodes(children)) for name, children in children_by_group.items()):
        nodes += [root, *_sort_nodes(children_by_group[root.app])]
    return nodes


def add_routine_counts(nodes: Iterable[RosterNode], routines: Sequence[Pattern]) -> list[RosterNode]:
    """Count, for each of `nodes`, the `routines` that its applications take part in or that their tools lead."""
    indexes_by_app = defaultdict(set)
    for index, routine in enumerate(routines):
        for app in (ALL_APPS, routine.parts[0].on_behalf_of, *(part.app for part in routine.parts)):
            indexes_by_app[app].add(index)
    unreviewed_indexes = {index for index, routine in enumerate(routines) if routine.needs_review}
    counted_nodes = []
    for node in nodes:
        indexes = {index for app in node.apps for index in indexes_by_app[app]}
        entry = node.entry._replace(patterns=len(indexes))
        counted_nodes.append(node._replace(entry=entry, unreviewed_count=len(indexes & unreviewed_indexes)))
    return counted_nodes


def _sort_nodes(nodes: Iterable[RosterNode]) -> list[RosterNode]:
    return sorted(nodes, key=lambda node: (-node.entry.records, -node.entry.connections, node.app))
