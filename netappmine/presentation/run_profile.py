"""The TOML file of the destinations that a run may use: one key, with one destination on each line."""

import re
import tomllib
from collections.abc import Iterable, Iterator
from contextlib import suppress

from capture.live.run.allowlist import WILDCARD_PREFIX, split_port
from netappmine.concepts.addresses import get_address_sort_key, parse_network
from netappmine.concepts.run_destinations import parse_run_destination

KEY = "allow"
MAX_PROFILE_BYTES = 1_000_000
HEADER = "# The destinations that `netappmine run --profile` allows.\n"

# `tomllib` reports the position of a syntax error, but not that of a value. This finds the tokens of a valid document.
_TOKEN = re.compile(
    r"""
    \#[^\n]*
    | "{3} (?:\\.|[^\\])*? "{3,5} | '{3} .*? '{3,5}
    | " (?:\\.|[^"\\])* " | '[^']*'
    | [\w-]+ | \S
    """,
    re.VERBOSE | re.DOTALL,
)
_QUOTES = ('"', "'")


class ProfileError(ValueError):
    def __init__(self, line_number: int, reason: str) -> None:
        super().__init__(f"line {line_number}: {reason}")
        self.line_number = line_number


def format_profile(entries: Iterable[str]) -> str:
    """Return the same text for the same set of `entries`. Those that are not valid destinations are omitted."""
    valid_entries = set()
    for entry in entries:
        with suppress(ValueError):  # a program can send any bytes as a server name
            if parse_run_destination(entry) == entry:
                valid_entries.add(entry)
    lines = "".join(f'    "{entry}",\n' for entry in sorted(valid_entries, key=_get_sort_key))
    return f"{HEADER}{KEY} = [\n{lines}]\n"


def parse_profile(content: bytes) -> list[str]:
    """Return the canonical entries in `content`. Raise `ProfileError` for the first invalid line."""
    if len(content) > MAX_PROFILE_BYTES:
        line_number = content.count(b"\n", 0, MAX_PROFILE_BYTES) + 1
        raise ProfileError(line_number, f"the file exceeds the limit of {MAX_PROFILE_BYTES:,} bytes")
    try:
        text = content.decode().removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        raise ProfileError(content.count(b"\n", 0, error.start) + 1, "the text is not UTF-8") from None
    try:
        tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise ProfileError(error.lineno, error.msg[:1].lower() + error.msg[1:]) from None
    except RecursionError, ValueError:  # deep nesting or a huge integer, which `_read_entries` locates
        pass
    return _read_entries(_iter_tokens(text))


def _iter_tokens(text: str) -> Iterator[tuple[int, str]]:
    """Yield each token except comments, after its line number."""
    line_number = 1
    offset = 0
    for match in _TOKEN.finditer(text):
        line_number += text.count("\n", offset, match.start())
        offset = match.start()
        if not match[0].startswith("#"):
            yield line_number, match[0]


def _read_entries(tokens: Iterator[tuple[int, str]]) -> list[str]:
    line_number = 1
    for expected in (KEY, "=", "["):
        line_number, token = next(tokens, (line_number, ""))
        if token.strip("\"'") != expected:
            raise ProfileError(
                line_number, f"expected `{KEY} = [...]`, but found {repr(token[:50]) if token else 'no key'}"
            )
    entries = []
    for line_number, token in tokens:
        if token == "]":
            break
        if token.startswith(_QUOTES):
            try:
                entries.append(parse_run_destination(tomllib.loads(f"{KEY} = {token}")[KEY]))
            except ValueError as error:
                raise ProfileError(line_number, str(error)) from None
        elif token != ",":
            raise ProfileError(line_number, f"expected a destination in quotes, but found {token[:50]!r}")
    if extra_token := next(tokens, None):
        raise ProfileError(extra_token[0], f"`{KEY}` must be the only key, but {extra_token[1][:50]!r} follows it")
    return entries


def _get_sort_key(entry: str) -> tuple[tuple[bool, int], list[str], str]:
    """Order the names by their labels from the right, which keeps a domain together, and then the addresses."""
    host, _ = split_port(entry)
    if network := parse_network(host):
        return get_address_sort_key(str(network.network_address)), [], entry
    return (False, -1), host.removeprefix(WILDCARD_PREFIX).split(".")[::-1], entry
