"""Find the script, module or jar that an interpreter or another launcher runs, from its command-line arguments."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from netappmine.attribution.powershell import parse_powershell_arguments


class Launcher(NamedTuple):
    """The command-line syntax of one runtime. The options and subcommands are separated by spaces."""

    name_pattern: str
    value_options: str = ""
    """Options that consume the next argument."""
    code_options: str = ""
    """Options that take inline code, so that there is no script."""
    module_options: str = ""
    """Options that take the name of a module."""
    subcommands: str = ""
    """Words that may precede the script, such as `run` in `deno run main.ts`."""


LAUNCHERS = {
    "python": Launcher(
        r"pythonw?\d*|pypy\d*", value_options="-W -X --check-hash-based-pycs", code_options="-c", module_options="-m"
    ),
    "node": Launcher(
        r"node(js)?", value_options="-r --require --import --loader -C --title", code_options="-e -p --eval --print"
    ),
    "deno": Launcher(r"deno|bun", value_options="-c --config", code_options="eval -e", subcommands="run"),
    "shell": Launcher(
        r"(ba|da|z|m?k|a|fi|t?c)?sh", value_options="-o -O +o +O --rcfile --init-file", code_options="-c -s"
    ),
    "perl": Launcher(r"perl\d*", value_options="-I", code_options="-e -E"),
    "ruby": Launcher(r"ruby\d*", value_options="-I -r -C", code_options="-e"),
    "php": Launcher(r"php\d*", value_options="-c -d -S -t", code_options="-r"),
    "lua": Launcher(r"lua(jit)?\d*|tclsh\d*|Rscript", value_options="-l", code_options="-e"),
    "dotnet": Launcher(
        r"dotnet|mono(-sgen)?", value_options="--roll-forward --runtimeconfig --depsfile", subcommands="exec"
    ),
    "powershell": Launcher(r"pwsh|powershell"),  # `attribution.powershell` parses its options
    "java": Launcher(
        r"javaw?",
        value_options="-cp -classpath --class-path -p --module-path --add-modules --add-opens --add-exports"
        " --add-reads",
        module_options="-m --module",
    ),
    "electron": Launcher(r"electron\d*"),
    "wine": Launcher(r"wine(64)?(-preloader)?"),
}
"""By runtime name, which is the prefix of the key of each application that the runtime runs."""

_LAUNCHER_NAME = re.compile(
    "|".join(f"(?P<{runtime}>{launcher.name_pattern})" for runtime, launcher in LAUNCHERS.items()), re.IGNORECASE
)
_SCRIPT_PATH = re.compile(r".*\.(py|pyw|[cm]?js|ts|sh|pl|rb|php|lua|jar|java|dll|exe|ps1|asar)", re.IGNORECASE)


def get_runtime(program_name: str) -> str:
    """Return the key in `LAUNCHERS` for `program_name`, or an empty string if that program is not a launcher."""
    match = _LAUNCHER_NAME.fullmatch(program_name)
    return (match and match.lastgroup) or ""


def is_interactive_shell(args: Sequence[str]) -> bool:
    """Return whether a shell's `args` are known, and give it neither a script nor a command."""
    has_command = any(re.fullmatch(r"-[a-z]*c|-Command", argument) for argument in args[1:])
    return bool(args) and not has_command and not _parse_target("shell", args)


def find_launch_target(program_name: str, args: Sequence[str]) -> tuple[str, str]:
    """Return the runtime of `program_name` and the target that it runs. Either is empty if there is none.

    The target is a path, or `:` followed by a module name, a class name or a process title.
    """
    runtime = get_runtime(program_name)
    if not runtime:
        return "", ""
    is_single_string = len(args) == 1 and " " in args[0]  # the result of setting the process title
    if is_single_string:
        args = args[0].split()
    if runtime == "wine":
        return runtime, _find_windows_executable(args)
    args = join_split_program_path(args)
    if runtime == "powershell":
        return runtime, parse_powershell_arguments(args).script_path
    if runtime == "electron" and (directory := _find_electron_directory(args)):
        return runtime, directory
    if title := _get_process_title(args):
        return runtime, f":{title}"
    target = _parse_target(runtime, args) or ""
    if is_single_string and not (target.startswith(("/", ":")) or _SCRIPT_PATH.fullmatch(target)):
        return runtime, ""
    return runtime, target


