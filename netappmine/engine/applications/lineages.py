"""Read which applications have started each stored program."""

import json
from collections.abc import Iterator
from itertools import takewhile

from sqlalchemy import Connection, select

from netappmine.attribution.descriptions import is_desktop_application
from netappmine.attribution.grouping import build_lineage
from netappmine.model.app_aliases import AppAliases
from netappmine.model.applications import Application
from netappmine.store import entities
from netappmine.store.schema import programs


def iter_lineages(db_connection: Connection, aliases: AppAliases) -> Iterator[list[str]]:
    """Yield the lineage of each program whose ancestors are known, as the names under which rosters list them."""
    actors = entities.read_actors(db_connection)
    apps_by_key = {app.key: app for actor in actors.values() for app in actor if app}
    query = select(*programs.c["actor_id", "ancestor_keys", "ancestor_chain"]).distinct()
    for actor_id, ancestor_keys, ancestor_chain in db_connection.execute(query.where(programs.c.ancestor_chain != "")):
        if ancestor_keys is None:  # a program from before release 0.3, whose ancestors are matched by name
            stored_ancestors = {aliases.by_key[key].original_name: app for key, app in apps_by_key.items()}
        else:
            apps = filter(None, map(apps_by_key.get, reversed(json.loads(ancestor_keys))))
            stored_ancestors = {app.base_name or app.name: app for app in apps}
        # An ancestor that has made no connection is not stored, and has no key here.
        ancestors = [stored_ancestors.get(name) or Application("", name, None) for name in ancestor_chain.split("\n")]
        app, *parents = build_lineage(actors[actor_id], ancestors, is_desktop_application)
        # An ancestor that only shares its name with a stored application must not be listed as that application.
        distinct_parents = takewhile(lambda parent: parent.key or parent.name not in aliases.by_name, parents)
        yield [aliases.get_listed_name(member.name) for member in (app, *distinct_parents)]
