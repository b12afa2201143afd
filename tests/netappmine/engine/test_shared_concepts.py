"""Patterns, findings, verdicts and locks describe the same connections in the same terms."""

import json

import msgspec
import pytest
from sqlalchemy import insert

from netappmine.concepts.time_units import SECOND
from netappmine.detection.verdict_matching import build_finding_subject, build_routine_subject
from netappmine.engine.api import EngineApi
from netappmine.engine.firewall.matchers import ConnectionAttempt
from netappmine.engine.firewall.policy import RulePolicy
from netappmine.engine.preprocessor.replay import store_replay
from netappmine.model.applications import Actor, Application
from netappmine.model.findings import Finding, UnusualUpload
from netappmine.model.items import Contact
from netappmine.model.rules import Rule
from netappmine.model.traffic import QueryScope
from netappmine.model.verdicts import ACCEPTED
from netappmine.store import findings, schema
from netappmine.store.database import Database
from sample_pcaps.make_samples import DAY, HOUR, MINUTE, MONDAY
from sample_pcaps.synthesis import PlannedConnection
from tests.support.commands import read_json_rows
from tests.support.simulated_traffic import convert_to_connection
from tests.support.workstation import build_process

AGENT = build_process("/usr/bin/agent")
CHANGE_TIME = MONDAY + 8 * DAY
HOURLY_CONNECTIONS = [
    PlannedConnection(AGENT, start, "45.8.0.1", "feed.rates.example")
    for start in range(MONDAY, CHANGE_TIME + DAY, HOUR)
]


def plan_beacon(ip, host, start=CHANGE_TIME):
    return [PlannedConnection(AGENT, start + 7 + 5 * MINUTE * index, ip, host) for index in range(200)]


@pytest.fixture
def api(tmp_path):
    with EngineApi(Database(tmp_path / "history.db", create=True)) as api:
        yield api


def store_planned(api, planned):
    store_replay(api.database, [sorted(map(convert_to_connection, planned), key=lambda connection: connection.start)])


@pytest.mark.parametrize(
    ("ip", "host", "peer", "network_group", "lock_entry"),
    [
        ("45.9.1.7", None, "45.9.1.7", "45.9.0.0/16", "45.9.1.7"),
        ("2a01:4f8::7", None, "2a01:4f8::7", "2a01:4f8::/32", "2a01:4f8::7"),
        ("45.9.1.7", "beacon.example", "beacon.example", "beacon.example", "beacon.example"),
        (
            "45.9.1.7",
            "win10.ipv6.vendor.example",
            "win10.ipv6.vendor.example",
            "vendor.example",
            "vendor.example",
        ),
        ("192.168.7.9", None, "192.168.7.9", "local network", "local network"),
    ],
)
def test_routine_finding_and_lock_agree_on_the_destination(api, ip, host, peer, network_group, lock_entry):
    store_planned(api, HOURLY_CONNECTIONS + plan_beacon(ip, host))
    (routine,) = [
        routine for routine in api.patterns.mine_patterns(QueryScope(), "agent").patterns if routine.parts[0].ip == ip
    ]
    ((finding, _),) = api.findings.get_review(QueryScope()).findings
    assert [routine.parts[0].destination] == finding.destinations == [peer]
    for subject in (build_routine_subject(routine), build_finding_subject(finding)):
        assert subject.build_verdict(ACCEPTED, "destination").destinations == (peer,)
        assert subject.build_verdict(ACCEPTED, "domain").destinations == (network_group,)
    assert api.firewall.draft_rule(Rule("agent", allowed=()))[0].allowed == ("rates.example",)
    api.verdicts.add_verdicts([build_finding_subject(finding).build_verdict(ACCEPTED, "destination")])
    assert set(api.firewall.draft_rule(Rule("agent", allowed=()))[0].allowed) == {"rates.example", lock_entry}


@pytest.mark.parametrize(
    ("entry", "expected"),
    [
        ("multicast", ["224.0.0.251"]),
        ("broadcast", ["255.255.255.255"]),
        ("local network", ["224.0.0.251", "255.255.255.255", "192.168.7.9"]),
    ],
)
def test_zone_entry_allows_only_its_zones(entry, expected):
    application = Application("/usr/bin/agent", "agent", "/usr/bin/agent")
    policy = RulePolicy([Rule("agent", application.key, allowed=(entry,))])
    hosts_by_ip = {
        "224.0.0.251": None,
        "255.255.255.255": None,
        "192.168.7.9": None,
        "45.9.1.7": f"a.{entry}",
    }
    contacts = [Contact(Actor(application), ip, "udp", 9, "out", host, "") for ip, host in hosts_by_ip.items()]
    allowed = [
        contact.ip for contact in contacts if not policy.find_blocking_rule(ConnectionAttempt((application,), contact))
    ]
    assert allowed == expected


def test_finding_lists_earlier_routines_by_their_pattern_ids(api):
    earlier_beacon = plan_beacon("45.9.1.7", None, CHANGE_TIME - DAY)
    store_planned(api, HOURLY_CONNECTIONS + earlier_beacon + plan_beacon("91.204.33.5", None))
    path = api.database.path
    (routine_id,) = {row["id"] for row in read_json_rows("patterns", path) if row["hosts"] == ["feed.rates.example"]}
    finding_rows = read_json_rows("findings", path)
    assert {row["destinations"][0] for row in finding_rows} == {"45.9.1.7", "91.204.33.5"}
    for row in finding_rows:
        assert row["routines"] == [{"id": routine_id, "place": "feed.rates.example", "interval": HOUR}]
        assert row["usual"].endswith("Its routine is to contact feed.rates.example every hour.")


def test_stored_finding_with_routine_facts_of_release_0_2_is_readable(api):
    finding = Finding(
        id="abc123",
        app="agent",
        app_key="/usr/bin/agent",
        time=0,
        first_seen=0,
        last_seen=0,
        indicators=[UnusualUpload("a.example", 1, 1)],
    )
    facts = json.dumps(msgspec.to_builtins(finding) | {"routines": [["a.example", HOUR * SECOND]]})
    with api.database.open_transaction(write=True) as db_connection:
        db_connection.execute(insert(schema.findings).values(id=finding.id, last=0, facts=facts))
        assert findings.read_findings(db_connection) == {finding.id: finding}
