"""Layout builders and containers, so that the layout of a page reads as a nested list."""

from collections.abc import Mapping
from typing import cast

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QPainter, QPaintEvent, QPalette
from PySide6.QtWidgets import QBoxLayout, QFrame, QLayout, QScrollArea, QTableView, QTabWidget, QWidget

from ui.widgets import colors
from ui.widgets.colors import ColorRole
from ui.widgets.flat_controls import FlatScrollBar

type LayoutContent = QWidget | QLayout | None
"""None is stretchable empty space."""
type LayoutItem = LayoutContent | tuple[LayoutContent, int]
"""Content, optionally with its stretch factor."""

DEFAULT_GAP = 10
CARD_TINT = 0.09
CARD_BORDER_TINT = 0.45


def create_row(*items: LayoutItem, gap: int = DEFAULT_GAP) -> QBoxLayout:
    return _create_box_layout(QBoxLayout.Direction.LeftToRight, items, gap)


def create_column(*items: LayoutItem, gap: int = DEFAULT_GAP) -> QBoxLayout:
    return _create_box_layout(QBoxLayout.Direction.TopToBottom, items, gap)


def _create_box_layout(direction: QBoxLayout.Direction, items: tuple[LayoutItem, ...], gap: int) -> QBoxLayout:
    layout = QBoxLayout(direction)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(gap)
    for item in items:
        content, stretch = item if isinstance(item, tuple) else (item, 0)
        if content is None:
            layout.addStretch(stretch or 1)
        elif isinstance(content, QLayout):
            layout.addLayout(content, stretch)
        else:
            layout.addWidget(content, stretch)
    return layout


def wrap_layout(layout: QLayout) -> QWidget:
    """Return a plain widget that contains `layout`, so that its content can be shown or hidden as one."""
    widget = QWidget()
    widget.setLayout(layout)
    return widget


def create_tabs(accessible_name: str, widgets_by_title: Mapping[str, QWidget]) -> QTabWidget:
    tabs = QTabWidget(documentMode=True)
    tabs.tabBar().setDrawBase(False)
    tabs.tabBar().setAccessibleName(accessible_name)
    for title, widget in widgets_by_title.items():
        tabs.addTab(widget, title)
    return tabs


def set_tab_count(tabs: QTabWidget, index: int, title: str, count: int) -> None:
    tabs.setTabText(index, f"{title} ({count:,})" if count else title)


def create_scroll_area(
    accessible_name: str, layout: QLayout, background: QPalette.ColorRole = QPalette.ColorRole.Base
) -> QScrollArea:
    """Return a frameless area that scrolls `layout` vertically. The default `background` is that of a `Card`."""
    area = QScrollArea(widgetResizable=True)
    area.setAccessibleName(accessible_name)
    area.setFrameShape(QFrame.Shape.NoFrame)
    area.setBackgroundRole(background)
    area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    area.setVerticalScrollBar(FlatScrollBar(background))
    area.setWidget(wrap_layout(layout))
    return area


class Divider(QWidget):
    """A thin horizontal line."""

    def __init__(self) -> None:
        super().__init__()
        self.setFixedHeight(5)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(0, 2, self.width(), 1, colors.get_border_color(self.palette()))


class Card(QWidget):
    """A panel with rounded corners and the palette's base color."""

    def __init__(self, layout: QLayout, margin: int = 12) -> None:
        super().__init__()
        layout.setContentsMargins(margin, margin - 2, margin, margin - 2)
        self.setLayout(layout)
        self._role: ColorRole | None = None

    def set_role(self, role: ColorRole | None) -> None:
        """Tint the card in the color of `role`, or remove the tint."""
        self._role = role
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            if self._role:
                painter.setPen(colors.get_role_tint(self.palette(), self._role, CARD_BORDER_TINT))
                painter.setBrush(colors.get_role_tint(self.palette(), self._role, CARD_TINT))
            else:
                painter.setPen(colors.get_border_color(self.palette()))
                painter.setBrush(self.palette().base())
            painter.drawRoundedRect(QRectF(self.rect()).adjusted(0.5, 0.5, -0.5, -0.5), 7, 7)


def create_table_card(table: QWidget) -> Card:
    """Return a card that contains only `table`. Its margin is narrow, because cells have their own padding."""
    return Card(create_column(table), margin=8)


def create_fitted_table_card(table: QTableView) -> Card:
    """Like `create_table_card`, but the card is never taller than the rows of `table` need."""
    card = create_table_card(table)

    def fit_height() -> None:
        margins = cast(QLayout, card.layout()).contentsMargins()
        rows_height = max(1, table.model().rowCount()) * table.verticalHeader().defaultSectionSize()
        card.setMaximumHeight(rows_height + table.horizontalHeader().height() + margins.top() + margins.bottom())

    table.setMinimumHeight(1)
    table.model().rowsInserted.connect(fit_height)
    table.model().rowsRemoved.connect(fit_height)
    return card
