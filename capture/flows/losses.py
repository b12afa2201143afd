"""Report the packets, flows and names that the tracker had to drop."""

from capture.flows.tracker import FlowTracker


def count_losses(tracker: FlowTracker) -> dict[str, int]:
    """Return the count for each kind of loss, keyed by its description for the user."""
    decoder = tracker.decoder
    extractor = tracker.hostname_extractor
    return {
        **{
            f"packets of unsupported link type {link_type} skipped": count
            for link_type, count in decoder.unknown_link_counts.items()
        },
        "frames of a protocol that cannot be decoded skipped": decoder.unknown_protocol_count,
        "encrypted Wi-Fi frames skipped": decoder.encrypted_count,
        "packets with damaged or truncated headers skipped": decoder.malformed_count,
        "fragments of incomplete datagrams skipped": decoder.reassembler.incomplete_fragment_count,
        "connections ended early because too many were open": tracker.evicted_count,
        "handshakes left unread because too many were incomplete": extractor.abandoned_hello_count,
        "lookups left unlisted because one socket made too many": extractor.dropped_lookup_count,
        "host names dropped because too many came at once": extractor.evicted_name_count,
    }


def format_losses(counts: dict[str, int]) -> list[str]:
    """Return one warning for each nonzero count from `count_losses`."""
    return [f"{description}: {count:,}" for description, count in counts.items() if count]
