"""The paths of the systemd service's files, and the state that an unprivileged user can read from them."""

import os
import sys
import zlib
from contextlib import suppress
from pathlib import Path

import capture

RUNTIME_DIRECTORY = Path("/usr/local/lib/netappmine")
"""Holds the root-owned copy of the helper's packages and, if necessary, of the interpreter."""
PACKAGES_DIRECTORY = RUNTIME_DIRECTORY / "packages"
FINGERPRINT_PATH = RUNTIME_DIRECTORY / "release"
SYSTEM_UNIT_DIRECTORY = Path("/etc/systemd/system")
USER_UNIT_DIRECTORY = Path("/etc/systemd/user")
OUTDATED_MESSAGE = "the service is from another release"


def get_helper_unit_path(uid: int) -> Path:
    return SYSTEM_UNIT_DIRECTORY / f"netappmine-{uid}@.service"


def has_systemd() -> bool:
    return Path("/run/systemd/system").is_dir()


def is_installed() -> bool:
    """Return whether the service is installed for the current user."""
    return sys.platform == "linux" and get_helper_unit_path(os.getuid()).exists()


def is_outdated() -> bool:
    """Return whether the service runs the helper from a copy that differs from this installation's code."""
    if not is_installed() or str(PACKAGES_DIRECTORY) not in get_helper_unit_path(os.getuid()).read_text():
        return False
    with suppress(OSError):
        return FINGERPRINT_PATH.read_text() != compute_code_fingerprint()
    return True


def compute_code_fingerprint() -> str:
    """Return the CRC-32, in hexadecimal, of the `capture` package's Python sources and BPF objects."""
    package_directory = Path(capture.__file__).parent
    checksum = 0
    for path in sorted([*package_directory.rglob("*.py"), *package_directory.rglob("*.bpf.o")]):
        checksum = zlib.crc32(path.read_bytes(), checksum)
    return f"{checksum:08x}"


def is_lingering_enabled(user_name: str) -> bool:
    """Return whether systemd runs the user's units while the user is logged out."""
    return Path("/var/lib/systemd/linger", user_name).exists()
