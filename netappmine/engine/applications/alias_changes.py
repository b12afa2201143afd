"""Validate and store renames, merges and splits."""

from collections.abc import Iterable

from sqlalchemy import Connection

from netappmine.attribution.program_paths import is_program_path
from netappmine.engine.applications.labels import build_names_by_synonym
from netappmine.engine.patterns.pattern_sources import rename_app_in_cache
from netappmine.model.app_aliases import MAX_NAME_LENGTH, AppAlias, AppAliases
from netappmine.model.applications import ALL_APPS, TUNNEL_KEY_PREFIX, UNKNOWN_APP
from netappmine.model.errors import UserError
from netappmine.store import rules, verdicts
from netappmine.store.app_aliases import read_app_aliases, save_display_name, save_merge_target


def rename_app(db_connection: Connection, app: str, new_name: str | None) -> str:
    """Rename `app` to `new_name`, or to its original name if that is None. Return its name afterwards."""
    aliases = read_app_aliases(db_connection)
    alias = _get_alias(aliases, app)
    new_name = alias.original_name if new_name is None else new_name.strip()
    if new_name not in (alias.original_name, alias.name):
        _validate_name(new_name)
        _check_name_is_available(db_connection, aliases, alias, new_name)
    if new_name != alias.name:
        save_display_name(db_connection, alias, new_name)
        rename_app_in_cache(db_connection, alias.name, new_name)
    return new_name


def merge_app(db_connection: Connection, app: str, target: str) -> None:
    aliases = read_app_aliases(db_connection)
    alias = _get_alias(aliases, app)
    target_alias = _get_alias(aliases, target)
    if app == target:
        raise UserError(f"cannot merge {app} into itself")
    if app in aliases.list_merge_targets(target):
        raise UserError(f"cannot merge {app} into {target}, because {target} is merged into {app}")
    if alias.key.startswith(TUNNEL_KEY_PREFIX) != target_alias.key.startswith(TUNNEL_KEY_PREFIX):
        raise UserError(f"cannot merge {app} into {target}: a tunnel's bytes are also those of other applications")
    save_merge_target(db_connection, alias.key, target_alias.key)


def split_apps(db_connection: Connection, apps: Iterable[str]) -> dict[str, str]:
    """Undo the merge of each of `apps`. Return the application that each was merged into, by its name."""
    aliases = read_app_aliases(db_connection)
    targets_by_app = {}
    for app in apps:
        alias = _get_alias(aliases, app)
        if alias.merged_into_key is None:
            hint = "; split one of those that are merged into it" if aliases.list_merged_apps(app) else ""
            raise UserError(f"{app} is not merged into another application{hint}")
        save_merge_target(db_connection, alias.key, None)
        targets_by_app[app] = aliases.by_key[alias.merged_into_key].name
    return targets_by_app


def _get_alias(aliases: AppAliases, app: str) -> AppAlias:
    if app in (ALL_APPS, UNKNOWN_APP.name):
        raise UserError(f"{app} stands for many programs, so it cannot be renamed or merged")
    if app not in aliases.by_name:
        raise UserError(f"there is no application {app!r}")
    return aliases.by_name[app]


def _validate_name(name: str) -> None:
    if not 1 <= len(name) <= MAX_NAME_LENGTH:
        raise UserError(f"a name must have 1 to {MAX_NAME_LENGTH} characters, and this has {len(name):,}")
    if not name.isprintable():
        raise UserError(f"the name {name!r} has a control character or an invisible character")
    if name == ALL_APPS or name.startswith("(") or is_program_path(name):
        raise UserError(f"the name {name!r} is reserved: a name cannot be {ALL_APPS}, start with '(', or be a path")


def _check_name_is_available(db_connection: Connection, aliases: AppAliases, alias: AppAlias, name: str) -> None:
    """A rule or verdict for a program that is not stored also reserves its name, so that it cannot get another."""
    for other_name, owner in (build_names_by_synonym(aliases) | {app: app for app in aliases.by_name}).items():
        if other_name.casefold() == name.casefold() and owner != alias.name:
            raise UserError(f"the name {other_name!r} belongs to another application; to list both as one, merge them")
    references = [(rule.app, rule.app_key) for rule in rules.read_rules(db_connection)]
    for verdict in verdicts.read_verdicts(db_connection):
        references += [(verdict.app, verdict.app_key), (verdict.on_behalf_of, verdict.behalf_key)]
    if any(app == name and key != alias.key for app, key in references):
        raise UserError(f"a rule or a verdict uses the name {name!r} for another program")
