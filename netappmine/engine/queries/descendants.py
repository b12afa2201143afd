"""Find the programs that an application has started, directly or through other processes."""

import json
from collections.abc import Collection, Mapping

from sqlalchemy import Connection, select

from netappmine.engine.queries.actors import get_actors_of_apps
from netappmine.model.applications import Actor
from netappmine.store.schema import programs


def read_ancestor_names(db_connection: Connection) -> list[str]:
    """Return the name of every application that has started a program, even if it has no connection of its own."""
    chains = db_connection.scalars(select(programs.c.ancestor_chain).distinct())
    return list(dict.fromkeys(name for chain in chains if chain for name in chain.split("\n")))


def read_family_programs(
    db_connection: Connection, app_names: Collection[str], actors_by_id: Mapping[int, Actor], classic: bool
) -> dict[int, int]:
    """Return the actor id of each program of `app_names` and of their descendants, by program id.

    A stored application is matched by its key, since several can have one name. Any other is matched by its name.
    """
    own_actor_ids = get_actors_of_apps(app_names, actors_by_id, classic)
    keys_by_name = {app.name: app.key for actor in actors_by_id.values() for app in actor if app}
    keys = {keys_by_name[name] for name in app_names if name in keys_by_name}
    unstored_names = set(app_names) - keys_by_name.keys()

    def is_descendant(ancestor_keys: str | None, ancestor_chain: str | None) -> bool:
        ancestor_names = (ancestor_chain or "").split("\n")
        if ancestor_keys is None:  # a program from before release 0.3
            return any(name in app_names for name in ancestor_names)
        return not (keys.isdisjoint(json.loads(ancestor_keys)) and unstored_names.isdisjoint(ancestor_names))

    rows = db_connection.execute(select(*programs.c["id", "actor_id", "ancestor_keys", "ancestor_chain"]))
    return {
        program_id: actor_id
        for program_id, actor_id, ancestor_keys, ancestor_chain in rows
        if actor_id in own_actor_ids or is_descendant(ancestor_keys, ancestor_chain)
    }
