"""Read and write the tables that connections refer to by id: `apps`, `actors`, `programs` and `names`."""

import json
import posixpath
from collections.abc import Iterable, Iterator
from itertools import count

from sqlalchemy import ColumnElement, Connection, FromClause, bindparam, case, func, insert, select, update

from capture.bounded_cache import BoundedCache
from netappmine.model.applications import ALL_APPS, UNKNOWN_APP, Actor, Application, Program, Provenance
from netappmine.model.errors import DamagedDataError
from netappmine.store.driver import build_in_clause, build_in_parameter, compile_sql, open_cursor
from netappmine.store.interning import InternTable
from netappmine.store.schema import actors, apps, names, programs

DEFAULT_CACHE_SIZE = 2048

_PROGRAM_KEY_FIELD_COUNT = Program._fields.index("sha256")
"""The fields before `sha256` identify a program. The others are updated after its row is inserted."""
_PROGRAM_INITIAL_VALUES = Program(first_seen=1 << 62, last_seen=0)[_PROGRAM_KEY_FIELD_COUNT:]
"""An empty time range, which the first `update_seen_times` replaces."""
_PROGRAM_COLUMNS = programs.c[Program._fields]
_APP_COLUMNS = apps.c["id", *Application._fields]

_UPDATE_SEEN_TIMES = compile_sql(
    update(programs)
    .values(
        first_seen=func.min(programs.c.first_seen, bindparam("start")),
        last_seen=func.max(programs.c.last_seen, bindparam("end")),
    )
    .where(programs.c.id == bindparam("program_id"))
)
_SELECT_APP_BY_KEY = compile_sql(select(apps.c.id, apps.c.path).where(apps.c.key == bindparam("key")))
_SELECT_APP_BY_NAME = compile_sql(select(apps.c.id).where(bindparam("name").in_([apps.c.name, apps.c.display_name])))
_INSERT_APP = compile_sql(insert(apps).values({column: bindparam(column.name) for column in _APP_COLUMNS}))
_SELECT_NAMES = compile_sql(select(names).where(build_in_parameter(names.c.id, "ids")))


class RowsById[Row](dict[int, Row]):
    """A missing id means that a stored reference is dangling, so it raises `DamagedDataError`."""

    def __missing__(self, row_id: int) -> Row:
        raise DamagedDataError(f"a connection refers to application, actor or program {row_id}, which is missing")


class EntityRegistry:
    """Returns the id of each actor, program and name, and inserts those that are new.

    It caches up to `cache_size` ids for each table, so discard it after a rollback or a deletion.
    """

    def __init__(self, db_connection: Connection, cache_size: int = DEFAULT_CACHE_SIZE) -> None:
        self._db_connection = db_connection
        self._cursor = open_cursor(db_connection)
        self.name_ids = InternTable(self._cursor, names, key_column_count=1, cache_size=cache_size)
        self._actor_ids = InternTable(self._cursor, actors, key_column_count=2, cache_size=cache_size)
        self._program_ids = InternTable(
            self._cursor,
            programs,
            key_column_count=2 + _PROGRAM_KEY_FIELD_COUNT,  # after `actor_id` and `ancestor_keys`
            cache_size=cache_size,
            initial_values=_PROGRAM_INITIAL_VALUES,
        )
        self._app_ids = BoundedCache[Application, int](cache_size)

    def intern_actor(self, actor: Actor) -> int:
        return self._actor_ids[self._intern_app(actor.app), actor.behalf and self._intern_app(actor.behalf)]

    def intern_program(self, actor_id: int, program: Program, ancestor_keys: str | None = None) -> int:
        return self._program_ids[actor_id, ancestor_keys, *program[:_PROGRAM_KEY_FIELD_COUNT]]

    def update_seen_times(self, time_ranges: Iterable[tuple[int, int, int]]) -> None:
        """Extend each program's first-seen and last-seen times. `time_ranges` has (start, end, program id) tuples."""
        self._cursor.executemany(_UPDATE_SEEN_TIMES, time_ranges)

    def _intern_app(self, app: Application) -> int:
        app_id = self._app_ids.get(app)
        if app_id is None:
            app_id = self._update_app(app) or self._insert_app(app)
            self._app_ids.put(app, app_id)
        return app_id

    def _update_app(self, app: Application) -> int | None:
        """Store the current path of the application with the key of `app`. Return its id, or None if it is new."""
        app_id, stored_path = self._cursor.execute(_SELECT_APP_BY_KEY, (app.key,)).fetchone() or (None, None)
        if app_id and stored_path != app.path:
            self._db_connection.execute(update(apps).where(apps.c.id == app_id).values(path=app.path))
        return app_id

    def _insert_app(self, app: Application) -> int:
        name = next(name for name in _iter_candidate_names(app) if self._is_name_available(name, app))
        base_name = app.base_name or ("" if name == app.name else app.name)
        return self._cursor.execute(_INSERT_APP, (None, app.key, name, app.path, base_name)).lastrowid or 0

    def _is_name_available(self, name: str, app: Application) -> bool:
        if name in (ALL_APPS, UNKNOWN_APP.name):
            return app.key == UNKNOWN_APP.key
        return self._cursor.execute(_SELECT_APP_BY_NAME, (name,)).fetchone() is None


