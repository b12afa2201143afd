"""Retries with a search domain are not reported as a DNS tunnel, and cannot hide one."""

import random

import pytest

from netappmine.model.findings import DnsTunnel
from tests.support.simulated_traffic import BROWSER, EDITOR, FIRST_MORNING, detect_findings, plan_dns_connections

RNG = random.Random(11)
SEARCH_DOMAIN = "home.customers.provider.example"
BLOCKED_NAMES = [f"www.pixel.vendor{index}.example" for index in range(150)]
PAYLOADS = [RNG.randbytes(24).hex() for _ in range(60)]


def find_tunnels(*query_groups):
    """Each group is a process, and the names that it queries one after another through a local resolver."""
    planned_connections = [
        planned
        for group_index, (process, names) in enumerate(query_groups)
        for index, name in enumerate(names)
        for planned in plan_dns_connections(process, FIRST_MORNING + 0.05 * index + 0.01 * group_index, name)
    ]
    return [
        (finding.app, indicator.domain, indicator.name_count)
        for finding in detect_findings(planned_connections)
        for indicator in finding.indicators
        if isinstance(indicator, DnsTunnel)
    ]


def expand_queries(names, *templates):
    return [template.format(name) for name in names for template in templates]


@pytest.mark.parametrize(
    "templates",
    [
        pytest.param(["{}", f"{{}}.{SEARCH_DOMAIN}"], id="original first"),
        pytest.param([f"{{}}.{SEARCH_DOMAIN}", "{}"], id="search domain first"),
        pytest.param(["{}", "{}", f"{{}}.{SEARCH_DOMAIN}", f"{{}}.{SEARCH_DOMAIN}"], id="A and AAAA"),
        pytest.param(["{}", f"{{}}.{SEARCH_DOMAIN}", "{}.provider.example", "{}.fritz.box"], id="search list"),
        pytest.param(["{}", "{}.router"], id="single-label search domain"),
    ],
)
def test_tunnel_detection_retries_are_not_reported(templates):
    assert find_tunnels((BROWSER, expand_queries(BLOCKED_NAMES, *templates))) == []


def test_tunnel_detection_retries_after_parallel_queries_are_not_reported():
    assert find_tunnels((BROWSER, BLOCKED_NAMES + expand_queries(BLOCKED_NAMES, f"{{}}.{SEARCH_DOMAIN}"))) == []


def test_tunnel_detection_short_names_with_a_long_search_domain_are_not_reported():
    names = expand_queries([f"printer{index}" for index in range(150)], f"{{}}.{SEARCH_DOMAIN}", "{}")
    assert find_tunnels((BROWSER, names)) == []


@pytest.mark.parametrize(
    "templates",
    [
        pytest.param(["{}.exfil.example"], id="plain"),
        pytest.param(["{}.exfil.example", f"{{}}.exfil.example.{SEARCH_DOMAIN}"], id="retried"),
        pytest.param(["{}", "{}.exfil.example"], id="payload also queried alone"),
        pytest.param(["{}.local", "{}.local.exfil.example"], id="payload also under .local"),
        pytest.param(["a.example", "a.example.{}.exfil.example"], id="decoy before"),
        pytest.param(["a.example.{}.exfil.example", "a.example"], id="decoy after"),
    ],
)
def test_tunnel_detection_tunnel_among_retries_is_reported(templates):
    retries = expand_queries(BLOCKED_NAMES, "{}", f"{{}}.{SEARCH_DOMAIN}")
    tunnels = find_tunnels((BROWSER, retries), (EDITOR, expand_queries(PAYLOADS, *templates)))
    assert tunnels == [("editor", "exfil.example", len(PAYLOADS))]


def test_tunnel_detection_tunnel_under_the_search_domain_is_reported():
    retries = expand_queries(BLOCKED_NAMES, "{}", f"{{}}.{SEARCH_DOMAIN}")
    tunnels = find_tunnels((BROWSER, retries), (EDITOR, expand_queries(PAYLOADS, f"{{}}.{SEARCH_DOMAIN}")))
    assert [(app, domain) for app, domain, _ in tunnels] == [("editor", "provider.example")]
