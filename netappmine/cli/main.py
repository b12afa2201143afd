"""The root `netappmine` command, its default subcommand `gui`, and the process's exit status."""

import atexit
import errno
import gc
import os
import sys
from contextlib import suppress
from importlib import import_module
from pathlib import Path

import click

from netappmine.cli.commands import COMMAND_INDEX
from netappmine.cli.options import STANDARD_STREAM_PATH, build_paths_argument
from netappmine.cli.output import print_message
from netappmine.model.errors import UserError
from netappmine.system.qt_libraries import get_library_install_command

# A shell reports 128 plus the number of the fatal signal.
EXIT_INTERRUPTED = 130
EXIT_BROKEN_PIPE = 141
GC_THRESHOLD = 1_000_000
"""Commands allocate millions of objects and almost no cycles, so collections are rare."""
DISPLAY_VARIABLES = ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")


class LazyCommandGroup(click.Group):
    """Imports a subcommand's module only when that subcommand is requested."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted([*self.commands, *COMMAND_INDEX])

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMAND_INDEX:
            return self.commands.get(cmd_name)
        module = import_module(f"netappmine.cli.commands.{COMMAND_INDEX[cmd_name].module_name}")
        commands: tuple[click.Command, ...] = module.COMMANDS
        return next(command for command in commands if command.name == cmd_name)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        try:
            return super().resolve_command(ctx, args)
        except click.NoSuchCommand as error:  # Click's own suggestions cover only the loaded commands
            raise click.NoSuchCommand(error.command_name, possibilities=self.list_commands(ctx), ctx=ctx) from None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        summaries = {name: info.summary for name, info in COMMAND_INDEX.items()}
        summaries |= {name: command.get_short_help_str(formatter.width) for name, command in self.commands.items()}
        with formatter.section("Commands"):
            formatter.write_dl(sorted(summaries.items()))

    def invoke(self, ctx: click.Context) -> object:
        """Run the subcommand. If the reader of standard output has exited, return `EXIT_BROKEN_PIPE` silently."""
        try:
            exit_status = super().invoke(ctx)
            sys.stdout.flush()
        except OSError as error:
            is_closed_on_windows = sys.platform == "win32" and error.errno == errno.EINVAL and not error.filename
            if not (isinstance(error, BrokenPipeError) or is_closed_on_windows):
                raise
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # so the flush at exit does not fail too
            return EXIT_BROKEN_PIPE
        return exit_status


@click.group(
    cls=LazyCommandGroup,
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="netappmine")
@click.pass_context
def netappmine(context: click.Context) -> object:
    """Learn what your programs habitually do on the network.

    SOURCE is one or more capture files (- for standard input) or one database. Without it, commands
    read your own history. With no command, the tray application starts.
    """
    return None if context.invoked_subcommand else context.invoke(start_gui)


@netappmine.command("gui")
@build_paths_argument("source")
@click.option("--hidden", is_flag=True, help="Start in the tray, with no window.")
@click.option("--window", "as_window", is_flag=True, hidden=True)
def start_gui(source: tuple[Path, ...], hidden: bool, as_window: bool) -> None:
    """Start the tray application, or open a window on SOURCE."""
    if STANDARD_STREAM_PATH in source:
        raise click.UsageError("the window cannot read standard input; name a file")
    if sys.platform == "linux" and not any(map(os.environ.get, DISPLAY_VARIABLES)):
        raise UserError("there is no display for the window; `netappmine --help` lists the other commands")
    if install_command := get_library_install_command():
        raise UserError(f"the window lacks system libraries. To install them, run: {install_command}")
    try:
        # Qt takes 400 ms and 43 MB to load, and no other command needs it.
        from ui.application import run_application
    except ImportError as error:
        raise UserError(f"Qt cannot start ({error}); install the system package that provides it") from error

    run_application(source, hidden, as_window)


def main() -> None:
    exit_handler = _FastExitHandler()
    atexit.register(exit_handler)  # registered first, so that it runs last
    gc.set_threshold(GC_THRESHOLD)
    for stream_name in ("stdout", "stderr"):
        if getattr(sys, stream_name) is None:  # as under pythonw on Windows
            setattr(sys, stream_name, Path(os.devnull).open("w"))  # noqa: SIM115
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        # On Windows, Click would expand the `*` of `--app *` as a file pattern.
        exit_status = netappmine.main(standalone_mode=False, windows_expand_args=False)
    except click.ClickException as error:
        error.show()
        exit_status = error.exit_code
    except click.Abort, KeyboardInterrupt:
        exit_status = EXIT_INTERRUPTED
    except (UserError, OSError) as error:
        print_message(f"Error: {error}")
        exit_status = 1
    exit_handler.exit_status = exit_status or 0
    sys.exit(exit_status)


class _FastExitHandler:
    """Skips the interpreter's finalization of modules, which takes a tenth of a short command's time."""

    exit_status: int | None = None
    """None until the command has finished. An unhandled exception then exits in the usual way."""

    def __call__(self) -> None:
        if self.exit_status is not None:
            with suppress(OSError):
                sys.stdout.flush()
                sys.stderr.flush()
            os._exit(self.exit_status)
