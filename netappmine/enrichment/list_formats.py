"""Parse lists as they are published: hosts files, domains, Adblock rules and address feeds.

Each line is recognized by itself, since lists mix formats. A line is blank, a comment, an entry, or counted
as skipped.
"""

import re
from collections import Counter
from collections.abc import Iterator

import msgspec

from netappmine.concepts.hostnames import encode_hostname
from netappmine.enrichment import adblock
from netappmine.enrichment.address_ranges import clip_to_public, is_cidr_block, parse_range
from netappmine.enrichment.domains import get_public_suffixes
from netappmine.enrichment.list_entries import EXACT_PREFIX, AddressRange, ListEntry, NameEntry
from netappmine.model.lists import SkipReason

MAX_EXAMPLE_LENGTH = 80

# Nearly every line of a large list has one of these forms, which are extracted from a whole chunk at once.
# They accept a subset of what `_parse_line` does, with the same meaning.
_NAME = r"(?=.{1,253}\n)((?:[a-z0-9][a-z0-9_-]{0,62}+\.)++(?!localdomain)[a-z][a-z0-9-]{0,62}+)"
_HOSTS_LINE = re.compile(rf"\n(?:0\.0\.0\.0|127\.0\.0\.1|::)[ \t]++{_NAME}[ \t]*+(?:#.*+)?(?=\n)")
_PLAIN_COLUMNS = r"(?:[,\t][0-9A-Za-z]++(?:[ :_-][0-9A-Za-z]++)*+)*+"
_DOMAIN_LINES = (
    re.compile(rf"\n\|\|{_NAME}\^(?=\n)"),
    re.compile(rf"\n(?:\*\.)?{_NAME}{_PLAIN_COLUMNS}(?:[ \t]++#.*+)?(?=\n)"),
)
# The same for an address or a network, which may be followed by a count or a comment. It is matched line by line.
_ADDRESS_LINE = re.compile(r"([0-9][0-9a-f:./]++)(?:[ \t,]++[0-9]++|[ \t]++[;#].*+)?")

_ADBLOCK_HEADER = re.compile(r"\[(adblock|ublock|adguard)[^\]]*\]", re.IGNORECASE)
_COSMETIC_RULE = re.compile(r"[^\s#]*+#@?[?$%]{0,2}#(?!#[#\s]|#$)\S")
_COMMENT = re.compile(r"(?:#|(?:^|\s)(?:;|//)).*")
_URL_PATTERN = re.compile(r"@@|\||[^\s{]*[/^$*?=&]\S*$")
_COLUMN_SEPARATOR = re.compile(r"[,;\t]")
_FIELD_SEPARATOR = re.compile(r"[\s,;|\"]+")


class _JsonLine(msgspec.Struct):
    """A line of Spamhaus's DROP lists: a network, or the closing metadata."""

    cidr: str = ""
    type: str = ""


