"""Format the context of a finding, and the advice on what to do about it."""

from netappmine.enrichment.owners import get_address_country, get_address_label, get_address_owner
from netappmine.model.findings import Finding, FindingContext, SuspectProgram
from netappmine.presentation.programs import format_origin, format_owner, format_process_chain

MAX_LISTED_ANCESTORS = 5
ADVICE_BY_KIND = {
    "application": "If you installed or ran it, accept it. Otherwise find out what started it.",
    "impostor": "If you did not put a second copy there, block it and examine the file.",
    "program": "If you did not start it, block it, end it, and keep the file to examine.",
    "replaced": "If you did not update or rebuild it, block it and install it again.",
    "shell": "Unless you set this up, someone else may be typing commands here. End it and disconnect.",
    "threat": "Block the destination, and find out why the program contacted it.",
    "tunnel": "Some virus scanners and mail filters make such queries. If it is not one, block the domain.",
    "unresolved": "Malware generates domain names to find its server. If your DNS filter is not new, examine it.",
    "listener": "If you did not intend other computers to reach it, turn that off in its settings, or block the port.",
    "refused": "If it needs that to work, allow it. Otherwise find out why it tried.",
    "destination": "An update or a new setting often explains this. If neither does, block the destination.",
    "service": "If you did not change its settings, block the port.",
    "rhythm": "If you added no account, extension or setting that explains it, block the destination.",
    "burst": "If you started no job that explains it, block the destination and examine the program.",
    "upload": "If you did not send or back up that much, block the destination and examine the program.",
    "sweep": "Unless you were looking for a device, block the program and examine it.",
    "inbound": "If you do not know that computer, block it or close the port.",
    "hours": "If you were not using it then and scheduled nothing, look at its connections.",
    "stopped": "If it updates, syncs or backs up something, check that it still works.",
    "following": "It may be reporting what you do. Unless the two belong together, block the destination.",
}


def get_advice(finding: Finding) -> str:
    """Return the suggested next step, or an empty string if the finding is resolved."""
    if finding.kind == "program" and not finding.is_alarm:
        return ADVICE_BY_KIND["application"]
    return "" if finding.is_resolved else ADVICE_BY_KIND.get(finding.kind, "")


def format_context_fields(finding: Finding) -> dict[str, str]:
    """Return the facts of `format_circumstances` by their label. An unknown fact is an empty string."""
    context = finding.context
    origin = format_origin(finding.path, context.origin, context.package)
    return {
        "Processes": format_process_chain([finding.app, *context.ancestors]) if context.ancestors else "",
        "Unit": _get_distinct_unit(context),
        "Program": ", ".join(filter(None, [finding.path, origin])),
        "Address": _format_address(context),
    }


def format_circumstances(finding: Finding) -> str:
    """Return sentences on the program's origin, its ancestor processes, and the owner of the remote address."""
    context = finding.context
    sentences = []
    is_origin_in_summary = any(
        isinstance(indicator, SuspectProgram) and (not indicator.evidence or indicator.evidence.subject == finding.path)
        for indicator in finding.indicators
    )
    if not is_origin_in_summary and (origin := format_origin(finding.path, context.origin, context.package)):
        sentences.append(f"The program is {origin}.")
    if context.ancestors or context.unit:
        parents = [format_process_chain(context.ancestors[:MAX_LISTED_ANCESTORS]), _get_distinct_unit(context)]
        sentences.append(f"Started by {', in '.join(filter(None, parents))}.")
    if context.ip and context.zone != "lan" and (owner := get_address_owner(context.ip)):
        sentences.append(f"{context.ip} belongs to {owner.rstrip('.')}.")
    return " ".join(sentences)


def _get_distinct_unit(context: FindingContext) -> str:
    """Return the systemd unit, or an empty string if the ancestors already name it."""
    return context.unit if context.unit and context.unit not in context.ancestors else ""


def _format_address(context: FindingContext) -> str:
    ip = context.ip
    if not ip:
        return ""
    if context.zone != "lan" and (owner := format_owner(get_address_owner(ip), get_address_country(ip))):
        return f"{ip}, of {owner}"
    return f"{ip}, {get_address_label(ip, context.zone)}"
