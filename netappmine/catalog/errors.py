"""The error for an invalid catalog file, and the mapping of parser and validator errors to line numbers."""

import re
from itertools import islice
from pathlib import Path

from netappmine.model.errors import UserError

type KeyPath = tuple[str | int, ...]
"""The keys and array indexes that lead to a value, such as `("group", 0, "entry", 2, "purpose")`."""

_TOKEN = r"""#.*|"(?:[^"\\\n]|\\.)*"|'[^'\n]*'|[\[\]{},]|[^\s\[\]{},#"']+"""


class CatalogError(UserError):
    def __init__(self, path: Path, line_number: int | None, message: str) -> None:
        super().__init__(path, line_number, message)
        self.path = path
        self.line_number = line_number
        self.message = message

    def __str__(self) -> str:
        location = f"{self.path}, line {self.line_number}" if self.line_number else self.path
        return f"{location}: {self.message}"


def locate_syntax_error(error: ValueError) -> tuple[int | None, str]:
    """Return the line number and the message of an error from `rtoml`."""
    match = re.fullmatch(r"(.*) at line (\d+) column \d+", str(error), re.DOTALL)
    return (int(match[2]), " ".join(match[1].split())) if match else (None, str(error))


def parse_validation_error(error: Exception) -> tuple[KeyPath, str]:
    """Return the key path and the message of an error from `msgspec`."""
    message, _, json_path = str(error).partition(" - at `$")
    key_path = [int(part) if part.isdecimal() else part for part in re.findall(r"[\w-]+", json_path)]
    if match := re.fullmatch(r"Object contains unknown field `(.*)`", message):
        return (*key_path, match[1]), f"unknown key {match[1]!r}"
    if match := re.fullmatch(r"Object missing required field `(.*)`", message):
        return tuple(key_path), f"the key {match[1]!r} is missing"
    key = next((part for part in reversed(key_path) if isinstance(part, str)), "document")
    if match := re.fullmatch(r"Invalid enum value (.*)", message):
        return tuple(key_path), f"unknown {key} {match[1]}"
    return tuple(key_path), f"invalid {key}: {message[:1].lower()}{message[1:]}"


def find_key_line(text: str, key_path: KeyPath) -> int:
    """Return the line of the value at `key_path` in the TOML `text`, or else of the nearest enclosing one found.

    TOML parsers keep no positions, so this searches forward for each key and index in turn.
    """
    offset = 0
    for part, next_part in zip(key_path, (*key_path[1:], None), strict=False):
        if isinstance(part, int):
            continue
        key = rf"""["']?{re.escape(part)}["']?"""
        header = rf"^[ \t]*\[\[?[ \t]*(?:[\w-]+\.)*{key}[ \t]*\]"
        # A comment is consumed as an alternative, so that nothing within it matches.
        pattern = re.compile(rf"#.*|(?P<header>{header})|(?P<assignment>(?<![\w-]){key}[ \t]*=)", re.MULTILINE)
        matches = (match for match in pattern.finditer(text, offset) if match.lastgroup)
        if not (match := next(matches, None)):
            break
        offset = match.end()
        if isinstance(next_part, int) and match.lastgroup == "assignment":
            offset = _find_element_offset(text, offset, next_part)
        elif isinstance(next_part, int) and next_part > 0:
            offset = next(islice(matches, next_part - 1, None), match).end()
    return text.count("\n", 0, offset) + 1


def _find_element_offset(text: str, array_offset: int, index: int) -> int:
    """Return the offset of element `index` of the inline array that follows `array_offset`."""
    depth = 0
    comma_count = 0
    for token in re.compile(_TOKEN).finditer(text, array_offset):
        if depth == 1 and comma_count == index and not token[0].startswith("#"):
            return token.start()
        depth += (token[0] in ("[", "{")) - (token[0] in ("]", "}"))
        comma_count += depth == 1 and token[0] == ","
    return array_offset
