"""The roster as a tree of two levels: groups, and the scripts and helpers that they have started."""

from typing import NamedTuple

from netappmine.model.traffic import RosterEntry


class RosterNode(NamedTuple):
    """One row of the tree. A list of nodes has each group directly before its children."""

    entry: RosterEntry
    """Its counts and totals cover all of `apps`, with the tools that act for them."""
    label: str
    """The name to display. That of a script in a package also names the package."""
    apps: tuple[str, ...]
    """The application, those that are merged into it, and the children of a group. Each one is stored."""
    merged_apps: tuple[str, ...] = ()
    group: str | None = None
    """For a child, the name of its group."""
    original_name: str | None = None
    """Set only if the user has renamed the application."""
    unreviewed_count: int = 0
    """The number of its routines for which `Pattern.needs_review` is true."""

    @property
    def app(self) -> str:
        return self.entry.app

    @property
    def is_stored(self) -> bool:
        """False for a group that is known only as the ancestor of other processes."""
        return self.app in self.apps

    @property
    def rule_apps(self) -> tuple[str, ...]:
        """The applications that need a rule each to cover the row. A rule on a group also covers its children."""
        return (self.app, *self.merged_apps) if self.is_stored else self.apps
