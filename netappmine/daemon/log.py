"""The monitor's log file. It never names a host or a program, so `forget` does not need to erase it."""

import logging
import os
import traceback
from contextlib import suppress
from logging.handlers import RotatingFileHandler
from pathlib import Path

from netappmine.store.paths import get_state_path

MAX_LOG_BYTES = 500_000

logger = logging.getLogger("netappmine")
logger.addHandler(logging.NullHandler())


def get_log_path() -> Path:
    return get_state_path("monitor.log")


def open_log() -> None:
    """Start writing `logger` to the log file. If the file cannot be opened, nothing is logged."""
    logging.raiseExceptions = False  # a full disk must not stop the monitor
    with suppress(OSError):
        get_log_path().parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        handler = RotatingFileHandler(get_log_path(), maxBytes=MAX_LOG_BYTES, backupCount=1, encoding="utf-8")
        handler.setFormatter(logging.Formatter(f"%(asctime)s [{os.getpid()}] %(levelname)s %(message)s"))
        logger.addHandler(handler)
        logger.setLevel(logging.INFO)


def log_exception(operation: str, error: BaseException) -> None:
    """Log the type and traceback of `error`. Its message is omitted, because it may quote captured data."""
    frames = "".join(traceback.format_tb(error.__traceback__))
    logger.error("%s failed with %s\n%s", operation, type(error).__name__, frames.rstrip())
