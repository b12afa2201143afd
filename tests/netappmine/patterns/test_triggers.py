"""Browsing: sites lead routines, and third parties do not."""

import random

import pytest

from tests.netappmine.patterns.traffic_plans import (
    DAY,
    HOUR,
    MINUTE,
    build_connection,
    generate_times,
    mine_routines_by_leader,
)

SEARCH = "www.search.example"
NEWS = "www.news.example"
THIRD_PARTIES_BY_SITE = {
    SEARCH: ["static.searchcdn.example", "fonts.example"],
    NEWS: ["img.news.example", "social.example", "tags.example", "ads.example", "fonts.example"],
    "www.shop.example": ["shopcdn.example", "social.example", "tags.example"],
    "en.wiki.example": ["upload.wikifiles.example"],
    "www.video.example": ["thumbnails.example", "ads.example", "fonts.example"],
}


def simulate_browsing(page_loads, idle_timeouts):
    """Like a browser, reuse each site's connection to a host until it has been idle for that host's timeout."""
    plan = []
    latest_indexes = {}
    for time, site in page_loads:
        for position, host in enumerate([site, *THIRD_PARTIES_BY_SITE[site]]):
            start = time + (0.5 + position / 10 if position else 0)
            connection = build_connection(start, host, duration=idle_timeouts.get(host, 1))
            index = latest_indexes.get((site, host))
            if index is not None and plan[index].start + plan[index].duration > connection.start:
                plan[index] = plan[index]._replace(duration=connection.start + connection.duration - plan[index].start)
            else:
                latest_indexes[site, host] = len(plan)
                plan.append(connection)
    return plan


@pytest.mark.parametrize("seed", range(12))
def test_only_sites_lead_routines_when_connections_are_reused(create_history, seed):
    rng = random.Random(seed)
    page_loads = []
    for time in generate_times(seed, 10, 10 * MINUTE, min_gap=12):
        site = rng.choice(list(THIRD_PARTIES_BY_SITE))
        page_loads += [(time, SEARCH), (time + rng.uniform(3, 6), NEWS)] if site == NEWS else [(time, site)]
    idle_timeouts = {
        host: rng.choice([5, 15, 65, 120])
        for site in THIRD_PARTIES_BY_SITE
        for host in (site, *THIRD_PARTIES_BY_SITE[site])
    }
    routines = mine_routines_by_leader(create_history(simulate_browsing(page_loads, idle_timeouts)))
    assert len(routines) >= 2
    for leader, routine in routines.items():
        assert leader in THIRD_PARTIES_BY_SITE
        assert set(routine.hosts) <= {leader, *THIRD_PARTIES_BY_SITE[leader]}


@pytest.mark.parametrize("other_search_gap", [HOUR, 100 * DAY])
@pytest.mark.parametrize("click_delay", [3, 8])
def test_linked_site_is_separate_from_the_search_engine(create_history, click_delay, other_search_gap):
    page_loads = [(time, SEARCH) for time in generate_times(1, other_search_gap, 3 * DAY)]
    for time in generate_times(2, 2 * HOUR, 3 * DAY):
        page_loads += [(time, SEARCH), (time + click_delay, NEWS)]
    routines = mine_routines_by_leader(create_history(simulate_browsing(sorted(page_loads), {})))
    assert {leader: set(routine.hosts) for leader, routine in routines.items()} == {
        site: {site, *THIRD_PARTIES_BY_SITE[site]} for site in (SEARCH, NEWS)
    }


def test_third_party_that_loads_late_on_several_sites_is_no_navigation(create_history):
    sites = ["www.shop.example", "en.wiki.example", "www.video.example"]
    page_loads = sorted((time, site) for site in sites for time in generate_times(site, 2 * HOUR, 3 * DAY))
    late_hosts = ["auction.example", "bidder.example"]
    plan = simulate_browsing(page_loads, {})
    plan += [
        build_connection(time + 4 + index / 5, host) for time, _ in page_loads for index, host in enumerate(late_hosts)
    ]
    routines = mine_routines_by_leader(create_history(plan))
    assert set(routines) == set(sites)
    assert all(set(late_hosts) <= set(routine.hosts) for routine in routines.values())


def test_destinations_in_varying_order_are_one_routine(create_history):
    rng = random.Random(1)
    hosts = [f"{letter}.example" for letter in "abcdef"]
    plan = [
        build_connection(time + index / 5, host)
        for time in generate_times(1, HOUR, 2 * DAY)
        for index, host in enumerate(rng.sample(hosts, len(hosts)))
    ]
    assert [sorted(routine.hosts) for routine in mine_routines_by_leader(create_history(plan)).values()] == [hosts]


def test_continuous_streams_do_not_hide_each_other(create_history):
    plan = [
        build_connection(time, host)
        for host, mean_gap in (("a.example", 0.5), ("b.example", 3))
        for time in generate_times(host, mean_gap, HOUR)
    ]
    assert "b.example" in mine_routines_by_leader(create_history(plan))
