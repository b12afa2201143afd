import pytest

from netappmine.concepts.destinations import ZONE_DESTINATIONS
from netappmine.concepts.lock_entries import parse_lock_entry
from netappmine.concepts.services import format_service


@pytest.mark.parametrize("destination", ZONE_DESTINATIONS.values())
def test_zone_destination_is_a_lock_entry(destination):
    assert parse_lock_entry(destination) == destination


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (" The  Local Network ", "local network"),
        ("addresses on the local network", "local network"),
        ("multicast DNS", "multicast"),
        ("from this computer", "this computer"),
        ("callers on TCP 8080", "callers on tcp 8080"),
        (format_service("udp", 5353), "callers on udp 5353"),
        (format_service("icmp", 0), "callers on icmp 0"),
        (format_service("other", 0), "callers on other 0"),
        (f"news.example on {format_service('tcp', 443)}", "news.example"),
        (f"45.9.1.1 on {format_service('icmp', 0)}", "45.9.1.1"),
        ("45.9.0.0/16", "45.9.0.0/16"),
    ],
)
def test_printed_phrase_parses_to_a_stable_entry(text, expected):
    assert parse_lock_entry(text) == expected
    assert parse_lock_entry(expected) == expected


@pytest.mark.parametrize("text", ["the internet", "from the local network", "callers on tcp", "udp 70000"])
def test_phrase_without_an_entry_is_rejected_with_an_example(text):
    with pytest.raises(ValueError, match="as in 'callers on tcp 22'"):
        parse_lock_entry(text)
