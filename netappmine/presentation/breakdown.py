"""Format traffic totals by company, purpose and country, and the warning that they lack a direction."""

from netappmine.model.breakdown import BreakdownEntry, Dimension
from netappmine.model.traffic import MissingDirection

UNKNOWN_LABELS: dict[Dimension, str] = {"company": "Unknown", "purpose": "Unknown", "country": "Local or unknown"}


def format_entry_name(entry: BreakdownEntry) -> str:
    return entry.name or UNKNOWN_LABELS[entry.by]


def format_one_way_warning(missing_direction: MissingDirection) -> str:
    return (
        f"only one direction was captured: no connection has any {missing_direction} bytes, "
        "so totals and findings are incomplete"
    )
