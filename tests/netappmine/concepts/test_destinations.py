import pytest

from netappmine.concepts.destinations import get_destination, get_domain_group, get_network_group
from netappmine.model.applications import UNKNOWN_APP, Actor
from netappmine.model.items import Contact


@pytest.mark.parametrize(
    ("ip", "host", "port", "direction", "expected"),
    [
        ("45.9.1.1", "a.example.org", 443, "out", ("a.example.org", "example.org", "example.org")),
        ("45.9.1.1", "a.example.org", 853, "out", ("a.example.org", "example.org", "example.org")),
        ("45.9.1.1", "a.example.org", 53, "out", ("45.9.1.1", "45.9.1.1", "45.9.0.0/16")),
        ("45.9.1.1", "a.example.org", 443, "in", ("45.9.1.1", "45.9.1.1", "from the internet")),
        ("2a00:1450:1::1", None, 443, "out", ("2a00:1450:1::1", "2a00:1450:1::1", "2a00:1450::/32")),
        ("10.0.0.7", "a.example.org", 443, "out", ("a.example.org", "example.org", "example.org")),
        ("10.0.0.7", None, 631, "out", ("local network",) * 3),
        ("127.0.0.1", None, 631, "out", ("this computer",) * 3),
        ("ff02::fb", None, 5353, "out", ("multicast",) * 3),
    ],
)
def test_destination_and_groups_depend_on_host_port_direction_and_zone(ip, host, port, direction, expected):
    contact = Contact(Actor(UNKNOWN_APP), ip, "tcp", port, direction, host, "example.org")
    assert (get_destination(contact), get_domain_group(contact), get_network_group(contact)) == expected
