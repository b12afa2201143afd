"""The parameters of a mining run, and the error that it raises at a limit."""

from collections.abc import Hashable
from typing import Any, NamedTuple

# The targets are plain integers, so that compiled code can compare them in C.
FREQUENT = 0
CLOSED = 1
MAXIMAL = 2
TARGETS = {"frequent": FREQUENT, "closed": CLOSED, "maximal": MAXIMAL}

DEFAULT_LIMIT = 10_000_000
UNLIMITED = 1 << 60

MiningResults = list[tuple[tuple[Any, ...], int]]
"""Each itemset's labels, and its support."""


class MiningParameters(NamedTuple):
    min_count: int
    target: int = FREQUENT
    min_length: int = 1
    max_length: int = UNLIMITED
    required_groups: tuple[frozenset[Hashable], ...] = ()
    """A result must contain a label from each group. The items of the first group have the highest ids."""
    top_k: int = 0
    """If not 0, only this many results are needed: those with the highest supports."""
    limit: int = DEFAULT_LIMIT
    """The maximum number of itemsets."""
    budget: int = UNLIMITED
    """The maximum number of work steps: see `MiningContext.add_work`."""


class LimitError(Exception):
    """Mining stopped at a limit. Each itemset in `found` is a correct result, but others are missing."""

    def __init__(self, message: str, found: MiningResults) -> None:
        super().__init__(message)
        self.found = found


def yield_to_interpreter() -> None:
    """Let the interpreter handle signals and switch threads, which it does only while it runs bytecode.

    Compiled loops call this periodically, so this module must not be compiled.
    """
