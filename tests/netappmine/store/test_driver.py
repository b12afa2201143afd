from netappmine.model.items import Item
from netappmine.model.rules import Rule
from netappmine.model.search import ConnectionSearch
from netappmine.store import rules
from netappmine.store.database import Database
from netappmine.store.driver import open_cursor
from sample_pcaps.synthesis import PlannedConnection, derive_address
from tests.support.captures import MAILER, START_SECONDS


def test_cursor_with_unread_rows_does_not_hide_later_commits(tmp_path):
    with Database(tmp_path / "a.db", create=True) as reader, Database(tmp_path / "a.db") as writer:
        with reader.open_transaction() as db_connection:
            cursor = open_cursor(db_connection).execute("SELECT name FROM sqlite_master")
            assert cursor.fetchone()
        with writer.open_transaction(write=True) as db_connection:
            rules.save_rule(db_connection, Rule(to="a.example"))
        with reader.open_transaction() as db_connection:
            assert [rule.to for rule in rules.read_rules(db_connection)] == ["a.example"]


def test_search_for_thousands_of_items_stays_within_sqlite_limits(create_history):
    addresses = [derive_address(str(index)) for index in range(3000)]
    excluded_ip = addresses[0]
    history = create_history(PlannedConnection(MAILER, START_SECONDS, ip, is_udp=True) for ip in addresses)
    items = tuple(Item("mailer", "service", ip, "udp", 443, "out") for ip in set(addresses) - {excluded_ip})
    connections = list(history.queries.iter_connections(search=ConnectionSearch(items=items)))
    assert len(connections) == len(addresses) - addresses.count(excluded_ip)
