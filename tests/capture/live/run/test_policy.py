"""Which entries a run's flows need, and which of them an allowlist has."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from capture.live.run.allowlist import Allowlist
from capture.live.run.messages import RunPolicy
from capture.live.run.policy import DestinationPolicy, FlowTarget

SHARED_IP = "203.0.113.5"
OTHER_IP = "203.0.113.6"


def build_policy(*allowed, is_confined=True, **fields):
    policy = DestinationPolicy(RunPolicy(allowed, **fields), is_confined)
    policy.add_addresses("a.example", [SHARED_IP])
    policy.add_addresses("b.example", [SHARED_IP])
    return policy


@pytest.mark.parametrize(
    ("entry", "name", "port", "expected"),
    [
        ("a.example", "a.example", 443, True),
        ("a.example", "www.a.example", 443, False),
        ("*.a.example", "a.example", 443, True),
        ("*.a.example", "x.y.a.example", 443, True),
        ("*.a.example", "xa.example", 443, False),
        ("a.example:443", "a.example", 80, False),
        ("a.example:443", "a.example", None, True),
    ],
)
def test_name_matches_exactly_unless_the_entry_has_a_wildcard(entry, name, port, expected):
    assert Allowlist([entry]).is_name_allowed(name, port) is expected


@pytest.mark.parametrize(
    ("entry", "ip", "expected"),
    [("10.0.0.0/8", "10.1.2.3", True), ("10.0.0.1:81", "10.0.0.1", False), ("[fd00::/8]:80", "fd00::1", True)],
)
def test_address_matches_its_network_and_port(entry, ip, expected):
    assert Allowlist([entry]).is_address_allowed(ip, 80) is expected


@pytest.mark.parametrize(
    ("allowed", "target", "expected_destinations", "expected_unlisted"),
    [
        ("a.example", FlowTarget(SHARED_IP, 22), ["a.example"], []),
        ("a.example", FlowTarget(SHARED_IP, 443, "b.example"), ["b.example"], ["b.example"]),
        ("a.example", FlowTarget(SHARED_IP, 443, "c.example"), ["a.example", "c.example"], ["c.example"]),
        ("a.example", FlowTarget(OTHER_IP, 443, "a.example"), [OTHER_IP], [OTHER_IP]),
        (SHARED_IP, FlowTarget(SHARED_IP, 443, "c.example"), ["b.example", "c.example"], []),
        (OTHER_IP, FlowTarget(OTHER_IP, 3128, proxied_name="a.example"), [OTHER_IP, "a.example"], ["a.example"]),
        (OTHER_IP, FlowTarget(OTHER_IP, 3128, proxied_ip=SHARED_IP), [OTHER_IP, SHARED_IP], [SHARED_IP]),
        ("localhost:5432", FlowTarget("::1", 5432), ["localhost:5432"], []),
        ("localhost:5432", FlowTarget("127.0.0.1", 2375), ["localhost:2375"], ["localhost:2375"]),
    ],
)
def test_flow_needs_its_peer_and_each_other_host_that_it_names(
    allowed, target, expected_destinations, expected_unlisted
):
    assert list(map(list, build_policy(allowed).evaluate_flow(target))) == [expected_destinations, expected_unlisted]


NAMES = st.sampled_from([None, "a.example", "b.example", "c.example", "localhost"])
ADDRESSES = st.sampled_from([SHARED_IP, OTHER_IP, "127.0.0.1", "fd00::1"])


@given(st.lists(st.builds(FlowTarget, ADDRESSES, st.sampled_from([80, 443]), NAMES, NAMES, st.none() | ADDRESSES)))
def test_destinations_of_a_report_allow_the_same_flows(targets):
    observer = DestinationPolicy(RunPolicy(), is_confined=False)
    observer.add_addresses("a.example", [SHARED_IP])
    observer.add_addresses("b.example", [SHARED_IP])
    policy = build_policy(*(entry for target in targets for entry in observer.evaluate_flow(target).destinations))
    for target in targets:
        at_opening = FlowTarget(target.ip, target.port)
        assert policy.evaluate_flow(at_opening).unlisted == policy.evaluate_flow(target).unlisted == ()


def test_confined_run_resolves_only_allowed_names():
    target = FlowTarget(OTHER_IP, 443, "secret.example")
    assert build_policy("a.example", "*.wild.example").get_names_to_resolve(target) == ["a.example"]
    assert build_policy(OTHER_IP, "a.example").get_names_to_resolve(target) == []
    assert build_policy(OTHER_IP, is_confined=False).get_names_to_resolve(target) == ["secret.example"]


def test_search_domain_is_removed_only_from_a_name_that_was_also_queried_without_it():
    policy = build_policy("a.example", search_domains=("corp.test",))
    queries = ("a.example.corp.test", "a.example", "git.dev.corp.test")
    assert [policy.check_lookup(name) for name in queries] == [True, True, False]
    assert [policy.get_lookup_entry(name) for name in queries] == ["a.example", "a.example", "git.dev.corp.test"]


def test_hosts_file_names_an_address_by_its_first_name():
    policy = DestinationPolicy(RunPolicy(hosts=((OTHER_IP, "nas.test"), (OTHER_IP, "nas"))), is_confined=False)
    assert policy.evaluate_flow(FlowTarget(OTHER_IP, 22)).destinations == ("nas.test",)


def test_only_configured_and_local_resolvers_are_trusted():
    policy = build_policy(resolvers=(SHARED_IP,))
    servers = ((SHARED_IP, "internet"), (OTHER_IP, "internet"), ("192.168.1.1", "lan"), ("224.0.0.1", "multicast"))
    assert [policy.is_trusted_resolver(*server) for server in servers] == [True, False, True, False]
