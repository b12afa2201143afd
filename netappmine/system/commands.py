"""Build command lines that run this installation of NetAppMine."""

import shlex
import sys


def build_command(*arguments: str) -> list[str]:
    """Return the argument vector for `netappmine ARGUMENTS`.

    It names the interpreter, because the PATH of sudo and of a login session lacks the user's own programs.
    """
    return [sys.executable, "-P", "-m", "netappmine", *arguments]


def format_shell_command(*arguments: str) -> str:
    """Return `netappmine ARGUMENTS` as text that the user can paste into a shell."""
    return shlex.join(build_command(*arguments))


def build_privileged_command(elevation_program: str, *arguments: str) -> list[str]:
    """Return the argument vector that runs `netappmine ARGUMENTS` as root. `elevation_program` is sudo or pkexec."""
    interpreter, *interpreter_arguments = build_command(*arguments)
    # With -B, root writes no bytecode into the user's installation.
    return [elevation_program, interpreter, "-B", *interpreter_arguments]
