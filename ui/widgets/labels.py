"""Labels, tooltips and menu text that display untrusted text literally, never as markup."""

import html

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QGuiApplication, QPainter, QPaintEvent, QPalette
from PySide6.QtWidgets import QLabel, QSizePolicy

from netappmine.presentation.formatting import escape_control_characters
from ui.widgets import colors


def format_tooltip(*lines: str) -> str:
    """Join the non-empty `lines` as escaped rich text, because Qt would otherwise guess whether they are markup."""
    return f"<qt>{'<br>'.join(html.escape(escape_control_characters(line)) for line in lines if line)}</qt>"


def escape_menu_text(text: str) -> str:
    """Escape control characters, and ampersands, which mark a mnemonic in a menu."""
    return escape_control_characters(text).replace("&", "&&")


class WrappingLabel(QLabel):
    """A plain-text label that wraps words and can be selected with the mouse."""

    def __init__(self, text: str = "", *, scale: float = 1, bold: bool = False, muted: bool = False) -> None:
        super().__init__()
        self._is_muted = muted
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setWordWrap(True)
        self.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setMinimumWidth(1)
        font = self.font()
        font.setPointSizeF(font.pointSizeF() * scale)
        font.setBold(bold)
        self.setFont(font)
        self.setText(text)

    def setText(self, text: str) -> None:
        escaped_text = escape_control_characters(text)
        if escaped_text != self.text():  # setting the same text would clear the selection
            super().setText(escaped_text)

    def paintEvent(self, event: QPaintEvent) -> None:
        if self._is_muted:  # set here, because the color follows the theme
            palette = QPalette()
            palette.setColor(self.foregroundRole(), colors.get_muted_text_color(QGuiApplication.palette()))
            self.setPalette(palette)
        super().paintEvent(event)


class ElidedLabel(WrappingLabel):
    """A single-line label. It elides text with spaces at the end, and a name or a path in the middle."""

    def __init__(self, text: str = "", *, scale: float = 1, bold: bool = False, muted: bool = False) -> None:
        super().__init__(text, scale=scale, bold=bold, muted=muted)
        self.setWordWrap(False)
        self.setTextInteractionFlags(Qt.TextInteractionFlag.NoTextInteraction)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)

    def sizeHint(self) -> QSize:
        return super().sizeHint() + QSize(2, 0)

    def paintEvent(self, event: QPaintEvent) -> None:
        elide_mode = Qt.TextElideMode.ElideRight if " " in self.text() else Qt.TextElideMode.ElideMiddle
        elided_text = self.fontMetrics().elidedText(self.text(), elide_mode, self.width())
        self.setToolTip(format_tooltip(self.text()) if elided_text != self.text() else "")
        palette = self.palette()
        with QPainter(self) as painter:
            painter.setPen(colors.get_muted_text_color(palette) if self._is_muted else colors.get_text_color(palette))
            painter.drawText(self.rect(), int(self.alignment()), elided_text)


def create_section_label(title: str) -> ElidedLabel:
    """Return the heading of a part of a card."""
    return ElidedLabel(title, bold=True, muted=True)
