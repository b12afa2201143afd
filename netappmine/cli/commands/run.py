"""The `run` and `runs` commands. Every import at module level delays the start of a run's command."""

import io
import os
import re
import signal
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

import click

from capture.process import escape_surrogates
from netappmine.cli import options
from netappmine.cli.databases import database_option, open_database
from netappmine.cli.output import print_message, write_rows, write_table
from netappmine.cli.output_files import check_output_file, write_output_file
from netappmine.concepts.run_destinations import parse_run_destination
from netappmine.model.errors import UserError
from netappmine.presentation.formatting import format_count, format_size, format_timestamp
from netappmine.presentation.run_profile import MAX_PROFILE_BYTES, ProfileError, format_profile, parse_profile
from netappmine.store.file_header import check_file_header

if TYPE_CHECKING:
    from netappmine.model.runs import RunSummary
    from netappmine.system.run.session import RunOutcome

EXIT_UNLISTED_DESTINATION = 3
EXIT_RUN_FAILED = 125
SIGNAL_EXIT_OFFSET = 128
RUN_HEADINGS = (
    "Run>",
    "Start",
    "Length>",
    "Exit>",
    "Mode",
    "Destinations>",
    "New>",
    "Unlisted>",
    "Traffic>",
    "Command",
)

_URL_CREDENTIALS = re.compile(r"(?<=://)[^/@\s]+(?=@)")


@click.command("run", context_settings={"allow_interspersed_args": False})
@options.build_parsed_option(
    "--allow",
    "allowed_entries",
    parse=parse_run_destination,
    metavar="DEST",
    multiple=True,
    help="Allow this host, *.domain, address or network, and block the rest. Repeatable.",
)
@click.option("--profile", "profile_path", type=options.PATH_TYPE, help="Allow only the destinations in this file.")
@click.option("--save-profile", "save_path", type=options.PATH_TYPE, help="Write the destinations to this file.")
@click.option("--audit", "is_audit", is_flag=True, help="Report other destinations without blocking them.")
@click.option("--report", "report_path", type=options.PATH_TYPE, help="Write the connections as JSON Lines.")
@database_option
@options.route_option
@click.argument("command", nargs=-1, required=True)
def run_command(
    allowed_entries: tuple[str, ...],
    profile_path: Path | None,
    save_path: Path | None,
    is_audit: bool,
    report_path: Path | None,
    database_path: Path,
    route: str | None,
    command: tuple[str, ...],
) -> int:
    """Run a command, and report or confine what it contacts.

    The run includes all descendants of COMMAND. The exit status is that of COMMAND; or 3 if that was 0 and a
    destination was not allowed; or 125 if the run itself failed.
    """
    if is_audit and not (allowed_entries or profile_path):
        raise click.UsageError("--audit needs --profile or --allow")
    try:
        if sys.platform != "linux":
            raise UserError("`run` needs Linux")
        from netappmine.system.run.session import RunSession  # Linux only

        allowed = None
        if allowed_entries or profile_path:
            allowed = tuple(sorted({*allowed_entries, *(_read_profile(profile_path) if profile_path else ())}))
        _check_outputs(database_path, save_path, report_path)
        working_directory = str(Path.cwd())
        session = RunSession(command, allowed, is_audit)
        click.get_current_context().call_on_close(session.close)
        outcome = session.execute_command(route, lambda: _preload_modules(database_path))
    except (UserError, OSError) as error:
        print_message(f"Error: {error}")
        return int(getattr(error, "exit_status", EXIT_RUN_FAILED))

    from netappmine.cli.run_results import save_run
    from netappmine.model.runs import Run
    from netappmine.presentation.runs import format_run_report

    run = Run(
        command=tuple(_URL_CREDENTIALS.sub("***", escape_surrogates(argument)) for argument in command),
        working_directory=escape_surrogates(working_directory),
        uid=os.getuid(),
        start=outcome.start,
        end=outcome.end,
        exit_status=outcome.return_code if outcome.return_code >= 0 else SIGNAL_EXIT_OFFSET - outcome.return_code,
        allowed=allowed,
        is_audit=is_audit,
    )
    stored = save_run(database_path, run, outcome.traffic.batches, include_connections=report_path is not None)
    for line in (*format_run_report(stored.report), *_format_warnings(outcome, run.mode == "confine")):
        print_message(line)
    has_failed = outcome.has_helper_failed
    if save_path and not outcome.has_helper_failed:
        new_entries = outcome.traffic.used_entries if allowed is None else outcome.traffic.unlisted_entries
        profile = format_profile({*(allowed or ()), *(new_entries & outcome.traffic.used_entries)})
        has_failed |= not _try_writing(save_path, profile, _is_profile)
    if report_path:
        from netappmine.presentation.writers import write_connections

        write_connections(rows := io.StringIO(), "json", stored.connections)
        has_failed |= not _try_writing(report_path, rows.getvalue(), _is_report)
    if outcome.return_code < 0:
        session.close()
        _raise_signal(-outcome.return_code)
    if run.exit_status or has_failed:
        return run.exit_status or EXIT_RUN_FAILED
    return EXIT_UNLISTED_DESTINATION if outcome.traffic.unlisted_entries else 0


