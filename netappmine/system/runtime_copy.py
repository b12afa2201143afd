"""Copy the interpreter and packages to a directory that only root can modify, and check paths for that property."""

import os
import re
import shutil
import stat
import subprocess
import sys
import sysconfig
from pathlib import Path

_find_excluded_names = shutil.ignore_patterns(
    "__pycache__", "site-packages", "dist-packages", "test", "idlelib", "config-*", "_tkinter*", "_test*"
)


def get_interpreter_path() -> Path:
    return Path(sys.executable).resolve()


def get_stdlib_path() -> Path:
    return Path(sysconfig.get_path("stdlib"))


def copy_interpreter(prefix: Path) -> Path:
    """Copy the interpreter, its standard library and its bundled shared libraries. Return the new executable."""
    interpreter_path = get_interpreter_path()
    stdlib_path = get_stdlib_path()
    copy_contents(stdlib_path, prefix / sys.platlibdir / stdlib_path.name)
    extension_paths = [
        path for path in stdlib_path.glob("lib-dynload/*.so") if not _find_excluded_names(path.parent, [path.name])
    ]
    ldd_output = subprocess.run(["ldd", interpreter_path, *extension_paths], capture_output=True, text=True).stdout
    base_prefix = Path(sys.base_prefix).resolve()
    for soname, library_path in set(re.findall(r"(\S+) => (/.*) \(0x", ldd_output)):
        if base_prefix != Path("/usr") and Path(library_path).resolve().is_relative_to(base_prefix):
            copy_contents(Path(library_path), prefix / "lib" / Path(soname).name)
    copied_interpreter_path = prefix / "bin" / interpreter_path.name
    copy_contents(interpreter_path, copied_interpreter_path)
    return copied_interpreter_path


def copy_contents(source: Path, target: Path) -> None:
    """Copy a file or directory tree. Owners and links are not preserved, and each file gets mode 0755 or 0644."""
    if source.is_dir():
        names = [path.name for path in source.iterdir() if path.exists()]
        for name in set(names) - set(_find_excluded_names(source, names)):
            copy_contents(source / name, target / name)
    else:
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, target)
        target.chmod(0o755 if os.access(source, os.X_OK) else 0o644)


def find_non_root_writable_path(path: Path, root: Path = Path("/")) -> Path | None:
    """Return the first of `path` and its ancestors, up to `root`, that a user other than root can modify."""
    for candidate in (path.resolve(), *path.resolve().parents):
        if _is_writable_by_non_root(candidate):
            return candidate
        if candidate == root.resolve():
            break
    return None


def is_trusted_system_path(path: Path) -> bool:
    """Return whether `path` is under /usr or /opt, and only root can modify it, its ancestors and its contents."""
    return (
        any(map(path.resolve().is_relative_to, ("/usr", "/opt")))
        and not find_non_root_writable_path(path)
        and not any(_is_writable_by_non_root(descendant) for descendant in path.rglob("*") if descendant.exists())
    )


def _is_writable_by_non_root(path: Path) -> bool:
    stat_result = path.stat()
    return stat_result.st_uid != 0 or bool(stat_result.st_mode & (stat.S_IWGRP | stat.S_IWOTH))
