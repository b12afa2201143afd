"""Create the manual's screenshots: `xvfb-run -s '-screen 0 2560x1600x24' python -m docs.screenshots`.

With the arguments OUTPUT_DIRECTORY and SOURCE, save every page of SOURCE instead, in both themes and both sizes.
The Now page needs live traffic: its image is `now-light-large.png` from `pytest tests/ui --screenshots DIRECTORY`.
"""

import itertools
import os
import sys
import tempfile
import time
from pathlib import Path

from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QWidget

from netappmine.engine.sources import replay_captures
from netappmine.resources import get_sample_capture_path
from ui.theme import THEME_COLORS, apply_theme
from ui.widgets.flat_style import install_flat_style
from ui.window.main_window import MainWindow

IMAGE_DIRECTORY = Path(__file__).with_name("images")
WINDOW_SIZES = {"small": (760, 540), "large": (1140, 760)}


def save_all_variants(widget: QWidget, path_prefix: Path) -> None:
    """Save `widget` as PATH_PREFIX-THEME-SIZE.png in both themes, and a main window also in both sizes."""
    is_main_window = isinstance(widget, MainWindow)
    path_prefix.parent.mkdir(parents=True, exist_ok=True)
    for theme, size_name in itertools.product(THEME_COLORS, WINDOW_SIZES if is_main_window else ["large"]):
        apply_theme(theme)
        if is_main_window:
            widget.resize(*WINDOW_SIZES[size_name])
        QTest.qWait(100)
        widget.grab().save(f"{path_prefix}-{theme}-{size_name}.png")
    apply_theme("system")


def wait_until_idle(window: MainWindow) -> None:
    while not window.source.is_idle:
        QTest.qWait(20)


def show_page(window: MainWindow, page_name: str, subject: object = None) -> None:
    """Switch to `page_name`, and wait until its data has arrived."""
    wait_until_idle(window)
    window.show_page(page_name, subject)
    QTest.qWait(60)
    wait_until_idle(window)


def open_window(source_path: Path) -> MainWindow:
    window = MainWindow((source_path,))
    window.show()
    return window


def save_manual_images(temporary_directory: Path) -> None:
    database_path = temporary_directory / "office-week.db"
    with replay_captures([get_sample_capture_path()], database_path).api as api:
        api.patterns.save_pattern_cache()
    proxy_window = open_window(get_sample_capture_path().with_name("through-a-proxy.pcapng.gz"))
    week_window = open_window(database_path)
    show_page(proxy_window, "Patterns", "privoxy")
    proxied_pattern_id = proxy_window.page.pattern.compute_id("firefox")
    for window, page_name, subject in (
        (proxy_window, "Patterns", ("firefox", proxied_pattern_id)),
        (week_window, "Applications", "jotter"),
        (week_window, "Changes", None),
        (week_window, "Findings", None),
    ):
        show_page(window, page_name, subject)
        window.grab().save(str(IMAGE_DIRECTORY / f"{page_name.lower()}.png"))
    proxy_window.close()
    week_window.close()


def save_all_pages(output_directory: Path, source_path: Path) -> None:
    window = open_window(source_path)
    for page_name in window.page_names:
        show_page(window, page_name)
        save_all_variants(window, output_directory / page_name.lower())
    window.close()


def main() -> None:
    os.environ["TZ"] = "UTC"
    time.tzset()
    _qt_app = QApplication([])
    install_flat_style()
    apply_theme("light")
    if sys.argv[1:]:
        save_all_pages(output_directory=Path(sys.argv[1]), source_path=Path(sys.argv[2]))
    else:
        with tempfile.TemporaryDirectory() as temporary_directory:
            save_manual_images(Path(temporary_directory))


if __name__ == "__main__":
    main()
