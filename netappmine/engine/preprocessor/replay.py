"""Store a replay in one transaction, without the connections that the database already has."""

from collections.abc import Iterable

from capture.connection import Connection
from netappmine.concepts.time_units import MAX_MONITORING_GAP
from netappmine.engine.preprocessor.core import Preprocessor, get_time_span
from netappmine.engine.preprocessor.duplicates import delete_duplicates
from netappmine.engine.preprocessor.inferred_names import name_inferred_apps, read_last_app_id
from netappmine.model.time_periods import Period, merge_periods
from netappmine.store import counters, coverage
from netappmine.store.database import Database

CACHE_SIZE = 50_000


def store_replay(database: Database, batches: Iterable[list[Connection]]) -> int:
    """Return the increase in the stored connection count."""
    with database.open_bulk_transaction() as db_connection:
        last_old_id = counters.read_counter(db_connection, counters.LAST_CONNECTION_ID)
        last_old_app_id = read_last_app_id(db_connection)
        preprocessor = Preprocessor(db_connection, CACHE_SIZE)
        added_count = 0
        spans: list[Period] = []
        for batch in filter(None, batches):
            preprocessor.add_connections(batch)
            preprocessor.flush()
            added_count += len(batch)
            spans += _get_spans(batch)
        name_inferred_apps(db_connection, last_old_app_id)
        spans = merge_periods(spans, MAX_MONITORING_GAP)
        for span in spans:
            if coverage.merge_monitored_period(db_connection, span.since, span.until):
                added_count -= delete_duplicates(db_connection, last_old_id, Period(span.since, span.until + 1))
        if added_count:
            counters.write_counter(db_connection, counters.NEEDS_DETECTION, 1)
        if added_count and last_old_id:
            # Imported here to save a replay into a new database 50 ms of start-up time.
            from netappmine.engine.findings.detection_runner import invalidate_baseline

            invalidate_baseline(db_connection, spans[0].since)
    return added_count


def _get_spans(batch: list[Connection]) -> list[Period]:
    """Return the periods from first packet to last packet that `batch` covers."""
    span = get_time_span(batch)
    if span.until - span.since <= MAX_MONITORING_GAP:
        return [span]
    return merge_periods([Period(connection.start, connection.end) for connection in batch], MAX_MONITORING_GAP)
