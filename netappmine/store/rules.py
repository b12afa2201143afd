"""Read and write the `rules` table."""

from sqlalchemy import Connection, delete, insert, select, update

from netappmine.model.rules import Rule
from netappmine.store.schema import rules


def read_rules(db_connection: Connection) -> list[Rule]:
    """Return all rules, oldest first."""
    rows = db_connection.execute(select(*rules.c[Rule._fields]).order_by(rules.c.id)).all()
    return [Rule._make(tuple(value) if isinstance(value, list) else value for value in row) for row in rows]


def save_rule(db_connection: Connection, rule: Rule) -> Rule:
    """Replace the rule with `rule.id`, or insert a new one if that is 0. Return `rule` with its stored id."""
    result = db_connection.execute(insert(rules).prefix_with("OR REPLACE"), rule._asdict() | {"id": rule.id or None})
    return rule._replace(id=result.lastrowid)


def delete_rule(db_connection: Connection, rule_id: int) -> None:
    db_connection.execute(delete(rules).where(rules.c.id == rule_id))


def add_blocked_count(db_connection: Connection, rule_id: int, blocked_count: int, last_blocked_at: int) -> None:
    """Add `blocked_count` connections to the statistics of a rule, and set its `last_blocked_at`."""
    db_connection.execute(
        update(rules)
        .where(rules.c.id == rule_id)
        .values(blocked_count=rules.c.blocked_count + blocked_count, last_blocked_at=last_blocked_at)
    )
