"""The entries of a list: what its parser produces and its file stores."""

from collections.abc import Sequence
from enum import IntEnum

from msgspec import Struct

EXACT_PREFIX = "="
"""Marks the key of a single host. A key without it covers a domain and its subdomains."""


class Priority(IntEnum):
    """As in Adblock, the highest priority that matches a name decides, however specific the entries are."""

    BLOCK = 0
    EXCEPTION = 1
    IMPORTANT_BLOCK = 2
    IMPORTANT_EXCEPTION = 3

    @property
    def is_exception(self) -> bool:
        return self in (Priority.EXCEPTION, Priority.IMPORTANT_EXCEPTION)


class NameEntry(Struct, frozen=True, gc=False):
    keys: Sequence[str]
    priority: Priority = Priority.BLOCK
    options: frozenset[str] = frozenset()
    """The rule's Adblock options. `$badfilter` cancels only a rule that has the same ones."""


class AddressRange(Struct, frozen=True, gc=False):
    """Inclusive bounds, as 128-bit integers with IPv4 mapped into IPv6."""

    first: int
    last: int


class Cancellation(Struct, frozen=True, gc=False):
    """A `$badfilter` rule."""

    entry: NameEntry | AddressRange


ListEntry = NameEntry | AddressRange | Cancellation


def build_keys(name: str) -> list[str]:
    """Return the key of every entry that would match `name`."""
    labels = name.split(".")
    return [EXACT_PREFIX + name, *(".".join(labels[index:]) for index in range(len(labels)))]
