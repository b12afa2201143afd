from netappmine.store import schema
from netappmine.store.database import Database
from netappmine.store.driver import open_cursor
from netappmine.store.interning import InternTable


def test_intern_table_returns_the_same_ids_after_eviction():
    keys = [(f"host{index}.example",) for index in range(10)]
    with Database() as database, database.open_transaction(write=True) as db_connection:
        name_ids = InternTable(open_cursor(db_connection), schema.names, key_column_count=1, cache_size=3)
        assert [name_ids[key] for key in keys * 2] == [*range(1, 11)] * 2
        assert name_ids.find_id(("missing.example",)) == 0
        assert len(name_ids) == 3
