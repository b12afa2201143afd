"""Locate and validate cgroup v2 directories on Linux."""

from pathlib import Path

from capture.errors import CaptureError


def find_cgroup_root() -> str | None:
    """Return the mount point of the cgroup v2 hierarchy, or None if it is not mounted."""
    return next(iter(list_cgroup_mounts()), None)


def list_cgroup_mounts() -> list[str]:
    """Return every mount point of the cgroup v2 hierarchy."""
    mounts = (line.split(" ") for line in Path("/proc/self/mounts").read_text(errors="replace").split("\n")[:-1])
    return [mount_point for _, mount_point, filesystem_type, *_ in mounts if filesystem_type == "cgroup2"]


def validate_cgroup(cgroup: str) -> str:
    """Return the resolved path of `cgroup`. Raise `CaptureError` unless it is a cgroup v2 directory.

    The path comes from an unprivileged client and is opened as root, so no other path may be accepted.
    """
    root = find_cgroup_root()
    if root and "\0" not in cgroup:
        path = Path(cgroup).resolve()
        if path.is_relative_to(root) and path.is_dir():
            return str(path)
    raise CaptureError(f"{cgroup} is not a cgroup v2 directory")
