from PySide6.QtCore import QUrl

from tests.ui.helpers import MAILER_CONNECTIONS, find_menu_action
from ui.dialogs.manual import CHAPTER_TITLES, ManualDialog


def test_manual_shows_each_chapter_and_follows_an_anchor_link(open_window, save_screenshots):
    window = open_window(MAILER_CONNECTIONS)
    find_menu_action(window, "Manual").trigger()
    manual = window.findChild(ManualDialog)
    save_screenshots(manual, "manual")
    for index, title in enumerate(CHAPTER_TITLES.values()):
        manual.chapter_list.setCurrentRow(index)
        assert manual.browser.toPlainText().startswith(title)
    manual.open_link(QUrl("monitoring.md#permission"))
    assert manual.chapter_list.currentItem().text() == "Monitoring"
    assert manual.browser.textCursor().block().text() == "Permission"
