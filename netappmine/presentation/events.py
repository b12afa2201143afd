"""Convert events to rows, and format a row as a line. Field names are public. Times are seconds."""

from netappmine.concepts.time_units import SECOND
from netappmine.model.events import LOST_EVENT, EventRow
from netappmine.presentation.formatting import escape_control_characters, format_count, format_timestamp

KIND_COLUMN_WIDTH = len("new-application")


def build_event_row(event: str, timestamp: int, app: str | None, summary: str, **fields: object) -> EventRow:
    return {"event": event, "time": timestamp / SECOND, "app": app, "summary": summary, **fields}


def build_lost_row(lost_count: int, timestamp: int) -> EventRow:
    summary = f"{format_count(lost_count, 'event')} could not be delivered, because the reader was too slow."
    return build_event_row(LOST_EVENT, timestamp, None, summary, count=lost_count)


def format_event_message(row: EventRow) -> str:
    """Return the row's summary without control characters. A finding also gets its severity and its id."""
    details = f" (severity {row['severity']}, finding {row['id']})" if "severity" in row else ""
    return escape_control_characters(row["summary"] + details)


def format_event_line(row: EventRow) -> str:
    time_text = format_timestamp(round(row["time"] * SECOND))
    return f"{time_text}  {row['event']:{KIND_COLUMN_WIDTH}}  {format_event_message(row)}"
