"""Map application names to actors, and actors to their rows."""

from collections.abc import Iterable, Mapping

from sqlalchemy import ColumnElement, Subquery, case, select

from netappmine.model.applications import ALL_APPS, INFERRED_KEY_PREFIX, UNKNOWN_APP, Actor
from netappmine.store.driver import build_in_clause
from netappmine.store.entities import build_current_name
from netappmine.store.schema import actors, apps, programs


def get_app_name(actor: Actor, classic: bool) -> str:
    """Return the name of the application of `actor`. With `classic`, an inferred application counts as unknown."""
    return UNKNOWN_APP.name if classic and actor.app.is_inferred else actor.app.name


def build_app_names(classic: bool) -> Subquery:
    """Return `get_app_name` for each actor, as the columns `actor_id` and `app_name`."""
    name = build_current_name()
    if classic:
        name = case((apps.c.key.op("GLOB")(f"{INFERRED_KEY_PREFIX}*"), UNKNOWN_APP.name), else_=name)
    query = select(actors.c.id.label("actor_id"), name.label("app_name"))
    return query.join_from(actors, apps, apps.c.id == actors.c.app_id).subquery()


def get_actors_of_app(app_name: str, actors_by_id: Mapping[int, Actor], classic: bool = False) -> dict[int, Actor]:
    """Return the application's own actors and those that act for it.

    `*` stands for all actors except tunnels, whose bytes are counted in the connections that they carry.
    """
    if app_name == ALL_APPS:
        return {actor_id: actor for actor_id, actor in actors_by_id.items() if not actor.app.is_tunnel}
    return {
        actor_id: actor
        for actor_id, actor in actors_by_id.items()
        if app_name in (get_app_name(actor, classic), *actor.names[1:])
    }


def get_actors_of_apps(
    app_names: Iterable[str], actors_by_id: Mapping[int, Actor], classic: bool = False
) -> dict[int, Actor]:
    actor_maps = (get_actors_of_app(app_name, actors_by_id, classic) for app_name in app_names)
    return {actor_id: actor for actor_map in actor_maps for actor_id, actor in actor_map.items()}


def build_actor_filter(program_id: ColumnElement[int], actor_ids: Iterable[int]) -> ColumnElement[bool]:
    """Select the rows whose `program_id` belongs to one of `actor_ids`."""
    return program_id.in_(select(programs.c.id).where(build_in_clause(programs.c.actor_id, actor_ids)).correlate(None))