def has_inline_code(runtime: str, args: Sequence[str]) -> bool:
    """Return whether `args` give `runtime` its code directly or on standard input, and not in a file."""
    if runtime == "powershell":
        return parse_powershell_arguments(args).has_inline_code
    return not _get_process_title(args) and _parse_target(runtime, args) is None


def get_first_class_path_entry(args: Sequence[str]) -> str:
    """Return the first entry of the Java class path in `args`, or an empty string."""
    class_paths = (value for option, value in pairwise(args) if option in ("-cp", "-classpath", "--class-path"))
    return re.split(r";|:(?![\\/])|:(?=/)", next(class_paths, ""))[0]


def join_split_program_path(args: Sequence[str]) -> Sequence[str]:
    """Rejoin a Windows program's path in `args`, if its source has split it at spaces."""
    if args and re.match(r"[A-Za-z]:[\\/]", args[0]):
        for argument_count, argument in enumerate(args[:4], 1):
            if argument.lower().endswith(".exe") and (argument_count == 1 or " " not in args[0]):
                is_continuation = all(re.match(r"[^-/][^:]*$", part) for part in args[1:argument_count])
                return [" ".join(args[:argument_count]), *args[argument_count:]] if is_continuation else args
    return args


def _get_process_title(args: Sequence[str]) -> str:
    """Return the title with which a program such as npm or gunicorn has overwritten `args`, or an empty string."""
    first_argument = args[0].lstrip("-").rstrip(":") if args else ""
    is_path = "/" in first_argument or "\\" in first_argument
    is_launcher_name = get_runtime(re.sub(r"[\d.]+$|\.exe$", "", first_argument, flags=re.IGNORECASE))
    has_script_path = len(args) > 1 and _SCRIPT_PATH.fullmatch(args[1]) and "/" in args[1]
    return "" if is_path or is_launcher_name or has_script_path else first_argument


def _parse_target(runtime: str, args: Sequence[str]) -> str | None:
    """Return the target after the options of `runtime`, as `find_launch_target` does, or None for inline code."""
    launcher = LAUNCHERS[runtime]
    value_options = launcher.value_options.split()
    code_options = launcher.code_options.split()
    index = 1
    while index < len(args):
        argument = args[index]
        # Single-letter options can be combined, as in `bash -lc`. Only the last one takes a value.
        is_combined = runtime != "java" and re.fullmatch(r"-[a-zA-Z]{2,4}", argument)
        option = f"-{argument[-1]}" if is_combined else argument
        if runtime == "python" and argument.startswith("-m") and len(argument) > 2:
            return f":{argument[2:]}"
        has_attached_code = runtime != "shell" and not is_combined and argument[:2] in code_options
        if option.partition("=")[0] in code_options or has_attached_code or argument == "-":
            return None
        if option in launcher.module_options.split():
            return f":{args[index + 1]}" if any(args[index + 1 : index + 2]) else ""
        if not (argument.startswith("-") or argument in launcher.subcommands.split() or argument in value_options):
            script_path = _join_split_path(args[index:])
            is_java_class = runtime == "java" and not _SCRIPT_PATH.fullmatch(script_path)
            return f":{argument}" if is_java_class else script_path
        index += 2 if option in value_options else 1
    return ""


def _join_split_path(args: Sequence[str]) -> str:
    """Return the script path that starts at `args[0]`.

    Some sources join the arguments with spaces, so a path such as `/My Files/run.py` arrives as several arguments.
    """
    if "/" in args[0] and "/bin/" not in args[0] and not _SCRIPT_PATH.fullmatch(args[0]):
        for argument_count, argument in enumerate(args[1:4], 2):
            if argument.startswith(("-", "/", ".")):
                break
            if "/" in argument and _SCRIPT_PATH.fullmatch(argument):
                return " ".join(args[:argument_count])
    return args[0]


def _find_windows_executable(args: Sequence[str]) -> str:
    """Return the first `.exe` path in Wine's `args`, joined from its drive letter on if it has spaces."""
    for end_index, argument in enumerate(args):
        if argument.lower().endswith(".exe"):
            drive_indexes = (index for index in range(end_index + 1) if re.match(r"[A-Za-z]:[\\/]", args[index]))
            return " ".join(args[max(drive_indexes, default=end_index) : end_index + 1])
    return ""


def _find_electron_directory(args: Sequence[str]) -> str:
    """Return the directory that identifies an Electron child process, whose `args` do not name its script."""
    for option in ("--user-data-dir=", "--app-path="):
        for argument in args:
            if argument.startswith(option):
                return argument.removeprefix(option)
    return ""
