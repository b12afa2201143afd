"""Find the system libraries that Qt's wheels need and that are not installed. Qt aborts without them."""

import ctypes
import os
import shutil
import sys

QT_LIBRARY_PACKAGES = {
    "libEGL.so.1": "libegl1",
    "libGL.so.1": "libgl1",
    "libdbus-1.so.3": "libdbus-1-3",
    "libfontconfig.so.1": "libfontconfig1",
    "libglib-2.0.so.0": "libglib2.0-0",
    "libxkbcommon.so.0": "libxkbcommon0",
}
"""The Debian package of each library that Qt needs on Linux, by soname."""
X11_LIBRARY_PACKAGES = {
    "libxkbcommon-x11.so.0": "libxkbcommon-x11-0",
    "libxcb-cursor.so.0": "libxcb-cursor0",
    "libxcb-icccm.so.4": "libxcb-icccm4",
    "libxcb-image.so.0": "libxcb-image0",
    "libxcb-keysyms.so.1": "libxcb-keysyms1",
    "libxcb-randr.so.0": "libxcb-randr0",
    "libxcb-render-util.so.0": "libxcb-render-util0",
    "libxcb-shape.so.0": "libxcb-shape0",
}
"""The Debian package of each additional library that Qt's xcb platform plugin needs, by soname."""


def get_library_install_command() -> str:
    """Return the shell command that installs the missing libraries, or an empty string if none is missing."""
    if sys.platform != "linux":
        return ""
    qt_platform = os.environ.get("QT_QPA_PLATFORM") or ("wayland" if os.environ.get("WAYLAND_DISPLAY") else "xcb")
    required_packages = QT_LIBRARY_PACKAGES | (X11_LIBRARY_PACKAGES if qt_platform == "xcb" else {})
    missing_sonames = [soname for soname in required_packages if not _can_load_library(soname)]
    if not missing_sonames:
        return ""
    if shutil.which("dnf"):
        return "sudo dnf install " + " ".join(f"'{soname}()(64bit)'" for soname in missing_sonames)
    return "sudo apt install " + " ".join(required_packages[soname] for soname in missing_sonames)


def _can_load_library(soname: str) -> bool:
    try:
        ctypes.CDLL(soname)
    except OSError:
        return False
    return True
