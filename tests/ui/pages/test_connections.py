import csv
import json

from PySide6.QtCore import Qt

from netappmine.concepts.time_units import SECOND
from tests.support.commands import read_json_rows
from tests.support.paths import SAMPLES_DIRECTORY
from tests.ui.helpers import WEEK_SAMPLE, show_page, wait_until_idle
from ui.pages.connections import SORT_COLUMNS


def test_connections_page_fetches_more_rows_sorts_and_searches(open_window):
    window = open_window(WEEK_SAMPLE)
    page = show_page(window, "Connections")
    start_times = [connection.start for connection in page.table.rows]
    assert start_times == sorted(start_times, reverse=True)
    page.table.scrollToBottom()
    wait_until_idle(window)
    assert len(page.table.rows) == 600
    page.table.horizontalHeader().setSortIndicator(SORT_COLUMNS.index("sent"), Qt.SortOrder.DescendingOrder)
    wait_until_idle(window)
    assert page.table.rows[0].bytes_out > 300e6
    for text, expected_apps in (("udp 123", {"chronyd"}), ("COLDSTORE", {"restic"}), ("%", set()), ("' OR 1", set())):
        page.search_box.setText(text)
        wait_until_idle(window)
        assert {connection.app for connection in page.table.rows} == expected_apps


def test_export_equals_the_output_of_the_connections_command(open_window, tmp_path):
    window = open_window(WEEK_SAMPLE)
    page = show_page(window, "Connections")
    page.search_box.setText("thunderbird")
    options = ("--search", "thunderbird", "--reverse", "--fold")
    expected_rows = read_json_rows("connections", SAMPLES_DIRECTORY / WEEK_SAMPLE, *options)
    for file_name in ("out.jsonl", "out.csv"):
        page.export_connections(tmp_path / file_name)
        wait_until_idle(window)
    assert list(map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines())) == expected_rows
    assert len(list(csv.DictReader((tmp_path / "out.csv").read_text().splitlines()))) == len(expected_rows) > 200
    assert page.table.rows[0].start == round(expected_rows[0]["start"] * SECOND)
