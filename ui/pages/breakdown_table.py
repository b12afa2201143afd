"""A table of the traffic by company, by purpose or by country."""

from collections.abc import Iterable
from typing import cast

from PySide6.QtCore import QLocale

from netappmine.model.breakdown import BreakdownEntry, Dimension
from netappmine.model.purposes import PURPOSES, Purpose
from netappmine.presentation.breakdown import format_entry_name
from netappmine.presentation.formatting import format_count, format_size
from ui.pages.page import ConnectionFilter, format_app_name
from ui.widgets.cell_painting import RowStyle
from ui.widgets.colors import ColorRole
from ui.widgets.pills import PURPOSE_GROUP_ROLES
from ui.widgets.table_model import Column
from ui.widgets.table_view import KeyedTableView


def _format_name(entry: BreakdownEntry) -> str:
    if entry.name and entry.by == "purpose":
        return PURPOSES[cast(Purpose, entry.name)].label
    if entry.name and entry.by == "country":
        territory = QLocale.codeToTerritory(entry.name)
        return entry.name if territory == QLocale.Country.AnyTerritory else QLocale.territoryToString(territory)
    return format_entry_name(entry)


def _get_tooltip_lines(entry: BreakdownEntry) -> list[str]:
    return [
        (entry.name or "") if entry.by == "country" else "",
        f"{format_count(entry.connections, 'connection')}, "
        f"{format_size(entry.bytes_out)} sent, {format_size(entry.bytes_in)} received",
        ", ".join(map(format_app_name, entry.apps)),
    ]


class BreakdownTable(KeyedTableView[BreakdownEntry]):
    def __init__(self, dimension: Dimension) -> None:
        columns = (
            Column[BreakdownEntry](
                dimension.capitalize(),
                _format_name,
                tooltip="Where the network is registered, not where the server is" if dimension == "country" else "",
            ),
            Column[BreakdownEntry]("Traffic", lambda entry: format_size(entry.byte_count), "000 MB", numeric=True),
        )
        super().__init__(f"Traffic by {dimension}", columns, lambda entry: entry.name)
        self._dimension = dimension
        self._max_byte_count = 1
        self.get_row_style = self._get_row_style
        self.row_model.get_tooltip_lines = _get_tooltip_lines

    def show_entries(self, entries: Iterable[BreakdownEntry]) -> None:
        """Show those of `entries` that have this table's dimension."""
        rows = [entry for entry in entries if entry.by == self._dimension]
        self._max_byte_count = max([1, *(entry.byte_count for entry in rows if entry.name)])
        self.show_rows(rows)

    def get_connection_filter(self) -> ConnectionFilter:
        """Return the filter for exactly the connections that the current row counts."""
        connection_filter = ConnectionFilter(includes_dns_and_loopback=True)
        entry = self.get_current_row()
        if entry is None:
            return connection_filter
        if entry.by == "purpose":
            return connection_filter._replace(purposes=(cast(Purpose | None, entry.name),))
        title = _format_name(entry) if entry.name else f"{_format_name(entry)} {entry.by}"
        if entry.by == "company":
            return connection_filter._replace(title=title, companies=(entry.name,))
        return connection_filter._replace(title=title, countries=(entry.name,))

    def _get_row_style(self, entry: BreakdownEntry) -> RowStyle:
        """The unknown remainder has no bar, since it would often dwarf the others."""
        if entry.name is None:
            return RowStyle(muted=True)
        role: ColorRole | None = None
        if entry.by == "purpose":
            role = PURPOSE_GROUP_ROLES[PURPOSES[cast(Purpose, entry.name)].group]
        return RowStyle(share=entry.byte_count / self._max_byte_count, share_role=role)
