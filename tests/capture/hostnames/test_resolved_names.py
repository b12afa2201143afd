import pytest

from capture.constants import SECOND
from capture.hostnames.resolved_names import (
    MAX_NAMES,
    MAX_REQUESTERS,
    ResolvedName,
    ResolvedNameTable,
    is_system_resolver,
)
from capture.process import Process

ADDRESS = "198.51.100.9"
MAIL_NAME = ResolvedName("mail.example", "dns")
NEWS_NAME = ResolvedName("news.example", "dns", ("edge.cdn.example",))


def build_table(*answers):
    """Return a table of `answers`. Each is (seconds, requester, resolved name), for `ADDRESS`."""
    table = ResolvedNameTable()
    for seconds, requester, resolved_name in answers:
        table.add(requester, ADDRESS, resolved_name, seconds * SECOND)
    return table


def test_get_with_a_shared_address_returns_the_name_of_the_first_matching_requester():
    table = build_table((0, "mailer", MAIL_NAME), (1, "browser", NEWS_NAME))
    assert table.get(["mailer"], ADDRESS) == MAIL_NAME
    assert table.get(["child", "browser", "mailer"], ADDRESS) == NEWS_NAME
    assert table.get(["other"], ADDRESS) is None
    assert table.get_latest(ADDRESS) == NEWS_NAME


def test_own_name_overrides_a_newer_shared_name():
    table = build_table((0, "mailer", MAIL_NAME), (1, None, NEWS_NAME))
    assert table.get(["mailer"], ADDRESS) == MAIL_NAME
    assert table.get(["other"], ADDRESS) == NEWS_NAME


@pytest.mark.parametrize("upstream", [NEWS_NAME, ResolvedName("edge.cdn.example", "dns")])
def test_relayed_answer_stops_being_shared(upstream):
    table = build_table((0, None, upstream), (1, "browser", NEWS_NAME))
    assert table.get(["browser"], ADDRESS) == NEWS_NAME
    assert table.get(["other"], ADDRESS) is None


def test_relayed_answers_do_not_displace_the_answer_for_an_unknown_requester():
    sites = [ResolvedName(f"site{index}.example", "dns") for index in range(40)]
    upstream = [(60, None, site) for site in [*sites, MAIL_NAME]]
    relayed = [(61, "browser", site) for site in [*sites, MAIL_NAME]]
    assert build_table((0, None, MAIL_NAME), *upstream, *relayed).get(["mailer"], ADDRESS) == MAIL_NAME


def test_later_cache_hit_leaves_the_answer_shared():
    assert build_table((0, None, MAIL_NAME), (60, "browser", MAIL_NAME)).get(["mailer"], ADDRESS) == MAIL_NAME


def test_mdns_announcement_stays_shared():
    announced = ResolvedName("printer.local", "mdns")
    table = build_table((0, None, announced), (0, "browser", ResolvedName("printer.local", "dns")))
    assert table.get(["other"], ADDRESS) == announced


def test_remove_requesters_keeps_other_requesters():
    table = build_table((0, "mailer", MAIL_NAME), (1, "browser", NEWS_NAME))
    table.remove_requesters(lambda requester: requester == "browser")
    assert table.get(["browser"], ADDRESS) is None
    assert table.get_latest(ADDRESS) == MAIL_NAME


@pytest.mark.parametrize("flooding_requester", ["browser", None])
def test_flood_evicts_only_the_flooding_requesters_names(flooding_requester):
    table = build_table((0, "mailer", MAIL_NAME))
    for index in range(MAX_NAMES + 9):
        table.add(flooding_requester, f"2001:db8::{index:x}", NEWS_NAME, SECOND)
    assert table.evicted_count == 10
    assert table.get(["browser"], "2001:db8::9") is None
    assert table.get(["browser"], "2001:db8::a") == NEWS_NAME
    assert table.get(["mailer"], ADDRESS) == MAIL_NAME


def test_least_recently_used_requester_is_evicted():
    table = build_table((0, "active", MAIL_NAME), (0, "idle", MAIL_NAME))
    for index in range(MAX_REQUESTERS):
        table.add(index, ADDRESS, NEWS_NAME, SECOND)
        assert table.get(["active"], ADDRESS) == MAIL_NAME
    assert table.get(["idle"], ADDRESS) is None


@pytest.mark.parametrize(
    ("process", "expected"),
    [
        (Process(1, "/usr/lib/systemd/systemd-resolved (deleted)"), True),
        (Process(1, name="systemd-resolve"), True),
        (Process(1, name="mDNSResponder"), True),
        (Process(1, r"C:\Windows\System32\svchost.exe"), True),
        (Process(1, "/usr/bin/curl", "dnsmasq"), False),
        (Process(), False),
    ],
)
def test_is_system_resolver_matches_the_executable_name(process, expected):
    assert is_system_resolver(process) == expected


def test_remove_names_covers_own_and_shared_answers():
    table = build_table((0, None, MAIL_NAME), (60, "browser", NEWS_NAME), (120, None, NEWS_NAME))
    table.remove_names({NEWS_NAME.name})
    assert table.get(["browser"], ADDRESS) == table.get_latest(ADDRESS) == MAIL_NAME
