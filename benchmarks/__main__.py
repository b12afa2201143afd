"""Run each named benchmark in its own process, or those in `DEFAULT_BENCHMARKS`.

Usage: xvfb-run uv run --with pyfim python -m benchmarks [NAME]...
"""

import subprocess
import sys

DEFAULT_BENCHMARKS = (
    "replay",
    "storage",
    "commands",
    "catalog",
    "features",
    "scale",
    "window",
    "findings",
    "mining",
    "live",
    "memory",
    "rules",
    "run",
    "events",
    "floods",
    "crashes",
    "faults",
)

for name in sys.argv[1:] or DEFAULT_BENCHMARKS:
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=True)
