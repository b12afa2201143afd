from PySide6.QtCore import Qt

from ui.widgets.labels import WrappingLabel, format_tooltip


def test_format_tooltip_escapes_markup():
    assert format_tooltip("<img src=x>") == "<qt>&lt;img src=x&gt;</qt>"


def test_label_displays_markup_as_plain_text(qapp):
    assert WrappingLabel("<b>x</b>").textFormat() == Qt.TextFormat.PlainText
