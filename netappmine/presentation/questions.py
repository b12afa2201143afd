"""Format the question about a new program, with what the catalog and the evidence say."""

from netappmine.attribution.locations import find_catalog_entry, is_trusted_location
from netappmine.catalog.destinations import classify_contact
from netappmine.concepts.lock_entries import get_lock_entry
from netappmine.concepts.time_units import SECOND
from netappmine.enrichment.owners import get_address_country, get_address_owner
from netappmine.model.questions import NewProgramQuestion, QuestionAnswer
from netappmine.presentation.explanations import format_contact
from netappmine.presentation.formatting import format_list
from netappmine.presentation.programs import format_origin, format_owner, format_process_chain
from netappmine.presentation.purposes import format_destination_info, format_purpose

ANSWER_LABELS: dict[QuestionAnswer, str] = {
    "allow": "Allow",
    "allow-destination": "Allow this destination",
    "block": "Block",
}


def format_question_title(question: NewProgramQuestion) -> str:
    return f"Allow {question.app.name} to use the network?"


def format_answer_effect(question: NewProgramQuestion, answer: QuestionAnswer) -> str:
    return {
        "allow": "Any destination. Your other rules still apply.",
        "allow-destination": f"Only {get_lock_entry(question.contact, by_host=True)}. Any other is blocked.",
        "block": "No traffic, nor from the programs that it starts.",
    }[answer]


def format_answer_result(question: NewProgramQuestion, answer: QuestionAnswer) -> str:
    name = question.app.name
    if answer == "allow-destination":
        return f"Locked {name} to {get_lock_entry(question.contact, by_host=True)}."
    return f"{'Allowed' if answer == 'allow' else 'Blocked'} the new program {name}."


def format_hold_state(question: NewProgramQuestion, now: int) -> str:
    if now >= question.held_until:
        return "Its connections are blocked until you answer."
    remaining_seconds = (question.held_until - now) // SECOND + 1
    return f"Its connections wait for {remaining_seconds} s, and are then blocked until you answer."


def format_question(question: NewProgramQuestion) -> str:
    contact = question.contact
    verb = "wants to contact" if contact.direction == "out" else "is being called by"
    tool = "" if contact.actor.app == question.app else f", through {contact.actor.app.name}"
    return f"The new program {question.app.name} {verb} {format_contact(contact)}{tool}"


def format_question_fields(question: NewProgramQuestion) -> dict[str, str]:
    """Return the known facts about the program and its destination, by their label."""
    app = question.app
    contact = question.contact
    info = classify_contact(contact.host, contact.proto, contact.port, contact.direction)
    # Any file can be given a well-known name.
    catalog_entry = find_catalog_entry(app) if is_trusted_location(app.path) else None
    fields = {
        "Program": app.path,
        "Description": catalog_entry.description if catalog_entry else None,
        "Origin": format_origin(app.path, question.provenance.origin, question.provenance.package),
        "Started by": format_process_chain(question.ancestor_names),
        "Purpose": format_purpose(info.purpose),
        "Destination": format_destination_info(info.company, info.description),
        "Network": format_owner(get_address_owner(contact.ip), get_address_country(contact.ip)),
        "Listed on": format_list(question.list_names),
    }
    return {label: text for label, text in fields.items() if text}


def format_question_evidence(question: NewProgramQuestion) -> list[str]:
    return [f"{label}: {text}." for label, text in format_question_fields(question).items()]
