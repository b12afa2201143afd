"""The block status of selected traffic, and the changes that toggle it."""

import random

import pytest

from capture.process import Ancestor, Process
from netappmine.model.block_states import TrafficSelector
from netappmine.model.errors import UserError
from netappmine.model.lists import ListInfo
from netappmine.model.rules import HypotheticalConnection, Rule
from sample_pcaps.synthesis import PlannedConnection
from tests.support.captures import MAILER, START_SECONDS, store_planned_connections
from tests.support.user_catalog import write_user_purposes

READER = Process(8, "/usr/bin/reader")
BUILDER = Process(9, "/usr/bin/builder")
PLUGIN = Process(10, "/usr/bin/plugin").replace_ancestors((Ancestor(9, BUILDER.path),))
TRAFFIC = [
    (MAILER, "imap.post.example", "45.9.1.1"),
    (MAILER, "stats.post.example", "45.9.1.2"),
    (MAILER, "news.example", "45.9.2.1"),
    (MAILER, "www.news.example", "45.9.2.2"),
    (MAILER, None, "45.9.3.1"),
    (READER, "imap.post.example", "45.9.1.1"),
    (READER, "stats.post.example", "45.9.1.2"),
    (BUILDER, "repo.build.example", "45.9.4.1"),
    (PLUGIN, "cdn.plugin.example", "45.9.5.1"),
]
APP = TrafficSelector("mailer")
DOMAIN = TrafficSelector("mailer", "post.example")
HOST = TrafficSelector("mailer", "stats.post.example", is_single_peer=True)
SIBLING_HOST = HOST._replace(to="imap.post.example")
TELEMETRY = TrafficSelector("mailer", purpose="telemetry")
LOCK = Rule("mailer", allowed=("imap.post.example",), lock_by_host=True)


@pytest.fixture
def api(tmp_path):
    write_user_purposes({"stats.post.example": "telemetry"})
    planned = [
        PlannedConnection(process, START_SECONDS + 60 * index, ip, host)
        for index, (process, host, ip) in enumerate(TRAFFIC)
    ]
    planned.append(PlannedConnection(None, START_SECONDS, "45.9.6.1"))
    with store_planned_connections(planned, tmp_path / "history.db") as api:
        list_path = tmp_path / "trackers.txt"
        list_path.write_text("stats.post.example\n")
        api.blocklists.download_list(ListInfo(name="trackers", kind="tracker", source=str(list_path)), 1)
        yield api


def read_states(api, *selectors):
    return [status.state for status in api.firewall.read_block_statuses([(selector,) for selector in selectors])]


def set_blocked(api, selector, should_block):
    return api.firewall.apply_change(api.firewall.plan_toggle((selector,), should_block).change)


@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        ([], "allowed, allowed, allowed, allowed"),
        ([Rule("reader")], "allowed, allowed, allowed, allowed"),
        ([Rule("mailer", is_enabled=False), Rule("mailer", until=1)], "allowed, allowed, allowed, allowed"),
        ([Rule(to="elsewhere.example")], "allowed, allowed, allowed, allowed"),
        ([Rule("mailer")], "blocked, blocked, blocked, blocked"),
        ([Rule(new_programs="deny", time=1)], "blocked, blocked, blocked, blocked"),
        ([Rule(to="post.example")], "partly blocked, blocked, blocked, blocked"),
        ([Rule(list_name="trackers")], "partly blocked, partly blocked, blocked, blocked"),
        ([Rule(purpose="telemetry")], "partly blocked, partly blocked, blocked, blocked"),
        ([Rule(to="45.9.1.2")], "partly blocked, partly blocked, blocked, blocked"),
        ([LOCK], "locked, partly blocked, blocked, blocked"),
        ([Rule("mailer", port=25)], "partly blocked, allowed, allowed, allowed"),
        ([Rule("mailer", except_interface="wg0")], ", ".join(["partly blocked"] * 4)),
        (
            [Rule("mailer"), Rule("mailer", to="stats.post.example", is_exception=True)],
            "partly blocked, partly blocked, allowed, allowed",
        ),
    ],
)
def test_state_follows_the_policy(api, rules, expected):
    api.firewall.add_rules(rules)
    assert read_states(api, APP, DOMAIN, HOST, TELEMETRY) == expected.split(", ")


def test_selector_without_stored_traffic_is_evaluated_hypothetically(api):
    api.firewall.add_rules(
        [Rule("mailer", purpose="ads"), Rule("mailer", port=22, direction="in"), Rule(to="b.example")]
    )
    ads = TrafficSelector("mailer", purpose="ads")
    listener = TrafficSelector("mailer", port=22, direction="in")
    assert read_states(api, ads, listener, HOST._replace(to="a.b.example")) == ["blocked"] * 3
    assert read_states(api, ads._replace(app="reader"), listener._replace(port=23)) == ["allowed"] * 2


