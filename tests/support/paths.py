"""Directories of the checkout."""

from pathlib import Path

PROJECT_ROOT = Path(__file__).parents[2]
SAMPLES_DIRECTORY = PROJECT_ROOT / "sample_pcaps"
SCRIPTS_DIRECTORY = Path(__file__).with_name("scripts")
"""Standalone programs that tests run as separate processes. They import only the standard library."""
