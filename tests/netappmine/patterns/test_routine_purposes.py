"""A routine's purpose, and how it is presented."""

import random

import pytest

from netappmine.engine.api import EngineApi
from netappmine.model.traffic import QueryScope
from netappmine.presentation.patterns import format_pattern
from tests.support.simulated_traffic import (
    BROWSER,
    FIRST_MORNING,
    plan_connection_to,
    store_simulated_connections,
)

ADS_HOST = "securepubads.g.doubleclick.net"
CERTIFICATE_HOST = "ocsp.digicert.com"
CONNECTIVITY_HOST = "connectivity-check.ubuntu.com"
TELEMETRY_HOST = "vortex-win.data.microsoft.com"
UPDATE_HOST = "fe2.update.microsoft.com"
VISIT_COUNT = 40


def mine_single_routine(planned_connections):
    with store_simulated_connections(planned_connections) as database:
        (routine,) = EngineApi(database).patterns.mine_patterns(QueryScope(), "browser").patterns
    return routine


def plan_visits(hosts, is_periodic=False, **overrides):
    """Plan visits that each contact `hosts` in order."""
    rng = random.Random(1)
    time = FIRST_MORNING
    for _ in range(VISIT_COUNT):
        time += 3600 if is_periodic else 600 + rng.expovariate(1 / 7200)
        for index, host in enumerate(hosts):
            yield plan_connection_to(BROWSER, time + 0.3 * index, host, **overrides)


@pytest.mark.parametrize(
    ("hosts", "is_periodic", "expected"),
    [
        ([TELEMETRY_HOST], True, ("telemetry", "Microsoft")),
        ([UPDATE_HOST, TELEMETRY_HOST], True, ("updates", "Microsoft")),
        (["www.youtube.com", ADS_HOST], False, ("content", "Google")),
        (["www.news.example", ADS_HOST], False, ("content", None)),
        ([ADS_HOST, "www.news.example"], False, ("content", None)),
        ([CERTIFICATE_HOST, UPDATE_HOST], True, ("updates", "Microsoft")),
        (["crl.microsoft.com", "www.microsoft.com"], True, ("certificates", "Microsoft")),
        (["www.news.example"], False, (None, None)),
        (["beacon.example", ADS_HOST], True, (None, None)),
        (["beacon.example", TELEMETRY_HOST], False, (None, None)),
        ([CONNECTIVITY_HOST, "beacon.example"], True, (None, None)),
    ],
)
def test_purpose_is_that_of_the_destination_that_causes_the_routine(hosts, is_periodic, expected):
    routine = mine_single_routine(plan_visits(hosts, is_periodic))
    assert (routine.info.purpose, routine.info.company) == expected


def test_protocol_gives_a_purpose_to_an_unnamed_address():
    routine = mine_single_routine(plan_visits(["45.9.1.7"], is_periodic=True, port=123, is_udp=True))
    assert routine.info.purpose == "time"


def test_group_of_hosts_with_different_purposes_has_only_a_company():
    hosts = [TELEMETRY_HOST, UPDATE_HOST, "crl.microsoft.com", "unlisted.microsoft.com"]
    routine = mine_single_routine(
        plan_connection_to(BROWSER, FIRST_MORNING + 86_400 * index, host) for index, host in enumerate(hosts)
    )
    assert (routine.info.purpose, routine.info.company) == (None, "Microsoft")


def test_sentence_leads_with_the_purpose_and_marks_partners_that_have_another():
    routine = mine_single_routine(plan_visits([UPDATE_HOST, "sls.update.microsoft.com", ADS_HOST], is_periodic=True))
    assert format_pattern(routine, "browser") == (
        f"Updates: about every hour, browser contacts {UPDATE_HOST} (Microsoft: Windows Update),"
        f" along with sls.update.microsoft.com and {ADS_HOST} (ads)"
    )
