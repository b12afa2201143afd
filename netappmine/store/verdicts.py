"""Read and write the `verdicts` table. A verdict never replaces a row, so deleting it restores the earlier ones."""

from collections.abc import Iterable

from sqlalchemy import Connection, delete, insert, select

from netappmine.model.verdicts import Verdict
from netappmine.store.schema import verdicts


def read_verdicts(db_connection: Connection) -> list[Verdict]:
    """Return all verdicts, oldest first."""
    rows = db_connection.execute(select(*verdicts.c[Verdict._fields]).order_by(verdicts.c.id)).all()
    return [Verdict(*row)._replace(kinds=tuple(row.kinds), destinations=tuple(row.destinations)) for row in rows]


def add_verdicts(db_connection: Connection, new_verdicts: Iterable[Verdict]) -> None:
    """Insert `new_verdicts`. One whose id is 0 gets a new id."""
    if rows := [verdict._asdict() | {"id": verdict.id or None} for verdict in new_verdicts]:
        db_connection.execute(insert(verdicts), rows)


def delete_verdict(db_connection: Connection, verdict_id: int) -> None:
    db_connection.execute(delete(verdicts).where(verdicts.c.id == verdict_id))
