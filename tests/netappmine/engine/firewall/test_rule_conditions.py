"""Each condition of a rule, as `RulePolicy` matches it against a connection attempt."""

import pytest

from netappmine.engine.firewall.matchers import ConnectionAttempt
from netappmine.engine.firewall.policy import RulePolicy
from netappmine.model.applications import Actor, Application
from netappmine.model.items import Contact
from netappmine.model.rules import Rule

CURL = Application("/usr/bin/curl", "curl", None)
SCRIPT = Application("shell:/opt/a.sh", "a.sh", None)
LOCK = Rule("curl", CURL.key, allowed=("news.example", "45.9.1.1", "local network", "callers on tcp 22"))


def build_attempt(host="www.news.example", ip="45.9.2.2", port=443, direction="out", behalf=None):
    actor = Actor(CURL, behalf)
    contact = Contact(actor, ip, "tcp", port, direction, host, host and host.partition(".")[2])
    return ConnectionAttempt(tuple(filter(None, actor)), contact)


@pytest.mark.parametrize(
    ("rule", "matching_attempt", "other_attempt"),
    [
        (Rule("a.sh", SCRIPT.key), build_attempt(behalf=SCRIPT), build_attempt()),
        (Rule("a.sh"), build_attempt(behalf=SCRIPT), build_attempt()),
        (Rule("curl", CURL.key, port=22), build_attempt(port=22, behalf=SCRIPT), build_attempt()),
        (Rule(to="news.example"), build_attempt(), build_attempt("www.fakenews.example")),
        (Rule(to="news.example"), build_attempt(), build_attempt(port=53)),
        (
            Rule(to="www.news.example"),
            build_attempt("a.www.news.example"),
            build_attempt("mail.news.example"),
        ),
        (Rule(to="45.9.0.0/22"), build_attempt(), build_attempt(ip="45.9.4.1")),
        (Rule(to="2a00::/16"), build_attempt(ip="2a00::1"), build_attempt()),
        (Rule(list_name="ads"), build_attempt("t.ads.example"), build_attempt()),
        (Rule(direction="in"), build_attempt(direction="in"), build_attempt()),
        (LOCK, build_attempt("a.other.example"), build_attempt()),
        (LOCK, build_attempt(None), build_attempt(None, "45.9.1.1")),
        (LOCK, build_attempt(None, "127.0.0.1"), build_attempt("nas.lan", "192.168.1.9")),
        (LOCK, build_attempt(None, port=853), build_attempt(None, port=53)),
        (LOCK, build_attempt(port=23, direction="in"), build_attempt(None, port=22, direction="in")),
    ],
)
def test_rule_blocks_only_the_attempt_that_matches_its_conditions(rule, matching_attempt, other_attempt):
    policy = RulePolicy([rule], lambda host, ip, cnames: ["ads"] if host == "t.ads.example" else [])
    assert policy.find_blocking_rule(matching_attempt) == rule
    assert policy.find_blocking_rule(other_attempt) is None
