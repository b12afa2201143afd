import pytest
from PySide6.QtCore import Qt

from ui.widgets import colors, pills
from ui.widgets.colors import ColorRole
from ui.widgets.table_model import Column, create_pill_column
from ui.widgets.table_view import KeyedTableView


@pytest.fixture
def table(qtbot):
    columns = [
        Column("Host", lambda row: row[0], get_pills=lambda row: [None, pills.BLOCKED_PILL]),
        create_pill_column("Purpose", lambda row: pills.get_purpose_pills(row[1]), "Connectivity check"),
    ]
    table = KeyedTableView("Hosts", columns, lambda row: row[0])
    qtbot.addWidget(table)
    table.resize(400, 100)
    table.show_rows([("very-long-name." * 20, ("ads", None, "telemetry", "ads"))])
    return table


def test_screen_readers_get_the_text_of_pills(table):
    texts = [table.row_model.index(0, column).data(Qt.ItemDataRole.AccessibleTextRole) for column in (0, 1)]
    assert texts == ["very-long-name." * 20 + ", Blocked", "Telemetry, Advertising"]


def test_pills_are_painted_even_beside_text_that_is_too_long(table):
    image = table.grab().toImage()
    painted_rgbs = {image.pixel(x, y) for x in range(image.width()) for y in range(image.height())}
    for role, filled in ((ColorRole.BLOCKED, True), (ColorRole.TRACKING, False)):
        _, background_color = colors.get_role_color_pair(table.palette(), role, filled)
        assert background_color.rgb() in painted_rgbs