def _iter_candidate_names(app: Application) -> Iterator[str]:
    """Yield unique names for `app` in order of preference: its name, then with its directory, then with a number."""
    yield app.name
    if directory := posixpath.dirname(app.path or ""):
        yield f"{app.name} ({directory})"
    for suffix in count(2):
        yield f"{app.name} ({suffix})"


def build_current_name(app_table: FromClause = apps) -> ColumnElement[str]:
    """Return the name that the user has given an application, or else its original name."""
    return func.coalesce(app_table.c.display_name, app_table.c.name)


def read_actors(
    db_connection: Connection, actor_ids: Iterable[int] | None = None, *, with_original_names: bool = False
) -> dict[int, Actor]:
    """Return the actors with `actor_ids`, or all actors if that is None, by id.

    Detection and erasure set `with_original_names`, so that a rename cannot affect them.
    """
    actor_query = select(actors)
    if actor_ids is not None:
        actor_query = actor_query.where(build_in_clause(actors.c.id, actor_ids))
    actor_rows = db_connection.execute(actor_query).all()
    is_only_renamed = apps.c.display_name.is_not(None) & (apps.c.base_name == "")
    base_name = case((is_only_renamed, apps.c.name), else_=apps.c.base_name)
    current_columns = (apps.c.id, apps.c.key, build_current_name(), apps.c.path, base_name)
    app_query = select(*(_APP_COLUMNS if with_original_names else current_columns))
    if actor_ids is not None:
        app_ids = {app_id for row in actor_rows for app_id in (row.app_id, row.behalf_id)}
        app_query = app_query.where(build_in_clause(apps.c.id, app_ids))
    apps_by_id = RowsById({app_id: Application(*fields) for app_id, *fields in db_connection.execute(app_query)})
    return RowsById(
        {
            actor_id: Actor(apps_by_id[app_id], behalf_id and apps_by_id[behalf_id])
            for actor_id, app_id, behalf_id in actor_rows
        }
    )


def read_app_names(db_connection: Connection, app_keys: Iterable[str]) -> dict[str, str]:
    """Return the current name of each application in `app_keys`, by key. Unknown keys are omitted."""
    query = select(apps.c.key, build_current_name()).where(build_in_clause(apps.c.key, app_keys))
    return dict(db_connection.execute(query).all())


def read_programs(db_connection: Connection, program_ids: Iterable[int]) -> dict[int, Program]:
    query = select(programs.c.id, *_PROGRAM_COLUMNS).where(build_in_clause(programs.c.id, program_ids))
    return RowsById({program_id: Program(*fields) for program_id, *fields in db_connection.execute(query)})


def read_actor_programs(db_connection: Connection, actor_ids: Iterable[int]) -> list[Program]:
    """Return the programs of `actor_ids`, the most recently seen first."""
    query = select(*_PROGRAM_COLUMNS).where(build_in_clause(programs.c.actor_id, actor_ids))
    return [Program(*fields) for fields in db_connection.execute(query.order_by(programs.c.last_seen.desc()))]


def read_latest_programs(db_connection: Connection) -> dict[str, Program]:
    """Return the most recently seen program of each application that has one, by the application's key."""
    # SQLite takes the other columns from the row that has the maximum.
    query = select(apps.c.key, func.max(programs.c.last_seen), *_PROGRAM_COLUMNS).select_from(programs).join(actors)
    query = query.join(apps, apps.c.id == actors.c.app_id).group_by(apps.c.id)
    return {key: Program(*fields) for key, _, *fields in db_connection.execute(query)}


def read_names(db_connection: Connection, name_ids: Iterable[int]) -> dict[int, str]:
    """Return the names by id. Id 0 means no name and is omitted. Any other missing id raises `DamagedDataError`."""
    requested_ids = set(name_ids) - {0}
    names_by_id = dict(open_cursor(db_connection).execute(_SELECT_NAMES, (json.dumps(list(requested_ids)),)))
    if len(names_by_id) < len(requested_ids):
        missing_id = next(iter(requested_ids - names_by_id.keys()))
        raise DamagedDataError(f"a connection refers to name {missing_id}, which is missing")
    return names_by_id


def read_name_ids(db_connection: Connection, requested_names: Iterable[str]) -> dict[str, int]:
    """Return the id of each of `requested_names` that is stored, by name."""
    query = select(names.c.name, names.c.id).where(build_in_clause(names.c.name, requested_names))
    return dict(db_connection.execute(query).all())


def read_programs_without_provenance(db_connection: Connection, after_id: int) -> list[tuple[int, str, str, str, str]]:
    """Return the programs above `after_id` that have a file signature and no origin, in order of id.

    Each tuple has the id, executable, file signature, path and application key.
    """
    query = (
        select(*programs.c["id", "executable", "file_signature", "path"], apps.c.key)
        .join_from(programs, actors)
        .join(apps, apps.c.id == actors.c.app_id)
        .where(programs.c.id > after_id, programs.c.file_signature != "", programs.c.origin.is_(None))
        .order_by(programs.c.id)
    )
    return [tuple(row) for row in db_connection.execute(query)]


def save_provenance(
    db_connection: Connection, executable: str, file_signature: str, path: str | None, provenance: Provenance
) -> None:
    """Store the known fields of `provenance` in every program with this `executable`, `file_signature` and `path`."""
    if values := {name: value for name, value in provenance._asdict().items() if value}:
        statement = update(programs).filter_by(executable=executable, file_signature=file_signature, path=path)
        db_connection.execute(statement.values(values))
