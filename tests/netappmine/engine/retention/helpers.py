"""Shared by the tests of pruning and erasure."""

from capture.process import Process
from netappmine.concepts.time_units import DAY, SECOND
from netappmine.engine.retention.pruning import prune_history
from netappmine.model.search import ConnectionSearch
from sample_pcaps.synthesis import PlannedConnection, derive_address, plan_dns_lookup
from tests.support.captures import START_SECONDS

START_TIME = START_SECONDS * SECOND
DAY_SECONDS = DAY // SECOND
PROXY = Process(2, "/usr/sbin/privoxy")


def plan_proxied_connections(client, start, host, proxies=(PROXY,)):
    """Return a request through a chain of local `proxies`, and the last one's lookup and connection."""
    request = f"CONNECT {host}:443 HTTP/1.1\r\n\r\n".encode()
    planned = []
    for proxy in proxies:
        planned.append(
            PlannedConnection(
                client,
                start,
                "127.0.0.1",
                port=8000 + proxy.pid,
                local_ip="127.0.0.1",
                request=request,
                peer_process=proxy,
            )
        )
        client = proxy
    planned.append(plan_dns_lookup(client, start + 0.01, host, derive_address(host)))
    planned.append(PlannedConnection(client, start + 0.05, derive_address(host), host))
    return [connection._replace(duration=12) for connection in planned]


def run_pruning(history, keep_days=90, max_bytes=10**9, now=START_TIME + 999 * DAY):
    """Run a whole pass, and return the number of connections that it deleted."""
    original_count = count_rows(history, "connections")
    list(prune_history(history.database, now, keep_days, max_bytes))
    return original_count - count_rows(history, "connections")


def run_query(history, query):
    with history.database.open_transaction() as db_connection:
        return [tuple(row) for row in db_connection.exec_driver_sql(query)]


def count_rows(history, table_name):
    return run_query(history, f"SELECT count(*) FROM {table_name}")[0][0]


def read_starts(history, *app_names):
    return [
        connection.start // SECOND
        for connection in history.queries.iter_connections(search=ConnectionSearch(app_names))
    ]


def read_first_contacts(history):
    """Return the first-seen time in seconds after `START_SECONDS`, by application and host."""
    rows = run_query(
        history,
        "SELECT apps.name, names.name, first_contacts.first_seen FROM first_contacts"
        " JOIN actors ON actors.id = actor_id JOIN apps ON apps.id = app_id JOIN names ON names.id = name_id",
    )
    return {(app, host): first_seen // SECOND - START_SECONDS for app, host, first_seen in rows}


def is_text_stored(path, text):
    return any(text.encode() in file.read_bytes() for file in path.parent.glob(f"{path.name}*"))