@pytest.mark.parametrize("wider_rule", [Rule(list_name="trackers"), Rule(to="post.example"), Rule(purpose="telemetry")])
def test_unblocking_adds_an_exception_to_a_wider_rule(api, wider_rule):
    old_rules = api.firewall.add_rules([wider_rule])
    (sibling_state,) = read_states(api, SIBLING_HOST)
    change = set_blocked(api, HOST, False)
    assert not change.removed
    assert [(rule.app, rule.to, rule.is_exception) for rule in change.added] == [("mailer", HOST.to, True)]
    assert read_states(api, HOST, HOST._replace(app="reader"), SIBLING_HOST) == ["allowed", "blocked", sibling_state]
    set_blocked(api, HOST, True)
    assert api.firewall.read_rules() == old_rules


def test_unblocking_extends_the_lock_without_an_exception(api):
    api.firewall.add_rules([LOCK])
    set_blocked(api, TrafficSelector("mailer", "news.example"), False)
    assert [rule.allowed for rule in api.firewall.read_rules()] == [("imap.post.example", "*.news.example")]


def test_toggling_an_application_twice_keeps_its_narrower_rules(api):
    old_rules = api.firewall.add_rules([Rule("mailer", purpose="telemetry"), Rule(list_name="trackers")])
    set_blocked(api, APP, True)
    assert read_states(api, APP) == ["blocked"]
    set_blocked(api, APP, False)
    assert api.firewall.read_rules() == old_rules


def test_applying_a_plan_twice_adds_one_rule(api):
    change = api.firewall.plan_toggle((HOST,), True).change
    assert [len(api.firewall.apply_change(change).added) for _ in range(2)] == [1, 0]


def test_unblocking_a_new_program_approves_it(api):
    api.firewall.add_rules([Rule(new_programs="deny", time=1)])
    assert [rule.new_programs for rule in set_blocked(api, APP, False).added] == ["allow"]
    assert read_states(api, APP, TrafficSelector("reader")) == ["allowed", "blocked"]


def test_plan_names_the_traffic_outside_the_selection(api):
    assert not api.firewall.plan_toggle((HOST,), True).needs_confirmation
    assert api.firewall.plan_toggle((HOST._replace(to="news.example"),), True).other_peers == ("www.news.example",)
    assert api.firewall.plan_toggle((HOST._replace(to="45.9.1.1"),), True).other_peers == ("imap.post.example",)
    assert api.firewall.plan_toggle((TrafficSelector("builder"),), True).other_apps == ("plugin",)
    assert api.firewall.plan_toggle((TrafficSelector(port=53),), True).preview.essential_services == ("DNS",)


def test_exception_that_bypasses_a_vpn_rule_needs_confirmation(api):
    vpn_rule, _ = api.firewall.add_rules([Rule("mailer", except_interface="wg0"), Rule(list_name="trackers")])
    assert api.firewall.plan_toggle((HOST,), False).bypassed_rules == (vpn_rule,)
    assert not api.firewall.plan_toggle((SIBLING_HOST,), False).change.added


def test_blocking_below_a_wider_exception_is_refused(api):
    api.firewall.add_rules([Rule(to="post.example", is_exception=True)])
    with pytest.raises(UserError, match="rule 1 overrides any block"):
        api.firewall.plan_toggle((HOST,), True)


def test_unidentified_application_cannot_be_toggled(api):
    names = set(api.queries.read_app_names()) - {"mailer", "reader", "builder", "plugin"}
    selection = (TrafficSelector(names.pop()),)
    assert not api.firewall.read_block_statuses([selection])[0].can_toggle
    with pytest.raises(UserError, match="no rule can name it"):
        api.firewall.plan_toggle(selection, True)


@pytest.mark.parametrize("seed", range(3))
def test_random_toggles_change_only_their_own_host_and_can_be_undone(api, seed):
    generator = random.Random(seed)
    wider_rules = [Rule(list_name="trackers"), Rule(to="post.example"), Rule("reader"), LOCK]
    old_rules = api.firewall.add_rules(generator.sample(wider_rules, 2))
    hosts = [host._replace(app=app) for host in (HOST, SIBLING_HOST) for app in ("mailer", "reader")]

    def is_blocked(selector):
        explanation = api.firewall.explain_connection(HypotheticalConnection(selector.app, selector.to, 443), "")
        return any(rule.can_block for rule in explanation.matching_rules[:1])

    expected = {host: is_blocked(host) for host in hosts}
    changes = []
    for host in generator.choices(hosts, k=8):
        expected[host] = not expected[host]
        changes.append(set_blocked(api, host, expected[host]))
        assert {host: is_blocked(host) for host in hosts} == expected
        assert read_states(api, *hosts) == ["blocked" if expected[host] else "allowed" for host in hosts]
    for change in reversed(changes):
        api.firewall.apply_change(change.invert())
    assert api.firewall.read_rules() == old_rules
