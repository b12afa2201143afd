"""Buttons, actions, check boxes and icon views."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QEvent, QObject, QSize, Qt
from PySide6.QtGui import QAction, QIcon, QKeySequence, QPainter, QPaintEvent
from PySide6.QtWidgets import QLineEdit, QPushButton, QToolButton, QWidget

from ui.widgets import icons

type Callback = Callable[[], object]


def create_button(text: str, on_click: Callback) -> QPushButton:
    button = QPushButton(text)
    button.clicked.connect(lambda: on_click())  # the lambda drops Qt's `checked` argument
    return button


def create_action(parent: QObject, text: str, on_trigger: Callback, *shortcuts: str) -> QAction:
    action = QAction(text, parent)
    action.setShortcuts([QKeySequence(shortcut) for shortcut in shortcuts])
    action.triggered.connect(lambda: on_trigger())  # the lambda drops Qt's `checked` argument
    return action


def create_separator(parent: QObject) -> QAction:
    separator = QAction(parent)
    separator.setSeparator(True)
    return separator


def create_action_button(text: str, action: QAction) -> QPushButton:
    """Return a button that triggers `action`. Its tooltip gives the action's shortcut."""
    button = create_button(text, action.trigger)
    shortcut = action.shortcut().toString(QKeySequence.SequenceFormat.NativeText)
    button.setToolTip(f"{action.toolTip()} ({shortcut})")
    return button


def create_search_box(placeholder: str) -> QLineEdit:
    search_box = QLineEdit(placeholderText=placeholder, clearButtonEnabled=True)
    search_box.setAccessibleName(placeholder)
    search_box.setTextMargins(5, 1, 0, 1)
    for clear_button in search_box.findChildren(QToolButton):
        clear_button.setAccessibleName("Clear")
    return search_box


class SymbolButton(QToolButton):
    """A flat button that triggers `action` and shows one of `icons.SYMBOL_PATHS` in the current palette."""

    def __init__(self, symbol: str, action: QAction) -> None:
        super().__init__()
        self._symbol = symbol
        action.setIcon(icons.get_symbol_icon(symbol))
        action.setIconVisibleInMenu(False)
        self.setDefaultAction(action)
        self.setAccessibleName(action.text())
        self.setAutoRaise(True)

    def changeEvent(self, event: QEvent) -> None:
        if event.type() == QEvent.Type.PaletteChange and self.defaultAction():
            self.defaultAction().setIcon(icons.get_symbol_icon(self._symbol))
        super().changeEvent(event)


class IconView(QWidget):
    """Shows a symbol, an application icon or the logo. The icon is fetched at each paint, to follow the palette."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.setFixedSize(QSize(size, size))
        self._get_icon: Callable[[], QIcon] = icons.get_logo_icon

    def show_symbol(self, name: str) -> None:
        """`name` is "logo" or a key of `icons.SYMBOL_PATHS`."""
        self._get_icon = icons.get_logo_icon if name == "logo" else partial(icons.get_symbol_icon, name)
        self.update()

    def show_application(self, app: str) -> None:
        self._get_icon = partial(icons.get_app_icon, app)
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            self._get_icon().paint(painter, self.rect(), Qt.AlignmentFlag.AlignCenter)