@click.command("runs")
@click.argument("run_id", metavar="[ID]", type=int, required=False)
@click.option(
    "--save-profile",
    "save_path",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Write the profile of run ID, as `run --save-profile` would have.",
)
@database_option
@options.format_options
def list_runs(run_id: int | None, save_path: Path | None, database_path: Path, output_format: str | None) -> None:
    """List the stored runs, or show the tree of one."""
    from netappmine.presentation import runs

    if save_path and run_id is None:
        raise click.UsageError("--save-profile needs the ID of a run")
    with open_database(database_path) as api:
        if run_id is None:
            _write_summaries(api.runs.read_runs()[::-1], output_format)
        elif save_path:
            check_output_file(save_path, _is_profile)
            write_output_file(save_path, api.runs.format_run_profile(run_id), _is_profile)
        elif output_format:
            rows = runs.iter_destination_rows(api.runs.read_run(run_id))
            write_rows(output_format, runs.RUN_DESTINATION_FIELDS, rows)
        else:
            click.echo("\n".join(runs.format_run_report(api.runs.read_run(run_id))))


def _write_summaries(summaries: Sequence[RunSummary], output_format: str | None) -> None:
    from netappmine.presentation import runs

    if output_format:
        write_rows(output_format, runs.RUN_FIELDS, map(runs.build_run_row, summaries))
    elif not summaries:
        print_message("There are no runs; `netappmine run -- COMMAND` makes one.")
    else:
        rows = (
            (
                str(summary.run.id),
                format_timestamp(summary.run.start),
                runs.format_run_duration(summary.run),
                str(summary.run.exit_status),
                summary.run.mode,
                *(f"{count:,}" for count in (summary.destination_count, summary.new_count, summary.unlisted_count)),
                format_size(summary.bytes_out + summary.bytes_in),
                runs.format_command(summary.run.command),
            )
            for summary in summaries
        )
        write_table(RUN_HEADINGS, rows)


def _preload_modules(database_path: Path) -> None:
    import_module("netappmine.cli.run_results").preload_modules(database_path)


def _read_profile(path: Path) -> list[str]:
    try:
        with path.open("rb") as file:
            return parse_profile(file.read(MAX_PROFILE_BYTES + 1))
    except OSError as error:
        raise UserError(f"cannot read the profile {path}: {error.strerror}") from error
    except ProfileError as error:
        raise UserError(f"{path}, {error}") from error


def _check_outputs(database_path: Path, save_path: Path | None, report_path: Path | None) -> None:
    """Raise `UserError` now for an output that could not be written after the command."""
    check_file_header(database_path)
    if save_path and report_path and save_path.resolve() == report_path.resolve():
        raise UserError(f"--save-profile and --report both name {save_path}")
    if save_path:
        check_output_file(save_path, _is_profile)
    if report_path:
        check_output_file(report_path, _is_report)


def _is_profile(content: bytes) -> bool:
    try:
        parse_profile(content)
    except ProfileError:
        return False
    return True


def _is_report(content: bytes) -> bool:
    return content.startswith(b'{"proto":')


def _try_writing(path: Path, text: str, is_previous_output: Callable[[bytes], bool]) -> bool:
    """Return whether the file was written. An error is only printed, so that it does not hide the exit status."""
    try:
        write_output_file(path, text, is_previous_output)
    except (UserError, OSError) as error:
        print_message(f"Error: {error}")
        return False
    return True


def _format_warnings(outcome: RunOutcome, is_confined: bool) -> list[str]:
    warnings = []
    if outcome.terminated_count:
        warnings.append(f"Ended {format_count(outcome.terminated_count, 'process')} that outlived the command.")
    if outcome.traffic.omitted_count:
        omitted_text = format_count(outcome.traffic.omitted_count, "connection")
        warnings.append(f"Warning: the report omits {omitted_text}. The profile and the exit status cover them.")
    if outcome.lost_event_count:
        lost_text = format_count(outcome.lost_event_count, "kernel event")
        warnings.append(f"Warning: the helper lost {lost_text}, so the report may lack programs or connections.")
    if outcome.has_helper_failed:
        consequence = "The command lost the network, and the" if is_confined else "The"
        warnings.append(f"Error: the helper failed during the run. {consequence} report is incomplete.")
    return warnings


def _raise_signal(signal_number: int) -> None:
    """End as the command did, so that a calling shell also stops its script after an interrupt."""
    import resource  # Unix only

    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(OSError):  # the handler of SIGKILL cannot be set
        signal.signal(signal_number, signal.SIG_DFL)
    signal.raise_signal(signal_number)


COMMANDS = (run_command, list_runs)
