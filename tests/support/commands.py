"""Run the `netappmine` command in a subprocess."""

import json
import os
import subprocess
import sys

NETAPPMINE_COMMAND = [sys.executable, "-m", "netappmine"]
COMMAND_TIMEOUT_SECONDS = 120

WITHOUT_DAC_OVERRIDE = ["setpriv", "--bounding-set=-dac_override"] if os.name == "posix" and not os.geteuid() else []
"""A command prefix under which file permissions restrict writes even if the tests run as root."""


def run_netappmine(*arguments, **options):
    """`options` go to `subprocess.run`. Output is captured as text, or as bytes if there is `input`."""
    options.setdefault("text", "input" not in options)
    command = [*NETAPPMINE_COMMAND, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, timeout=COMMAND_TIMEOUT_SECONDS, **options)


def read_json_rows(*arguments, **options):
    """Run a command with `--json`, assert that it succeeds, and return its rows."""
    result = run_netappmine(*arguments, "--json", **options)
    assert result.returncode == 0, result.stderr
    return [json.loads(line) for line in result.stdout.splitlines()]
