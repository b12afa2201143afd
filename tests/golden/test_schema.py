"""The frozen definition of the current format, which the last migration step creates."""

from netappmine.store.database import Database
from netappmine.store.file_header import FORMAT_VERSION
from netappmine.store.migrations.frozen_schemas import get_schema_path

# Tables come first, since indexes and views depend on them. SQLAlchemy creates indexes in no fixed order.
SCHEMA_QUERY = """
SELECT sql FROM sqlite_master WHERE name NOT GLOB 'sqlite_*'
ORDER BY type <> 'table', type, iif(type = 'index', name, rowid)
"""


def test_frozen_schema_equals_the_schema_of_a_new_database(pytestconfig):
    with Database() as database, database.open_transaction() as db_connection:
        statements = db_connection.exec_driver_sql(SCHEMA_QUERY).scalars().all()
    lines = "".join(f"{statement.strip()};\n" for statement in statements).expandtabs(4).splitlines()
    actual = "".join(f"{line.rstrip()}\n" for line in lines if line.strip())
    if pytestconfig.getoption("snapshot"):
        get_schema_path(FORMAT_VERSION).write_text(actual, "utf-8")
    assert actual == get_schema_path(FORMAT_VERSION).read_text("utf-8"), "see tests/golden/README.md"
