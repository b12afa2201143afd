"""A flat variant of Qt's Fusion style, so that buttons, fields and tabs match the cards and tables."""

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPalette
from PySide6.QtWidgets import (
    QApplication,
    QProxyStyle,
    QStyle,
    QStyleOption,
    QStyleOptionButton,
    QStyleOptionProgressBar,
    QWidget,
)

from ui.widgets import colors, icons

Primitive = QStyle.PrimitiveElement
Control = QStyle.ControlElement
State = QStyle.StateFlag
CORNER_RADIUS = 5
OUTLINE_OPACITY = 0.24
TRANSPARENT = QColor(Qt.GlobalColor.transparent)


def install_flat_style() -> None:
    """Replace Fusion, which is Qt's fallback. A desktop's own style stays."""
    if QApplication.style().name() == "fusion":
        QApplication.setStyle(FlatStyle("fusion"))


class FlatStyle(QProxyStyle):
    def drawPrimitive(
        self, element: Primitive, option: QStyleOption, painter: QPainter, widget: QWidget | None = None
    ) -> None:
        if element == Primitive.PE_PanelButtonCommand:
            _paint_button(painter, option)
        elif element == Primitive.PE_FrameLineEdit:
            _paint_box(painter, QRectF(option.rect), TRANSPARENT, _get_outline_color(option), radius=3)
        elif element == Primitive.PE_IndicatorCheckBox and not option.state & State.State_NoChange:
            _paint_check_box(painter, option)
        else:
            super().drawPrimitive(element, option, painter, widget)

    def drawControl(
        self, element: Control, option: QStyleOption, painter: QPainter, widget: QWidget | None = None
    ) -> None:
        if element == Control.CE_TabBarTabShape:
            _paint_tab(painter, option)
        elif isinstance(option, QStyleOptionProgressBar) and option.maximum and not option.textVisible:
            _paint_progress_bar(painter, option)
        else:
            super().drawControl(element, option, painter, widget)


def _paint_box(painter: QPainter, rect: QRectF, fill: QColor, outline: QColor, radius: float = CORNER_RADIUS) -> None:
    painter.save()
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.setPen(outline)
    painter.setBrush(fill)
    painter.drawRoundedRect(rect.adjusted(0.5, 0.5, -0.5, -0.5), radius, radius)
    painter.restore()


def _get_outline_color(option: QStyleOption) -> QColor:
    if option.state & State.State_HasFocus:
        return colors.get_accent_color(option.palette)
    return colors.get_text_color(option.palette, OUTLINE_OPACITY)


def _paint_button(painter: QPainter, option: QStyleOption) -> None:
    palette = option.palette
    fill = palette.color(QPalette.ColorRole.Button)
    if isinstance(option, QStyleOptionButton) and option.features & QStyleOptionButton.ButtonFeature.DefaultButton:
        fill = colors.get_tint_color(palette, colors.SELECTED_TINT)
    if option.state & (State.State_Sunken | State.State_On):
        fill = colors.blend_colors(colors.get_text_color(palette), fill, 0.16)
    elif option.state & State.State_MouseOver and option.state & State.State_Enabled:
        fill = colors.blend_colors(colors.get_text_color(palette), fill, 0.06)
    _paint_box(painter, QRectF(option.rect), fill, _get_outline_color(option))


def _paint_check_box(painter: QPainter, option: QStyleOption) -> None:
    palette = option.palette
    base_color = palette.color(QPalette.ColorRole.Base)
    muted_color = colors.get_muted_graphic_color(palette)
    if option.state & State.State_On:
        fill = colors.get_accent_color(palette) if option.state & State.State_Enabled else muted_color
        _paint_box(painter, QRectF(option.rect), fill, fill, radius=3)
        icons.render_symbol("accepted", base_color, stroke_width=3.5).paint(painter, option.rect.adjusted(1, 1, -1, -1))
    else:
        _paint_box(painter, QRectF(option.rect), base_color, muted_color, radius=3)


def _paint_tab(painter: QPainter, option: QStyleOption) -> None:
    """Underline the selected tab, and the one under the pointer more faintly."""
    if option.state & (State.State_Selected | State.State_MouseOver):
        get_color = colors.get_accent_color if option.state & State.State_Selected else colors.get_border_color
        rect = QRectF(option.rect.left() + 9, option.rect.bottom() - 2, option.rect.width() - 18, 3)
        color = get_color(option.palette)
        _paint_box(painter, rect, color, color, radius=1)


def _paint_progress_bar(painter: QPainter, option: QStyleOptionProgressBar) -> None:
    rect = QRectF(option.rect)
    radius = min(CORNER_RADIUS, rect.height() / 2)
    _paint_box(painter, rect, colors.get_border_color(option.palette), TRANSPARENT, radius)
    if option.progress > 0:
        rect.setWidth(rect.width() * option.progress / option.maximum)
        _paint_box(painter, rect, colors.get_accent_color(option.palette), TRANSPARENT, radius)
