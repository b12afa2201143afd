"""Determine which package installed a program, and whether its file is unmodified.

This hashes files and runs package managers, so call it from a background thread.
"""

import gzip
import hashlib
import os
import re
import shutil
import stat
import subprocess
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from capture.process import DELETED_SUFFIX, read_file_signature
from netappmine.model.applications import Provenance

PACKAGE_QUERY_TIMEOUT_SECONDS = 20
PACMAN_DATABASE = Path("/var/lib/pacman/local")

# These package managers install into read-only directories, so a file at such a path is unmodified.
_IMMUTABLE_STORES = (
    ("snap", re.compile(r"(?:/var/lib/snapd)?/snap/([^/]+)/")),
    ("nix", re.compile(r"/nix/store/[0-9a-z]{32}-([^/]+)/")),
)
_DPKG_DIVERSION = re.compile(
    r"(?:local diversion|diversion by (?P<package>\S+)) from: (?P<source>.*)\n.*? to: (?P<target>.*)\n"
)
_RPM_ALGORITHMS_BY_DIGEST_LENGTH = {32: "md5", 40: "sha1", 128: "sha512"}
_SUMMARY_QUERIES = {
    "dpkg": (("dpkg-query", "--show", "--showformat", "${Package}\t${binary:Summary}\n"), r"^(\S+)\t(.+)"),
    "rpm": (("rpm", "--query", "--queryformat", "%{NAME}\t%{SUMMARY}\n"), r"^(\S+)\t(.+)"),
    "pacman": (("pacman", "--query", "--info"), r"^Name +: (.+)\nVersion .*\nDescription +: (.+)"),
}
"""For each package manager, the command that prints summaries, and a pattern that captures a name and its summary."""


class PackageFile(NamedTuple):
    """A package manager's record of one installed file."""

    package_name: str
    algorithm: str
    digest: str
    """The file's digest at installation, or an empty string if the package records none."""


def determine_provenance(executable: str, file_signature: str, path: str, app_key: str) -> Provenance:
    """Return the provenance of the program at `path`, which for a script differs from `executable`.

    `file_signature` is that of `executable` when the process ran. `executable` is hashed only if it still matches.
    """
    executable_path = executable.removesuffix(DELETED_SUFFIX)
    if executable_path.startswith("/memfd:"):
        return Provenance(origin="memory")
    sha256 = _compute_digest(executable_path, "sha256", file_signature)
    if app_key.startswith("flatpak:"):
        return Provenance(sha256, app_key.replace(":", " "), "packaged")
    for manager, path_pattern in _IMMUTABLE_STORES:
        if match := path_pattern.match(path):
            return Provenance(sha256, f"{manager} {match[1]}", "packaged")
    if path == executable_path and not sha256:  # a file that exists here is an update, or is not the container's file
        return Provenance(origin=None if os.path.lexists(executable_path) else "deleted")
    if not Path(path).is_file():
        return Provenance(sha256)
    managers = [(manager, query) for manager, command, query in _PACKAGE_MANAGERS if shutil.which(command)]
    for manager, query_manager in managers:
        if record := query_manager(path):
            is_intact = not record.digest or _compute_digest(path, record.algorithm) in (record.digest, None)
            return Provenance(sha256, f"{manager} {record.package_name}", "packaged" if is_intact else "modified")
    return Provenance(sha256, None, "unpackaged" if managers else None)


@lru_cache(maxsize=16)
def read_package_summaries(packages: frozenset[str]) -> dict[str, str]:
    """Return the one-line summary of each installed package in `packages`, which are in the form `dpkg curl`."""
    summaries: dict[str, str] = {}
    for manager, (command, record_pattern) in _SUMMARY_QUERIES.items():
        names = [package.partition(" ")[2] for package in packages if package.startswith(f"{manager} ")]
        if names:
            output = _run_query(*command, "--", *names, allow_failure=True)  # it fails if any name is not installed
            records = re.findall(record_pattern, output, re.MULTILINE)
            summaries |= {f"{manager} {name}": summary[0].upper() + summary[1:] for name, summary in records}
    return summaries


def _compute_digest(path: str, algorithm: str, expected_signature: str | None = None) -> str | None:
    """Return the hex digest of the regular file at `path`, or None if it cannot be read.

    With `expected_signature`, also return None unless the file has that signature before and after it is read.
    """

    def has_expected_signature() -> bool:
        return expected_signature in (None, read_file_signature(path))

    def open_nonblocking(name: str, flags: int) -> int:  # the file may have been replaced with a FIFO
        return os.open(name, flags | getattr(os, "O_NONBLOCK", 0))

    with suppress(OSError, ValueError):
        if has_expected_signature() and stat.S_ISREG(Path(path).stat().st_mode):
            with open(path, "rb", opener=open_nonblocking) as file:
                digest = hashlib.file_digest(file, lambda: hashlib.new(algorithm, usedforsecurity=False))
            return digest.hexdigest() if has_expected_signature() else None
    return None


