"""Summarize how a process was started. Command lines can hold secrets, so only these traits of them are stored."""

import re
from collections.abc import Iterator, Sequence

from capture.process import Process
from netappmine.attribution.identity import get_executable_name, is_script
from netappmine.attribution.launchers import get_runtime, has_inline_code, is_interactive_shell, join_split_program_path
from netappmine.attribution.lineage import Lineage
from netappmine.attribution.powershell import PowerShellCommand, parse_powershell_arguments
from netappmine.catalog.programs import get_program_class
from netappmine.model.applications import Application, InvocationTrait

_DECODING_CALL = re.compile(r"b64decode|base64|atob\(|fromhex|unhexlify|marshal\.loads|decompress\(", re.IGNORECASE)
_REMOTE_ARGUMENT = re.compile(
    r"(?:https?|ftp)://|(?:^|[\s:\"'])\\\\\w|\s[/-](?:node|r|remote):|\s/s\s+\w[\w.-]*\s+/", re.I
)
_RELAY_PROGRAM = re.compile(r"n(c|cat|etcat)(\..+|64)?|socat")
_RELAY_ARGUMENT = re.compile(r"-[a-z]*[ec]|--(sh-)?exec(=.*)?|(?i:exec|system):.*")
_INSTALL_COMMANDS = frozenset({"install", "i", "ci", "add", "update", "upgrade", "rebuild"})


def format_invocation(process: Process, lineage: Lineage) -> str | None:
    """Return the value of `Program.invocation` for `process`."""
    traits = list(_iter_argument_traits(process))
    if _is_typed(process, lineage):
        traits.append("typed")
    if _is_install_step(process, lineage):
        traits.append("install-step")
    return " ".join(traits) or None


def _iter_argument_traits(process: Process) -> Iterator[InvocationTrait]:
    name = get_executable_name(process).lower()
    runtime = get_runtime(name)
    args = join_split_program_path(process.args[0].split() if len(process.args) == 1 else process.args)
    if runtime and has_inline_code(runtime, args):
        command = parse_powershell_arguments(args) if runtime == "powershell" else PowerShellCommand()
        yield "encoded-code" if command.is_encoded or _DECODING_CALL.search(" ".join(args)) else "inline-code"
        if command.is_window_hidden:  # a scheduled script file normally has a hidden window
            yield "hidden-window"
    elif get_program_class(name) in ("script-host", "admin-tool") and _REMOTE_ARGUMENT.search(" ".join(args)):
        yield "remote-argument"
    elif _RELAY_PROGRAM.fullmatch(name) and any(map(_RELAY_ARGUMENT.fullmatch, args[1:])):
        yield "shell-relay"


def _is_typed(process: Process, lineage: Lineage) -> bool:
    """Return whether an interactive shell started the actor, directly or through wrappers and other tools."""
    for ancestor, app in zip(process.ancestors, lineage.ancestors, strict=False):
        program_class = get_program_class(app.name)
        if program_class == "terminal" or (get_runtime(app.name) == "shell" and is_interactive_shell(ancestor.args)):
            return True
        if program_class not in ("wrapper", "tool") and app != lineage.actor.behalf:
            return False
    return False


def _is_install_step(process: Process, lineage: Lineage) -> bool:
    """Return whether a package's own code runs during an installation, and not the package manager's downloader."""
    has_script = _is_unknown_script(lineage.actor.app)
    for ancestor, app in zip(process.ancestors, lineage.ancestors, strict=False):
        program_class = get_program_class(app.name)
        if program_class == "package-manager":
            return has_script and _has_install_command(ancestor.args)
        has_script = has_script or program_class == "shell" or _is_unknown_script(app)
    return False


def _is_unknown_script(app: Application) -> bool:
    return is_script(app) and get_program_class(app.name) is None


def _has_install_command(args: Sequence[str]) -> bool:
    return not _INSTALL_COMMANDS.isdisjoint(" ".join(args).split())
