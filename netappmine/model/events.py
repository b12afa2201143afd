"""The events that the monitor passes to `netappmine events`, to the alarm command and to the journal."""

from typing import Any, Literal, get_args

EventKind = Literal["alarm", "note", "blocked", "new-application", "status"]
EVENT_KINDS: tuple[EventKind, ...] = get_args(EventKind)
LOST_EVENT = "lost"
"""The kind of the notice that replaces dropped events. A subscriber cannot filter it out."""

EventRow = dict[str, Any]
"""An event's public JSON fields: `event`, `time`, `app`, `summary`, and those of its subject."""
