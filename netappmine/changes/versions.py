"""Detect an update from the programs that were recorded for an application."""

import re
from collections.abc import Iterable

from netappmine.model.applications import Program
from netappmine.model.changes import VersionChange
from netappmine.model.time_periods import Period

_PATH_VERSION = re.compile(r"\d+(?:\.\d+)+|(?<=/)\d+(?=/)")
"""A dotted version, or a directory that is a revision number, as a snap has."""


def detect_update(programs: Iterable[Program], period: Period) -> tuple[VersionChange, Program] | None:
    """Return the change from the last version before `period` to its last new one, and the program of that."""
    programs = sorted(programs, key=lambda program: program.first_seen)
    earlier_programs = [program for program in programs if program.first_seen < period.since]
    new_programs = [
        program
        for program in programs
        if period.since <= program.first_seen < period.until
        and all(_is_other_version(program, earlier) for earlier in earlier_programs)
    ]
    if not (earlier_programs and new_programs):
        return None
    previous = max(earlier_programs, key=lambda program: (min(program.last_seen, period.since), program.first_seen))
    latest = new_programs[-1]
    previous_version, version = _find_path_versions(previous, latest) or (None, None)
    return VersionChange(new_programs[0].first_seen, previous_version, version), latest


def _is_other_version(program: Program, other: Program) -> bool:
    """Compare the hashes, or else the file sizes and paths. A script's hash and size are its interpreter's."""
    if program.path == program.executable and other.path == other.executable:
        if program.sha256 and other.sha256:
            return program.sha256 != other.sha256
        if program.executable_size and other.executable_size and program.executable_size != other.executable_size:
            return True
    return _find_path_versions(other, program) is not None


def _find_path_versions(previous: Program, latest: Program) -> tuple[str, str] | None:
    """Return the first version number in which the two paths differ."""
    pairs = zip(_PATH_VERSION.findall(previous.path or ""), _PATH_VERSION.findall(latest.path or ""), strict=False)
    return next((pair for pair in pairs if pair[0] != pair[1]), None)
