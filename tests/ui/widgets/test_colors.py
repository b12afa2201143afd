import pytest
from PySide6.QtGui import QColor, QPalette

from ui.theme import create_palette
from ui.widgets import colors
from ui.widgets.colors import ColorRole


@pytest.mark.parametrize("highlight", ["#15539e", "#3daee9", "#e95420", "#ffee00", "#202020"])
@pytest.mark.parametrize("theme", ["system", "light", "dark"])
def test_graphics_and_text_reach_their_contrast_on_every_background(qapp, theme, highlight):
    palette = create_palette(theme).resolve(qapp.palette())
    palette.setColor(QPalette.ColorRole.Highlight, QColor(highlight))
    for get_color, min_contrast in (
        (colors.get_accent_color, 3),
        (colors.get_muted_graphic_color, 3),
        (colors.get_muted_text_color, 4.5),
        (colors.get_text_color, 4.5),
    ):
        for background in colors.get_background_colors(palette):
            assert colors.compute_contrast_ratio(get_color(palette), background) >= min_contrast
    for role in ColorRole:
        for background in colors.get_background_colors(palette):
            assert colors.compute_contrast_ratio(colors.get_role_color(palette, role), background) >= 3
        for filled in (False, True):
            assert colors.compute_contrast_ratio(*colors.get_role_color_pair(palette, role, filled)) >= 4.5


@pytest.mark.parametrize("theme", ["system", "light", "dark"])
def test_roles_have_distinct_colors_and_sent_differs_from_received_in_lightness(qapp, theme):
    palette = create_palette(theme).resolve(qapp.palette())
    role_colors = {role: colors.get_role_color(palette, role) for role in ColorRole}
    assert len({color.name() for color in role_colors.values()}) == len(ColorRole)
    assert colors.compute_contrast_ratio(role_colors[ColorRole.SENT], role_colors[ColorRole.RECEIVED]) >= 1.4


@pytest.mark.parametrize(("color", "expected_ratio"), [("black", 21), ("#767676", 4.54)])
def test_contrast_ratio_on_white_equals_the_wcag_value(color, expected_ratio):
    assert round(colors.compute_contrast_ratio(QColor(color), QColor("white")), 2) == expected_ratio
