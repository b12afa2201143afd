"""Resolve item constraints to the labels that they match."""

from collections.abc import Hashable, Iterable, Sequence
from fnmatch import fnmatchcase

Constraints = Iterable[Hashable]
"""Items, or strings in which `*` and `?` are wildcards. A single string is one constraint."""


def resolve_constraints(constraints: Constraints, labels: Sequence[Hashable]) -> list[frozenset[Hashable]]:
    """Return one set for each constraint: the `labels` that its wildcards match, or else the constraint itself."""
    if isinstance(constraints, str):
        constraints = [constraints]
    return [_match_labels(constraint, labels) for constraint in constraints]


def _match_labels(constraint: Hashable, labels: Sequence[Hashable]) -> frozenset[Hashable]:
    if isinstance(constraint, str) and ("*" in constraint or "?" in constraint):
        pattern = constraint.replace("[", "[[]")  # fnmatch would read a bracket as a character class
        return frozenset(label for label in labels if fnmatchcase(str(label), pattern))
    return frozenset([constraint])
