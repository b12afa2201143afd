"""The `--db` option, opening the database that it names, and resolving `--app` names against a database."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from netappmine.cli.options import PATH_TYPE
from netappmine.cli.output import print_message, show_progress_bar
from netappmine.engine.callbacks import EngineCallbacks
from netappmine.model.applications import ALL_APPS
from netappmine.model.errors import UserError
from netappmine.presentation.formatting import MIGRATION_LABEL, format_list
from netappmine.store.paths import get_history_path

if TYPE_CHECKING:
    from netappmine.engine.api import EngineApi

MAX_SUGGESTED_APPS = 8

database_option = click.option(
    "--db",
    "database_path",
    type=PATH_TYPE,
    callback=lambda _context, _parameter, path: path or get_history_path(),
    help="Use this database, not your own history.",
)


def open_database(path: Path, create: bool = False) -> EngineApi:
    """Open the database at `path`, and print its notes. Changes to verdicts and rules reach its monitor."""
    # These take 320 ms and 33 MB, mostly for SQLAlchemy. `pause`, `now`, `block suspend` and a replay's reader
    # process do not need them.
    from netappmine.daemon.ipc.monitor_client import apply_rules, notify_verdicts_changed
    from netappmine.engine.api import EngineApi
    from netappmine.store.database import Database

    if not (create or path.exists()):
        raise UserError(f"there is no database at {path}")
    callbacks = EngineCallbacks(on_verdicts_changed=notify_verdicts_changed, apply_rules=apply_rules)
    with show_progress_bar(MIGRATION_LABEL) as on_progress:
        database = Database(path, create=create and not path.exists(), on_migration_progress=on_progress)
        api = EngineApi(database, callbacks=callbacks)
    print_notes(api)
    return api


def print_notes(api: EngineApi) -> None:
    for note in api.queries.get_notes():
        print_message(note)


def resolve_app_names(
    api: EngineApi, names: Sequence[str], classic: bool = False, include_ancestors: bool = False
) -> list[str]:
    """Return the stored applications that `names` match, each followed by those that are merged into it.

    With `include_ancestors`, an application that has only started others counts as stored.
    """
    if not names:
        return []
    stored_names = api.queries.read_app_names(classic)
    if include_ancestors:
        stored_names = list(dict.fromkeys([*stored_names, *api.queries.read_ancestor_names()]))
    aliases = api.applications.read_aliases()
    matches = [app for name in names for app in _match_app_name(api, name, stored_names)]
    return list(dict.fromkeys(app for match in matches for app in (match, *aliases.list_merged_apps(match))))


def resolve_app_name(api: EngineApi, name: str) -> str:
    """Return the stored application that `name` matches, without those that are merged into it."""
    return _match_app_name(api, name, api.queries.read_app_names())[0]


def _match_app_name(api: EngineApi, name: str, stored_names: Sequence[str]) -> list[str]:
    """Match `name` exactly, or else ignoring case. An original name or a roster's label also matches.

    Raise `UserError`, with suggestions, if it matches nothing.
    """
    apps_by_synonym = {app: app for app in (ALL_APPS, *stored_names)} | api.applications.read_names_by_synonym()
    if name in apps_by_synonym:
        return [apps_by_synonym[name]]
    if matches := [app for synonym, app in apps_by_synonym.items() if synonym.casefold() == name.casefold()]:
        return matches
    suggestions = [app for app in stored_names if name.casefold() in app.casefold()] or stored_names
    hint = f"; there is {format_list(suggestions, MAX_SUGGESTED_APPS)}" if suggestions else ""
    if name in api.queries.read_ancestor_names():
        hint = ", only programs that it has started; `connections` and `profile` select those with --descendants"
    raise UserError(f"there is no application {name!r}{hint}")
