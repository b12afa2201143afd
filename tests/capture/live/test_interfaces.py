from ipaddress import ip_network

import pytest

from capture.live.interfaces import parse_network


@pytest.mark.parametrize(
    ("address", "netmask", "expected"),
    [
        ("10.0.3.7", "255.255.0.0", "10.0.0.0/16"),
        ("10.0.3.7", None, "10.0.3.7/32"),
        ("2a02:8070:1:2::7", "ffff:ffff:ffff:ff00::", "2a02:8070:1::/56"),
        ("2a02:8070:1:2::7", None, "2a02:8070:1:2::/64"),
    ],
)
def test_interface_network_is_parsed_from_address_and_netmask(address, netmask, expected):
    assert parse_network(address, netmask) == ip_network(expected)
