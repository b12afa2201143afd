"""Identify an application in the program catalog, and describe it in one line."""

import os
from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

from netappmine.attribution.desktop_entries import (
    DesktopApplications,
    DesktopDescriptions,
    DesktopEntry,
    read_desktop_entries,
)
from netappmine.attribution.locations import find_catalog_entry, is_trusted_location
from netappmine.attribution.provenance import read_package_summaries
from netappmine.model.applications import Application, Program
from netappmine.model.program_classes import ProgramClass


class ApplicationSummary(NamedTuple):
    description: str | None = None
    program_class: ProgramClass | None = None


def describe_applications(programs_by_app: Mapping[Application, Program]) -> dict[Application, ApplicationSummary]:
    """Describe each application from its desktop entry, or else its package, or else the catalog.

    Any file can take a known name, so an application is omitted if its file is modified, or is unpackaged and in an
    untrusted location.
    """
    trusted_programs = {app: program for app, program in programs_by_app.items() if _is_trusted(app, program)}
    packages_by_app = {app: _get_own_package(app, program) for app, program in trusted_programs.items()}
    package_summaries = read_package_summaries(frozenset(filter(None, packages_by_app.values())))
    summaries = {}
    for app, package in packages_by_app.items():
        entry = find_catalog_entry(app)
        description = _find_desktop_description(app) or package_summaries.get(package)
        summaries[app] = ApplicationSummary(
            description or (entry.description if entry else None), entry.program_class if entry else None
        )
    return summaries


def is_desktop_application(app: Application) -> bool:
    """Return whether a graphical desktop entry of this computer launches `app`."""
    return _is_installed_here(app) and app in _load_desktop_applications()


def _is_trusted(app: Application, program: Program) -> bool:
    if app.is_tunnel or program.origin in ("modified", "memory"):
        return False
    return program.origin == "packaged" or is_trusted_location(app.path)


def _get_own_package(app: Application, program: Program) -> str:
    """Return the package of `app`, or an empty string. That of a module's interpreter does not describe the module."""
    is_module = not app.key.startswith("/") and program.path == program.executable
    return "" if is_module else program.package or ""


def _find_desktop_description(app: Application) -> str:
    return _load_desktop_descriptions().get_description(app) if _is_installed_here(app) else ""


def _is_installed_here(app: Application) -> bool:
    """Desktop entries are read only if this is true, which it seldom is for a capture from elsewhere."""
    return app.key.startswith(("flatpak:", "snap:")) or os.path.lexists(app.path or "")


@cache
def _load_desktop_entries() -> list[DesktopEntry]:
    return list(read_desktop_entries())


@cache
def _load_desktop_applications() -> DesktopApplications:
    return DesktopApplications(_load_desktop_entries())


@cache
def _load_desktop_descriptions() -> DesktopDescriptions:
    return DesktopDescriptions(_load_desktop_entries())
