import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QGuiApplication

from ui.widgets.table_model import Column
from ui.widgets.table_view import KeyedTableView

COLUMNS = [
    Column("Name", lambda row: str(row[0])),
    Column("Count", lambda row: str(row[1]), "000", sort_key=lambda row: row[1]),
]


@pytest.fixture
def table(qtbot):
    table = KeyedTableView("Test", COLUMNS, lambda row: row[0])
    qtbot.addWidget(table)
    table.resize(300, 300)
    with qtbot.waitExposed(table):
        table.show()
    return table


def test_show_rows_keeps_rows_with_duplicate_keys(table):
    table.show_rows([("a", 1), ("a", 2)])
    table.show_rows([("b", 0), ("a", 1), ("a", 2)])
    assert table.rows == [("b", 0), ("a", 1), ("a", 2)]


def test_current_row_keeps_its_position_when_rows_are_inserted_above(table):
    table.show_rows((key, 0) for key in range(100))
    table.selectRow(50)
    table.scrollTo(table.currentIndex())
    position = table.rowViewportPosition(50)
    table.show_rows((key, 1) for key in range(-30, 100))
    assert table.get_current_row() == (50, 1)
    assert table.rowViewportPosition(80) == position


def test_unscrolled_table_shows_rows_inserted_at_the_top(table):
    table.show_rows((key, 0) for key in range(100))
    table.show_rows((key, 0) for key in range(-5, 100))
    assert table.rowAt(0) == 0


def test_removing_the_current_row_clears_the_selection(table):
    table.show_rows([("a", 1), ("b", 2)])
    table.selectRow(0)
    table.show_rows([("b", 2)])
    assert table.get_current_row() is None


def test_sort_indicator_sorts_by_the_sort_key_of_the_column(table):
    table.show_rows([("a", 2), ("b", 10), ("c", 1)])
    table.horizontalHeader().setSortIndicator(1, Qt.SortOrder.DescendingOrder)
    assert [name for name, _ in table.rows] == ["b", "a", "c"]


def test_copy_selection_escapes_formulas_and_control_characters(table):
    table.show_rows([("=<b>x</b>\u202e\t", 1)])
    table.selectRow(0)
    table.copy_selection()
    assert QGuiApplication.clipboard().text() == "'=<b>x</b>\\u202e\\t\t1"
