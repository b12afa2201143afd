"""Parse PowerShell's command line, whose options ignore case and can be abbreviated."""

import re
from collections.abc import Sequence
from typing import NamedTuple

_OPTION = re.compile(r"(?:--?|[/\N{EN DASH}\N{EM DASH}])([a-z]+)(?::(.*))?")
_ALIASES = {"ec": "encodedcommand", "ep": "executionpolicy", "wd": "workingdirectory", "cwa": "commandwithargs"}
_VALUE_OPTIONS = {
    "command": "c",
    "commandwithargs": "commandw",
    "file": "f",
    "executionpolicy": "ex",
    "encodedarguments": "encodeda",
    "encodedcommand": "e",
    "workingdirectory": "wo",
    "windowstyle": "w",
    "configurationname": "config",
    "configurationfile": "configurationf",
    "custompipename": "cus",
    "inputformat": "inp",
    "outputformat": "o",
    "psconsolefile": "ps",
    "settingsfile": "settings",
    "version": "v",
}
"""The options that take a value, each with its shortest abbreviation."""


class PowerShellCommand(NamedTuple):
    script_path: str = ""
    has_inline_code: bool = False
    is_encoded: bool = False
    is_window_hidden: bool = False


def parse_powershell_arguments(args: Sequence[str]) -> PowerShellCommand:
    """`args` starts with the program. Parsing ends at the script or the command, which receives the rest."""
    is_window_hidden = False
    index = 1
    while index < len(args):
        match = _OPTION.fullmatch(args[index].lower())
        option = _expand_option(match[1]) if match else "command"
        value_index = index + 1 if match else index
        if option == "encodedcommand":
            return PowerShellCommand("", True, True, is_window_hidden)
        if option in ("command", "commandwithargs", "file"):
            script_path = _find_script_path(args[value_index:], is_file=option == "file")
            return PowerShellCommand(script_path, not script_path, False, is_window_hidden)
        if option and match and match[2] is None:
            index += 1
        if option == "windowstyle" and match:
            style = match[2] or "".join(args[index : index + 1]).lower()
            is_window_hidden = style.startswith("h") or style == "1"
        index += 1
    return PowerShellCommand(is_window_hidden=is_window_hidden)


def _expand_option(word: str) -> str:
    """Return the value option that `word` abbreviates, or an empty string for a switch."""
    candidates = (
        name for name, shortest in _VALUE_OPTIONS.items() if name.startswith(word) and word.startswith(shortest)
    )
    return _ALIASES.get(word) or next(candidates, "")


def _find_script_path(args: Sequence[str], is_file: bool) -> str:
    """Return the script with which `args` start. An absolute path with spaces may have been split."""
    text = " ".join(args)
    pattern = r"""(?:& *)?["']?((?:[a-z]:[\\/]|/|\\\\)[^"';|(:]*?\.ps1|[^\s"';|(:]+\.ps1)(?:["'\s]|$)"""
    if match := re.match(pattern, text, re.IGNORECASE):
        return match[1]
    return args[0] if args and args[0] != "-" and (is_file or args[0].startswith(("/", "./"))) else ""
