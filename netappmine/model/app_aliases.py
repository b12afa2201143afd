"""The names and merges that the user has set. They change how an application is listed, and never its key."""

from collections.abc import Iterable
from typing import NamedTuple

MAX_NAME_LENGTH = 100


class AppAlias(NamedTuple):
    """One stored application, with the user's settings for it."""

    key: str
    original_name: str
    """The name under which it was first stored."""
    path: str | None
    display_name: str | None = None
    merged_into_key: str | None = None

    @property
    def name(self) -> str:
        return self.display_name or self.original_name


class AppAliases:
    """All stored applications, indexed by key and by current name. Merges are transitive."""

    def __init__(self, aliases: Iterable[AppAlias]) -> None:
        self.by_key = {alias.key: alias for alias in aliases}
        self.by_name = {alias.name: alias for alias in self.by_key.values()}

    def list_merge_targets(self, name: str) -> list[str]:
        """Return the application that `name` is merged into, the one that that is merged into, and so on."""
        names = [name]
        alias = self.by_name.get(name)
        while alias and alias.merged_into_key:
            alias = self.by_key.get(alias.merged_into_key)
            if alias is None or alias.name in names:  # only a damaged database has a cycle
                break
            names.append(alias.name)
        return names[1:]

    def get_listed_name(self, name: str) -> str:
        """Return the application under which rosters list `name`, which is `name` unless it is merged."""
        return [name, *self.list_merge_targets(name)][-1]

    def list_merged_apps(self, name: str) -> list[str]:
        """Return the applications that are merged into `name`, directly or not."""
        merged_names = (alias.name for alias in self.by_key.values() if alias.merged_into_key)
        return sorted(merged_name for merged_name in merged_names if name in self.list_merge_targets(merged_name))
