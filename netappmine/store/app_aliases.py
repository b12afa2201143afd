"""Read and write the columns of `apps` that the user sets: `display_name` and `merged_into_id`."""

from sqlalchemy import Connection, select, update

from netappmine.model.app_aliases import AppAlias, AppAliases
from netappmine.store.entities import build_current_name
from netappmine.store.schema import apps, rules, verdicts


def read_app_aliases(db_connection: Connection) -> AppAliases:
    targets = apps.alias("targets")
    query = select(*apps.c["key", "name", "path", "display_name"], targets.c.key)
    query = query.outerjoin_from(apps, targets, targets.c.id == apps.c.merged_into_id)
    return AppAliases(map(AppAlias._make, db_connection.execute(query)))


def save_display_name(db_connection: Connection, alias: AppAlias, new_name: str) -> None:
    """Rename the application of `alias`, also in the rules and verdicts that refer to it.

    A verdict without a key matches the current name, so it receives its keys first. A rule without a key matches the
    name of a running program, which a rename does not change, so it stays as it is.
    """
    _add_verdict_keys(db_connection, alias.name)
    display_name = None if new_name == alias.original_name else new_name
    db_connection.execute(update(apps).filter_by(key=alias.key).values(display_name=display_name))
    db_connection.execute(update(rules).filter_by(app_key=alias.key).values(app=new_name))
    db_connection.execute(update(verdicts).filter_by(app_key=alias.key).values(app=new_name))
    db_connection.execute(update(verdicts).filter_by(behalf_key=alias.key).values(on_behalf_of=new_name))


def save_merge_target(db_connection: Connection, app_key: str, target_key: str | None) -> None:
    """Merge the application with `app_key` into that with `target_key`, or split it off if that is None."""
    target_id = db_connection.scalar(select(apps.c.id).filter_by(key=target_key))
    db_connection.execute(update(apps).filter_by(key=app_key).values(merged_into_id=target_id))


def _add_verdict_keys(db_connection: Connection, name: str) -> None:
    """Set the keys of the verdicts that refer to the application `name`, or to a tool that it runs, without a key."""
    app_key, behalf_key = (
        select(apps.c.key).where(build_current_name() == column).scalar_subquery()
        for column in verdicts.c["app", "on_behalf_of"]
    )
    is_about_app = (verdicts.c.app == name) | (verdicts.c.on_behalf_of == name)
    statement = update(verdicts).where(verdicts.c.app_key.is_(None), is_about_app)
    db_connection.execute(statement.values(app_key=app_key, behalf_key=behalf_key))