class ListParser:
    def __init__(self) -> None:
        self.skipped_counts = Counter[SkipReason]()
        self.first_unrecognized = ""
        self._is_adblock = False

    def parse_chunk(self, chunk: str) -> Iterator[ListEntry]:
        """Yield the entries in `chunk`, which holds whole lines separated by line feeds."""
        hostnames, remainder = _extract_names(_HOSTS_LINE, f"\n{chunk}\n")
        yield NameEntry([EXACT_PREFIX + hostname for hostname in hostnames])
        public_suffixes = get_public_suffixes()
        for pattern in _DOMAIN_LINES:
            names, remainder = _extract_names(pattern, remainder)
            domains = [name for name in names if name not in public_suffixes]
            self.skipped_counts["public_suffix"] += len(names) - len(domains)
            yield NameEntry(domains)
        for line in filter(None, remainder.split("\n")):
            if (match := _ADDRESS_LINE.fullmatch(line)) and (address_range := parse_range(match[1])):
                result: ListEntry | SkipReason | None = clip_to_public(address_range) or "not_public"
            else:
                result = self._parse_line(line.strip().removeprefix("\ufeff"))
            if isinstance(result, str):
                self.skipped_counts[result] += 1
                if result == "unrecognized" and not self.first_unrecognized:
                    self.first_unrecognized = line.strip()[:MAX_EXAMPLE_LENGTH]
            elif result is not None:
                yield result

    def _parse_line(self, line: str) -> ListEntry | SkipReason | None:
        """Return None for a blank line or a comment."""
        if line.startswith("!") or _ADBLOCK_HEADER.fullmatch(line):
            self._is_adblock = True
            return None
        # Outside an Adblock list, `##title` is a comment.
        if _COSMETIC_RULE.match(line) and (self._is_adblock or not line.startswith("#")):
            return "cosmetic"
        if line.startswith("{"):
            return _parse_json_line(line)
        if line.startswith(("|", "@@")):
            return adblock.parse_rule(_COMMENT.sub("", line).rstrip())
        line = _COMMENT.sub("", line).rstrip()
        fields = [field for field in _FIELD_SEPARATOR.split(line.replace(" - ", "-")) if field]
        if not fields:
            return None
        if address_range := parse_range(fields[0]):
            return _parse_address_line(address_range, fields[1:])
        # Adblock matches any other text against a part of the URL, as in `-banner.gif` or `.adserver.`.
        if self._is_adblock and not (line[0].isalnum() and line[-1].isalnum()) and not line.startswith("*."):
            return "url_pattern"
        result = _parse_domain_line(line)
        return "url_pattern" if result == "unrecognized" and _URL_PATTERN.match(line) else result


def _extract_names(pattern: re.Pattern[str], text: str) -> tuple[list[str], str]:
    """Return the names in the lines of `text` that match `pattern`, and the other lines."""
    parts = pattern.split(text)
    return parts[1::2], "".join(parts[::2])


def _parse_domain_line(line: str) -> ListEntry | SkipReason:
    """Parse a domain that may be followed by other columns, such as a date. A second domain is ambiguous."""
    first_column, *other_columns = (column.strip('" ') for column in _COLUMN_SEPARATOR.split(line, 2))
    domain = encode_hostname(first_column.removeprefix("*").removeprefix("."))
    if domain is None or (other_columns and ("." not in domain or _parse_public_hostname(other_columns[0]))):
        return "unrecognized"
    if domain in get_public_suffixes():
        return "public_suffix"
    return NameEntry([domain]) if "." in domain else "unrecognized"


def _parse_address_line(address_range: AddressRange, other_fields: list[str]) -> ListEntry | SkipReason:
    """Parse a hosts-file line, DShield's `first last ...`, or an address with notes such as a count."""
    if other_fields and (end_range := parse_range(other_fields[0])):
        address_range = AddressRange(address_range.first, end_range.last)
        if not is_cidr_block(address_range):  # two separate addresses must not list all those between them
            return "unrecognized"
        return clip_to_public(address_range) or "not_public"
    public_range = clip_to_public(address_range)
    is_single_address = address_range.first == address_range.last
    if is_single_address and other_fields and (not public_range or _parse_public_hostname(other_fields[0])):
        if hostnames := list(filter(None, map(_parse_public_hostname, other_fields))):
            return NameEntry([EXACT_PREFIX + hostname for hostname in hostnames])
        return "not_public" if other_fields[0].isdigit() or encode_hostname(other_fields[0]) else "unrecognized"
    return public_range or "not_public"


def _parse_public_hostname(text: str) -> str | None:
    """Return None for the names with which a hosts file starts, such as `localhost.localdomain`."""
    hostname = encode_hostname(text)
    return hostname if hostname and "." in hostname and not hostname.endswith(".localdomain") else None


def _parse_json_line(line: str) -> ListEntry | SkipReason | None:
    try:
        fields = msgspec.json.decode(line, type=_JsonLine)
    except msgspec.DecodeError, RecursionError:
        return "unrecognized"
    if address_range := parse_range(fields.cidr):
        return clip_to_public(address_range) or "not_public"
    return None if fields.type == "metadata" else "unrecognized"
