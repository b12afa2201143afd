"""The schema of a destinations file."""

import re
from collections.abc import Iterator
from typing import Annotated

from msgspec import Meta, Struct, field

from netappmine.catalog.errors import KeyPath
from netappmine.concepts.hostnames import encode_hostname
from netappmine.model.purposes import Purpose

EXACT_PREFIX = "="
WILDCARD = "*"
LITERAL_LABEL_COUNT = 2
"""The number of final labels that cannot have a wildcard."""

Text = Annotated[str, Meta(min_length=1, max_length=300)]


class DestinationEntry(Struct, forbid_unknown_fields=True, gc=False):
    hosts: Annotated[list[str], Meta(min_length=1)]
    purpose: Purpose | None = None
    company: Text | None = None
    product: Text | None = None
    description: Text | None = None
    if_blocked: Text | None = None
    is_shared: bool = field(name="shared", default=False)
    """Whether `hosts` are suffixes under which any customer can have a name."""


class DestinationGroup(Struct, forbid_unknown_fields=True):
    entries: list[DestinationEntry] = field(name="entry")
    company: Text | None = None
    source: Text | None = None


class DestinationDocument(Struct, forbid_unknown_fields=True):
    groups: list[DestinationGroup] = field(name="group", default_factory=list)


def validate_destinations(document: DestinationDocument) -> Iterator[tuple[KeyPath, str]]:
    """Yield the key path and the message of each error that the types above cannot express."""
    seen_patterns = set()
    for group_index, group in enumerate(document.groups):
        for entry_index, entry in enumerate(group.entries):
            entry_path = ("group", group_index, "entry", entry_index)
            if entry.is_shared and (entry.purpose or entry.company or entry.product):
                yield (*entry_path, "shared"), "a shared entry cannot have a purpose, company or product"
            for host_index, pattern in enumerate(entry.hosts):
                if pattern in seen_patterns:
                    yield (*entry_path, "hosts", host_index), f"host {pattern!r} occurs twice in this file"
                elif message := _get_pattern_error(pattern):
                    yield (*entry_path, "hosts", host_index), f"invalid host {pattern[:300]!r}: {message}"
                seen_patterns.add(pattern)


def _get_pattern_error(pattern: str) -> str | None:
    name = pattern.removeprefix(EXACT_PREFIX)
    if WILDCARD in "".join(name.split(".")[-LITERAL_LABEL_COUNT:]):
        return f"the last {LITERAL_LABEL_COUNT} labels cannot contain {WILDCARD}"
    if pattern.startswith(f"{WILDCARD}."):
        return f"a name already matches its subdomains; write {name[2:]!r}"
    sample_host = re.sub(r"\*+", "x", name)
    encoded_host = encode_hostname(sample_host)
    if encoded_host is None:
        return "expected a host name, without a scheme, port or path"
    if encoded_host != sample_host:
        suggestion = "" if WILDCARD in name else f", as in {encoded_host!r}"
        return f"expected lowercase ASCII without a final dot{suggestion}"
    return None
