"""The metadata of tracker and threat lists."""

from typing import Literal

from msgspec import Struct, field

ListKind = Literal["tracker", "threat"]
SkipReason = Literal[
    "url_pattern",
    "third_party",
    "conditional",
    "cosmetic",
    "cancelled",
    "public_suffix",
    "not_public",
    "unrecognized",
]


class ListInfo(Struct, frozen=True):
    """The encoded field names are those of a list file's header and of `lists list --json`."""

    name: str
    kind: ListKind
    source: str
    """A URL or a file path."""
    updated_at: int = field(default=0, name="updated")
    name_count: int = field(default=0, name="names")
    network_count: int = field(default=0, name="networks")
    exception_count: int = field(default=0, name="exceptions")
    skipped_counts: dict[SkipReason, int] = field(default_factory=dict, name="skipped")
    """The number of unused lines, by reason. Comments and blank lines are not counted."""
    first_unrecognized: str = ""
    """The start of the first line that was skipped as `unrecognized`."""

    @property
    def entry_count(self) -> int:
        return self.name_count + self.network_count + self.exception_count

    @property
    def skipped_count(self) -> int:
        return sum(self.skipped_counts.values())
