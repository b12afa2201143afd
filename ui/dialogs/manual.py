"""A viewer for the Markdown manual that is installed with the program."""

import re

from PySide6.QtCore import Qt, QUrl
from PySide6.QtGui import QDesktopServices, QImage, QTextCursor, QTextDocument
from PySide6.QtWidgets import QDialog, QListWidget, QTextBrowser, QWidget

from netappmine.resources import get_manual_directory
from ui.widgets.layout import create_row

CHAPTER_TITLES = {
    "window.md": "The window",
    "monitoring.md": "Monitoring",
    "patterns.md": "Patterns",
    "findings.md": "Findings",
    "rules.md": "Rules",
    "run.md": "Running one command",
    "events.md": "Events",
    "answers.md": "Who is talking",
    "commands.md": "Commands",
    "threat-model.md": "Threat model",
    "glossary.md": "Glossary",
}
CHAPTER_FILE_NAMES = list(CHAPTER_TITLES)


class ManualBrowser(QTextBrowser):
    def loadResource(self, resource_type: int, name: QUrl | str) -> object:
        """Scale images down to two thirds of the dialog's width."""
        if resource_type != QTextDocument.ResourceType.ImageResource:
            return super().loadResource(resource_type, name)
        image = QImage(get_manual_directory() / QUrl(name).path())
        width = min(image.width(), self.window().width() * 2 // 3)
        return image.scaledToWidth(width, Qt.TransformationMode.SmoothTransformation)


class ManualDialog(QDialog):
    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("NetAppMine manual")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.chapter_list = QListWidget()
        self.chapter_list.setAccessibleName("Chapters")
        self.chapter_list.addItems(list(CHAPTER_TITLES.values()))
        self.chapter_list.setFixedWidth(self.chapter_list.sizeHintForColumn(0) + 30)
        self.browser = ManualBrowser(openLinks=False)
        self.browser.setAccessibleName("Manual")
        self.browser.document().setDocumentMargin(18)
        self.setLayout(create_row(self.chapter_list, self.browser, gap=0))
        self.resize(parent.size())
        self.chapter_list.currentRowChanged.connect(lambda index: self.open_link(QUrl(CHAPTER_FILE_NAMES[index])))
        self.browser.anchorClicked.connect(self.open_link)
        self.chapter_list.setCurrentRow(0)

    def open_link(self, link: QUrl) -> None:
        """Open a relative link in this dialog, and an absolute link in the desktop's browser."""
        if not link.isRelative():
            QDesktopServices.openUrl(link)
            return
        file_name = link.path()
        if file_name in CHAPTER_TITLES:
            self.chapter_list.setCurrentRow(CHAPTER_FILE_NAMES.index(file_name))
        path = get_manual_directory() / file_name
        if file_name.endswith(".md") and path.is_file():
            self.browser.setSource(QUrl.fromLocalFile(path))
        self._scroll_to_anchor(link.fragment())

    def _scroll_to_anchor(self, anchor: str) -> None:
        """Scroll to the heading whose slug is `anchor`. Qt's Markdown reader creates no anchors for headings."""
        block = self.browser.document().begin()
        while anchor and block.isValid():
            slug = re.sub(r"[^\w -]", "", block.text().lower()).replace(" ", "-")
            if block.blockFormat().headingLevel() and slug == anchor:
                self.browser.moveCursor(QTextCursor.MoveOperation.End)  # scrolling upward puts the heading at the top
                self.browser.setTextCursor(QTextCursor(block))
                return
            block = block.next()
