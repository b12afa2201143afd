"""The `block` commands for new programs: `new-programs`, `questions` and `answer`."""

from pathlib import Path
from typing import TYPE_CHECKING, get_args

import click

from netappmine.cli import options
from netappmine.cli.databases import database_option, open_database
from netappmine.cli.output import print_message, write_paragraph, write_rows
from netappmine.cli.rule_options import APP_METAVAR
from netappmine.cli.rule_output import write_rules
from netappmine.concepts.clock import get_current_timestamp
from netappmine.concepts.lock_entries import get_lock_entry
from netappmine.concepts.time_units import SECOND
from netappmine.daemon.ipc.monitor_client import read_status, send_command
from netappmine.daemon.ipc.monitor_protocol import AnswerQuestion
from netappmine.model.errors import UserError
from netappmine.model.questions import NewProgramQuestion, QuestionAnswer
from netappmine.model.rules import NewProgramsAction, Rule
from netappmine.presentation.formatting import format_timestamp

if TYPE_CHECKING:
    from netappmine.engine.api import EngineApi

POLICY_WARNINGS = {
    "ask": "Programs that the history has not seen will wait for your answer, and fail without one.",
    "deny": "Programs that the history has not seen will have no network, including those of the system.",
}
QUESTION_FIELDS = ("app", "path", "time", "held", "host", "ip", "proto", "port", "direction", "summary", "evidence")


@click.command("new-programs", short_help="Allow, ask about or deny new programs.")
@click.argument("action", type=click.Choice(get_args(NewProgramsAction)), required=False)
@options.yes_option
@database_option
def set_new_programs_policy(action: NewProgramsAction | None, assume_yes: bool, database_path: Path) -> None:
    """Set the policy for programs that the history has not seen, or print it. The default is `allow`."""
    with open_database(database_path) as api:
        if action is None:
            policy = _find_policy(api)
            click.echo(policy.new_programs if policy else "allow")
            return
        if action == "deny":
            options.confirm_action(POLICY_WARNINGS[action], assume_yes)
        api.firewall.set_new_programs_policy(action)
        if action == "ask":
            print_message(f"{POLICY_WARNINGS[action]} The tray asks, and `netappmine block questions` lists them.")
        if policy := _find_policy(api):
            write_rules(api, [policy], output_format=None)
        else:
            print_message("New programs are allowed.")


@click.command("questions")
@database_option
@options.format_options
def list_questions(database_path: Path, output_format: str | None) -> None:
    """List the new programs that wait for an answer."""
    # Loads the catalog and the owner table, which must not delay `block suspend`.
    from netappmine.presentation.questions import format_question, format_question_evidence

    questions = _read_questions(database_path)
    if output_format:
        rows = (
            _build_question_row(question, format_question(question), format_question_evidence(question))
            for question in questions
        )
        write_rows(output_format, QUESTION_FIELDS, rows)
        return
    for question in questions:
        write_paragraph(f"{format_question(question)}.", prefix="")
        for line in format_question_evidence(question):
            write_paragraph(line, prefix="  ")
        state = "are held" if _is_held(question) else "are blocked until you answer"
        write_paragraph(f"Asked at {format_timestamp(question.asked_at)}. Its connections {state}.", prefix="  ")
    hint = f"Answer with `netappmine block answer APP {'|'.join(get_args(QuestionAnswer))}`."
    print_message(hint if questions else "No program is waiting.")


@click.command("answer", short_help="Answer the question about a new program.")
@click.argument("app", metavar=APP_METAVAR)
@click.argument("answer", type=click.Choice(get_args(QuestionAnswer)))
@database_option
def answer_question(app: str, answer: QuestionAnswer, database_path: Path) -> None:
    """Allow a new program, allow only the destination that it asked for, or block it."""
    contacts_by_app = {question.app: question.contact for question in _read_questions(database_path)}
    matches = [candidate for candidate in contacts_by_app if app in (candidate.name, candidate.path, candidate.key)]
    if not matches:
        raise UserError(f"there is no open question about {app!r}; `netappmine block questions` lists them")
    if len(matches) > 1:
        raise UserError(f"{app!r} is ambiguous; give one of {', '.join(match.key for match in matches)}")
    send_command(database_path, AnswerQuestion(matches[0].key, answer), timeout_seconds=None)
    destination = get_lock_entry(contacts_by_app[matches[0]], by_host=True)
    outcomes = {"allow": "is allowed", "allow-destination": f"is locked to {destination}", "block": "is blocked"}
    print_message(f"{matches[0].name} {outcomes[answer]}.")


def approve_program(api: EngineApi, app: str | None) -> None:
    """Exempt `app`, a stored name or a path, from the policy for new programs."""
    if app is None or _find_policy(api) is None:
        raise click.UsageError("give --to; without it, --app must name one program that `block new-programs` stops")
    api.firewall.add_rules([Rule(app, new_programs="allow", time=get_current_timestamp())])
    print_message(f"{app} is no longer treated as a new program.")


def _find_policy(api: EngineApi) -> Rule | None:
    now = get_current_timestamp()
    return next(
        (rule for rule in api.firewall.read_rules() if rule.is_new_programs_policy and rule.is_active(now)), None
    )


def _read_questions(database_path: Path) -> tuple[NewProgramQuestion, ...]:
    status = read_status(database_path)
    if status.state == "off":
        raise UserError(f"no monitor is running on {database_path}; questions need one")
    return status.questions


def _is_held(question: NewProgramQuestion) -> bool:
    return get_current_timestamp() < question.held_until


def _build_question_row(question: NewProgramQuestion, summary: str, evidence: list[str]) -> dict[str, object]:
    contact = question.contact
    return {
        "app": question.app.name,
        "path": question.app.path,
        "time": question.asked_at / SECOND,
        "held": _is_held(question),
        "host": contact.host,
        "ip": contact.ip,
        "proto": contact.proto,
        "port": contact.port,
        "direction": contact.direction,
        "summary": summary,
        "evidence": evidence,
    }


SUBCOMMANDS = (set_new_programs_policy, list_questions, answer_question)
