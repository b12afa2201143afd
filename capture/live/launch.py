"""Build the command that runs one of our modules in an isolated interpreter, which is safe to run as root."""

import sys
from importlib.util import find_spec
from pathlib import Path

HELPER_PACKAGES = ("capture", "msgspec", "psutil", "scapy", "cryptography", "_cffi_backend", "typing_extensions")
"""Every package outside the standard library that the helper imports."""

HELPER_MODULES = (
    "capture.live.helper.main",
    "capture.live.helper.capture_loop",
    "capture.live.socket_owners.scanner",
    "capture.live.enforcer.start",
    "capture.live.run.start",
    "capture.live.run.gate_loop",
    "runpy",
    "scapy.arch.linux",
)
"""Importing these loads all the code that the helper and its child processes run on Linux."""

_BOOTSTRAP = "import sys, runpy; sys.path += sys.argv[2:]; runpy.run_module(sys.argv[1], run_name='__main__')"


def find_package_paths() -> list[Path]:
    """Return the directory, or the single file, of each installed package in `HELPER_PACKAGES`."""
    origins = [Path(spec.origin) for name in HELPER_PACKAGES if (spec := find_spec(name)) and spec.origin]
    return [origin.parent if origin.stem == "__init__" else origin for origin in origins]


def build_python_command(
    module: str, python: str = sys.executable, import_directories: list[Path] | None = None
) -> list[str]:
    """Return a command that runs `module`, importing only from the standard library and `import_directories`.

    Environment variables, the working directory and `.pth` files do not affect its imports.
    """
    import_directories = import_directories or [path.parent for path in find_package_paths()]
    return [python, "-ISB", "-c", _BOOTSTRAP, module, *dict.fromkeys(map(str, import_directories))]
