import pytest

from netappmine.enrichment.owners import get_address_country, get_address_label


@pytest.mark.parametrize(
    ("ip", "expected_label"),
    [
        ("8.8.8.8", "Google"),
        ("2001:4860:4860::8888", "Google"),
        ("64:ff9b::808:808", "Google"),
        ("1.1.1.1", "Cloudflare"),
        ("127.0.0.53", "this computer"),
        ("192.168.1.1", "local network"),
        ("fe80::1", "local network"),
        ("255.255.255.255", "broadcast"),
        ("224.0.0.251", "multicast DNS"),
        ("198.51.100.9", "unknown owner"),
    ],
)
def test_address_label_is_its_owner_multicast_group_or_zone(ip, expected_label):
    assert get_address_label(ip) == expected_label


def test_address_country_is_known_only_for_public_addresses():
    assert [get_address_country(ip) for ip in ("8.8.8.8", "193.0.6.139", "10.0.0.1")] == ["US", "NL", None]
