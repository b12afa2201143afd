from PySide6.QtCore import Qt

from tests.ui.helpers import WEEK_SAMPLE, show_page, wait_until_idle


def test_applications_page_shows_a_profile_and_opens_the_connections_of_a_destination(open_window, qtbot):
    window = open_window(WEEK_SAMPLE)
    page = show_page(window, "Applications", "jotter")
    assert page.summary_facts.values["Started by"] == "gnome-shell"
    assert "usual hour" in page.summary_facts.values["Last hour"]
    assert page.program_facts.values["First seen"] < page.program_facts.values["Last seen"]
    assert [page.tabs.tabText(index) for index in range(3)] == ["Destinations (2)", "Routines (2)", "Findings (2)"]
    assert [row.key for row in page.roster_table.rows if page.roster_table.columns[0].get_badge(row)] == [
        "jotter",
        "refresh.py",
    ]

    table = page.destination_table
    names = [node.value.name for node in table.rows]
    assert names == ["jotter.example", "sync.jotter.example", "mixpanel.com", "api.mixpanel.com"]
    table.selectRow(0)
    qtbot.keyClick(table, Qt.Key.Key_Space)
    assert len(table.rows) == 3
    qtbot.keyClick(table, Qt.Key.Key_Return)
    wait_until_idle(window)
    assert {connection.host for connection in window.page.table.rows} == {"sync.jotter.example"}

    page.search_box.setText("THUNDER")
    assert page.roster_table.row_model.keys == ["thunderbird"]
