"""Locations of the manual and the sample capture."""

from pathlib import Path

_PACKAGE_DIRECTORY = Path(__file__).parent


def get_manual_directory() -> Path:
    """Return the directory of the manual's Markdown pages."""
    return _get_resource_root() / "docs"


def get_sample_capture_path() -> Path:
    return _get_resource_root() / "sample_pcaps" / "office-week.pcapng.gz"


def _get_resource_root() -> Path:
    """Return the package's `data` directory, which setup.py fills in a wheel, or else the checkout's root."""
    data_directory = _PACKAGE_DIRECTORY / "data"
    return data_directory if data_directory.is_dir() else _PACKAGE_DIRECTORY.parent
