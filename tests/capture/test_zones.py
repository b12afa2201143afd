from ipaddress import ip_network

import pytest

from capture.zones import PrefixTable


@pytest.mark.parametrize(
    ("networks", "ip", "expected"),
    [
        ("10.0.0.0/16", "10.0.1.255", "lan"),
        ("10.0.0.0/16", "10.0.255.255", "broadcast"),
        ("10.0.0.0/16 10.0.1.0/24", "10.0.1.255", "broadcast"),
        ("10.0.1.0/24 10.0.1.254/31", "10.0.1.255", "lan"),
        ("192.168.1.0/26", "192.168.1.63", "broadcast"),
        ("192.168.1.0/26", "192.168.1.255", "lan"),
        ("192.168.1.0/24", "255.255.255.255", "broadcast"),
        ("192.168.1.0/24", "8.8.8.255", "internet"),
        ("131.111.8.0/23", "131.111.8.255", "lan"),
        ("131.111.8.0/23", "131.111.9.255", "broadcast"),
        ("131.111.8.0/23", "131.111.10.1", "internet"),
        ("2a02:8070:1:2::/64", "2a02:8070:1:2:ffff:ffff:ffff:ffff", "lan"),
        ("2a02:8070:1:2::/64", "2a02:8070:1:3::1", "internet"),
        ("198.18.0.0/16", "198.18.0.7", "internet"),
        ("198.18.0.0/15", "198.19.255.255", "internet"),
        ("198.20.0.0/24", "198.20.0.7", "lan"),
        ("0.0.0.0/0 ::/0", "8.8.8.8", "internet"),
        ("127.0.0.0/8", "127.255.255.255", "loopback"),
        ("", "192.168.1.255", "broadcast"),
        ("", "239.255.255.250", "multicast"),
        ("", "ff02::1", "multicast"),
        ("", "fe80::1", "lan"),
        ("", "::1", "loopback"),
    ],
)
def test_longest_interface_prefix_decides_the_zone(networks, ip, expected):
    assert PrefixTable(map(ip_network, networks.split())).get_zone(ip) == expected
