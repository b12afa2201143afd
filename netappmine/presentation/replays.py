"""Format the assumptions and warnings from reading capture files."""

from capture.replay import ReplaySummary
from netappmine.presentation.formatting import format_list

MAX_LISTED_ADDRESSES = 8
MAX_OTHER_HOSTS = 5
MAX_ADDRESSES_PER_HOST = 3


def format_replay_notes(summary: ReplaySummary, connection_count: int) -> list[str]:
    """Return one line for each note. `connection_count` is the number of connections that the replay produced."""
    local = summary.local
    addresses = sorted(local.addresses, key=lambda address: (":" in address, address == "0.0.0.0", address))
    notes = [f"Local addresses: {format_list(addresses, MAX_LISTED_ADDRESSES) or 'loopback only'} ({local.reason})"]
    if local.other_hosts:
        options = [
            " ".join(f"--local {ip}" for ip in host_addresses[:MAX_ADDRESSES_PER_HOST])
            for host_addresses in local.other_hosts[:MAX_OTHER_HOSTS]
        ]
        notes.append(f"For another of the capture's computers, give: {'; or '.join(options)}")
    if summary.duplicate_count:
        notes.append(f"Packets that were captured twice, and are counted once: {summary.duplicate_count:,}")
    warnings = summary.warnings if connection_count else [*summary.warnings, _describe_empty_result(summary)]
    return [*notes, *(f"Warning: {warning}" for warning in warnings)]


def _describe_empty_result(summary: ReplaySummary) -> str:
    if not summary.packet_count:
        return "the capture holds no packets"
    return f"all packets skipped, since none is readable IP traffic of a local address: {summary.packet_count:,}"