def _run_query(*command: str, allow_failure: bool = False) -> str:
    """Return the standard output of `command`. It is empty after a timeout, or a failure without `allow_failure`."""
    with suppress(OSError, subprocess.SubprocessError):
        result = subprocess.run(
            command, capture_output=True, timeout=PACKAGE_QUERY_TIMEOUT_SECONDS, env=os.environ | {"LC_ALL": "C"}
        )
        return "" if result.returncode and not allow_failure else os.fsdecode(result.stdout)
    return ""


def _query_dpkg(path: str) -> PackageFile | None:
    """Look up `path`, and then its location before the /usr merge, which a package may still list."""
    for listed_path in dict.fromkeys([path, re.sub(r"^/usr(?=/(s?bin|lib\w*)/)", "", path)]):
        if package := _find_dpkg_package(listed_path, path):
            return package
    return None


def _find_dpkg_package(listed_path: str, real_path: str) -> PackageFile | None:
    """Return the package whose file belongs at `listed_path`.

    A diversion reserves its source path for the diverting package, and installs any other package's file at
    its target path. That file's digest is still recorded under the source path.
    """
    owners, diversion = _search_dpkg(listed_path)
    if diversion is None:
        return _read_dpkg_package(owners[0], listed_path) if owners else None
    if listed_path == diversion["target"]:
        owners = _search_dpkg(diversion["source"])[0]
    diverting_owners = [owner for owner in owners if owner.partition(":")[0] == diversion["package"]]
    displaced_owners = [owner for owner in owners if owner not in diverting_owners]
    if listed_path == diversion["source"] and diverting_owners:
        return _read_dpkg_package(diverting_owners[0], listed_path)
    if not displaced_owners:
        return None
    package = _read_dpkg_package(displaced_owners[0], diversion["source"])
    # Without `dpkg-divert --rename`, the displaced file stays at the source path until its next upgrade.
    is_displaced_file = listed_path == diversion["target"] or _compute_digest(real_path, "md5") == package.digest
    return package if is_displaced_file else None


def _search_dpkg(path: str) -> tuple[list[str], re.Match[str] | None]:
    """Return the packages that list `path`, and the diversion that has it as its source or target."""
    output = _run_query("dpkg-query", "--search", "--", re.sub(r"[][*?\\]", r"\\\g<0>", path))
    owners, separator, _ = _DPKG_DIVERSION.sub("", output).partition(": ")
    return owners.split(", ") if separator else [], _DPKG_DIVERSION.match(output)


def _read_dpkg_package(owner: str, path: str) -> PackageFile:
    """Return the record of `path` in package `owner`. The digest of a conffile is in dpkg's status file."""
    md5sums = _run_query("dpkg-query", "--control-show", owner, "md5sums")
    match = re.search(rf"^([0-9a-f]{{32}})  {re.escape(path[1:])}$", md5sums, re.MULTILINE)
    if match is None:
        conffiles = _run_query("dpkg-query", "--show", "--showformat", "${Conffiles}\n", owner)
        match = re.search(rf"^ {re.escape(path)} ([0-9a-f]{{32}})\b", conffiles, re.MULTILINE)
    return PackageFile(owner.partition(":")[0], "md5", match[1] if match else "")


def _query_rpm(path: str) -> PackageFile | None:
    query_format = "[%{=NAME}\t%{FILEDIGESTS}\t%{FILENAMES}\n]"
    for line in _run_query("rpm", "--query", "--queryformat", query_format, "--file", path).splitlines():
        name, digest, listed_path = line.split("\t", 2)
        if os.path.realpath(listed_path) == path and digest:
            return PackageFile(name, _RPM_ALGORITHMS_BY_DIGEST_LENGTH.get(len(digest), "sha256"), digest)
    return None


def _query_pacman(path: str) -> PackageFile | None:
    if not (output_words := _run_query("pacman", "--query", "--owns", "--", path).split()):
        return None
    name, version = output_words[-2:]  # "PATH is owned by NAME VERSION"
    with (
        suppress(OSError, EOFError),
        gzip.open(PACMAN_DATABASE / f"{name}-{version}" / "mtree", "rt") as mtree_file,
    ):
        for line in mtree_file:
            if line.startswith(f".{path} ") and (match := re.search(r"sha256digest=(\w+)", line)):
                return PackageFile(name, "sha256", match[1])
    return PackageFile(name, "", "")


_PACKAGE_MANAGERS: tuple[tuple[str, str, Callable[[str], PackageFile | None]], ...] = (
    ("dpkg", "dpkg-query", _query_dpkg),
    ("rpm", "rpm", _query_rpm),
    ("pacman", "pacman", _query_pacman),
)
"""Each package manager's name, the command that shows that it is installed, and its query function."""
