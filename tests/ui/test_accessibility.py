"""What a screen reader gets from the charts and tables of every page."""

import pytest
from PySide6.QtGui import QAccessible

from netappmine.engine.sources import replay_captures
from tests.support.paths import SAMPLES_DIRECTORY
from tests.ui.helpers import WEEK_SAMPLE, show_page
from ui.widgets.chart import Chart
from ui.widgets.table_model import ACCESSIBLE_TEXT_ROLE
from ui.widgets.table_view import KeyedTableView


def read_accessible_text(widget, kind):
    return QAccessible.queryAccessibleInterface(widget).text(kind)


def iter_chart_cell_texts(table):
    """Yield the accessible text of each cell that paints a chart or a pill."""
    for column_index, column in enumerate(table.columns):
        for row_index, row in enumerate(table.rows):
            if column.list_pills(row) or (column.get_sparkline and any(column.get_sparkline(row))):
                yield column.title, table.model().index(row_index, column_index).data(ACCESSIBLE_TEXT_ROLE)


@pytest.mark.linux
def test_every_chart_of_every_page_has_text_for_screen_readers(open_window, monitor):
    replay_captures([SAMPLES_DIRECTORY / WEEK_SAMPLE], monitor.database_path).api.database.close()
    monitor.set_state("watching")
    window = open_window(monitor=monitor)
    window.resize(1600, 1000)
    chart_classes = set()
    chart_column_titles = set()
    for page_name in window.page_names:
        page = show_page(window, page_name)
        for chart in filter(Chart.isVisible, page.findChildren(Chart)):
            chart_classes.add(type(chart).__name__)
            assert read_accessible_text(chart, QAccessible.Text.Name), (page_name, chart)
            assert read_accessible_text(chart, QAccessible.Text.Description), (page_name, chart)
        for table in page.findChildren(KeyedTableView):
            assert read_accessible_text(table, QAccessible.Text.Name), (page_name, table)
            for title, text in iter_chart_cell_texts(table):
                chart_column_titles.add(title)
                assert text, (page_name, title)
    assert chart_classes >= {"TrafficChart", "EvidenceChart", "ScoreMeter", "ProcessTree", "HourHeatmap"}
    assert len(chart_column_titles) >= 3
