"""Remove erased host names from the findings and baselines of the applications that remain."""

from collections.abc import Set as AbstractSet

from msgspec import Struct
from msgspec.structs import astuple

from netappmine.detection.baseline import AppBaseline


def contains_name(value: object, names: AbstractSet[str]) -> bool:
    """Return whether one of `names` is a word of any string nested in `value`."""
    match value:
        case str():
            return any(word.strip(".,;:()") in names for word in value.split())
        case Struct():
            return contains_name(astuple(value), names)
        case dict():
            return contains_name(list(value.items()), names)
        case list() | tuple() | set():
            return any(contains_name(element, names) for element in value)
    return False


def remove_names(struct: Struct, names: AbstractSet[str]) -> None:
    """Delete in place each list element and dictionary item of `struct` that contains one of `names`.

    A finding that is left without indicators must be deleted by the caller.
    """
    for value in astuple(struct):
        match value:
            case Struct():
                remove_names(value, names)
            case list():
                value[:] = [element for element in value if not contains_name(element, names)]
            case dict():
                for key in [key for key, element in value.items() if contains_name((key, element), names)]:
                    del value[key]


def remove_names_from_baseline(baseline: AppBaseline, names: AbstractSet[str]) -> None:
    """Apply `remove_names`, but keep the findings and destinations that also concern other hosts."""
    for finding in list(baseline.findings.values()):
        remove_names(finding, names)
        if not finding.indicators:
            del baseline.findings[finding.id]
    for destination in baseline.destinations.values():
        if destination.series_name in names:
            destination.series_name = ""
    remove_names(baseline, names)
