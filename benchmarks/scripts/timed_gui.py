"""Run the real program. Print `time.monotonic()` at the first paint, and again when the overview has its data.

Usage: timed_gui.py gui SOURCE
"""

import time
from functools import cache

from PySide6.QtWidgets import QApplication

from netappmine.cli import main
from ui.widgets.empty_state import EmptyStateView
from ui.widgets.traffic_chart import TrafficChart


@cache
def print_time_once() -> None:
    print(time.monotonic())


def on_paint(*_: object) -> None:
    print_time_once()


def on_data_loaded(*_: object) -> None:
    print(time.monotonic())
    QApplication.exit()


if __name__ == "__main__":
    # unittest.mock would patch these too, but importing it would add to the measured start-up time.
    EmptyStateView.paintEvent = on_paint  # type: ignore[method-assign]
    TrafficChart.show_traffic = on_data_loaded  # type: ignore[method-assign, assignment]
    main()
