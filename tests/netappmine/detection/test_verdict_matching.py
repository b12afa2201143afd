"""Which verdict applies to a finding or a routine."""

import pytest

from netappmine.detection.verdict_matching import build_finding_subject, build_routine_subject, find_deciding_verdict
from netappmine.engine.api import EngineApi
from netappmine.model.findings import MAX_DESTINATIONS, Finding, UnusualUpload
from netappmine.model.traffic import QueryScope
from netappmine.model.verdicts import ACCEPTED, FLAGGED, VerdictSubject
from tests.support.simulated_traffic import (
    AFTER_LEARNING,
    CLOCK,
    USUAL_TRAFFIC,
    detect_findings,
    plan_connection_to,
    store_simulated_connections,
)

SUBJECT = VerdictSubject("mail", "/bin/mail", kinds=("destination",), network_groups=("a.example",))


def get_answer(subject, *verdicts):
    verdict = find_deciding_verdict(subject, verdicts)
    return verdict and verdict.answer


def create_subject(destinations, network_groups):
    finding = Finding(
        id="abc123",
        app="mail",
        app_key="/bin/mail",
        time=0,
        first_seen=0,
        last_seen=0,
        indicators=[UnusualUpload("", 0, 0)],
        destinations=destinations,
        stored_groups=network_groups,
    )
    return build_finding_subject(finding)


@pytest.mark.parametrize(
    ("scope", "covers_other_destination", "covers_other_kind"),
    [("destination", False, False), ("kind", True, False), ("application", True, True)],
)
def test_verdict_covers_only_its_scope(scope, covers_other_destination, covers_other_kind):
    verdict = SUBJECT.build_verdict(ACCEPTED, scope)
    assert bool(get_answer(SUBJECT._replace(network_groups=("b.example",)), verdict)) == covers_other_destination
    assert bool(get_answer(SUBJECT._replace(kinds=("upload",)), verdict)) == covers_other_kind
    assert get_answer(SUBJECT._replace(app_key="/tmp/mail"), verdict) is None


def test_deciding_verdict_is_the_narrowest_and_then_the_latest():
    flag = SUBJECT.build_verdict(FLAGGED, "destination")
    assert get_answer(SUBJECT, flag, SUBJECT.build_verdict(ACCEPTED, "application")) == FLAGGED
    assert get_answer(SUBJECT, flag, SUBJECT.build_verdict(ACCEPTED, "destination")) == ACCEPTED


def test_accepted_finding_with_an_added_kind_reopens():
    verdict = SUBJECT.build_verdict(ACCEPTED, "destination")
    assert get_answer(SUBJECT._replace(kinds=("destination", "upload")), verdict) is None


def test_accepted_pattern_covers_its_destination_but_not_an_upload():
    verdict = SUBJECT._replace(kinds=("pattern",)).build_verdict(ACCEPTED, "destination")
    assert get_answer(SUBJECT, verdict) == ACCEPTED
    assert get_answer(SUBJECT._replace(kinds=("upload",)), verdict) is None


@pytest.mark.parametrize(
    ("shown", "neighbor", "group"),
    [
        ("45.9.1.7", "45.9.200.1", "45.9.0.0/16"),
        ("2a01:4f8::7", "2a01:4f8:1::7", "2a01:4f8::/32"),
        ("192.168.7.9", "192.168.7.10", "local network"),
        ("45.9.1.7", "91.204.33.5", "from the internet"),
        ("photos.cloud.example", "scripts.cloud.example", "cloud.example"),
        ("TCP 40000", "TCP 40001", "tcp any"),
    ],
)
def test_default_scope_covers_only_the_shown_destination(shown, neighbor, group):
    subject = create_subject([shown], [group])
    subjects = subject, create_subject([neighbor], [group]), create_subject([shown, neighbor], [group])
    default_verdict = subject.build_verdict(ACCEPTED, "destination")
    domain_verdict = subject.build_verdict(ACCEPTED, "domain")
    assert [get_answer(other, default_verdict) for other in subjects] == [ACCEPTED, None, None]
    assert domain_verdict.destinations == (group,)  # as release 0.2.0 stored it by default
    assert [get_answer(other, domain_verdict) for other in subjects] == [ACCEPTED] * 3
    assert get_answer(subject, subject.build_verdict(FLAGGED, "destination"), domain_verdict) == FLAGGED


@pytest.mark.parametrize(
    ("ip", "legacy_group", "group"),
    [
        ("192.168.7.9", "the local network", "local network"),
        ("192.168.7.255", "255.255.255.255", "broadcast"),
    ],
)
def test_group_names_of_release_0_2_match_the_current_ones(ip, legacy_group, group):
    subjects = [create_subject([ip], [name]) for name in (legacy_group, group)]
    verdict = subjects[0].build_verdict(ACCEPTED, "domain")
    assert verdict.destinations == (group,)
    for stored_verdict in (verdict, verdict._replace(destinations=(legacy_group,))):
        assert [get_answer(subject, stored_verdict) for subject in subjects] == [ACCEPTED, ACCEPTED]


def test_default_scope_of_a_finding_without_groups_is_not_its_whole_kind():
    verdict = create_subject(["a.example"], []).build_verdict(ACCEPTED, "destination")
    assert get_answer(create_subject(["a.example"], []), verdict) == ACCEPTED
    assert get_answer(create_subject(["b.example"], []), verdict) is None


def test_network_in_a_verdict_covers_its_addresses():
    verdict = create_subject(["45.9.1.0/24"], ["45.9.0.0/16"]).build_verdict(ACCEPTED, "destination")
    answers = [get_answer(create_subject([ip], []), verdict) for ip in ("45.9.1.200", "45.9.2.1", "2a01:4f8::7")]
    assert answers == [ACCEPTED, None, None]


def test_finding_with_a_full_destination_list_still_reopens_for_a_new_domain():
    hosts = [f"host{index}.a.example" for index in range(MAX_DESTINATIONS)]
    verdict = create_subject(hosts, ["a.example"]).build_verdict(ACCEPTED, "destination")
    extended_subject = create_subject(hosts, ["a.example", "b.example"])
    assert get_answer(extended_subject, verdict) is None
    assert get_answer(extended_subject, extended_subject.build_verdict(ACCEPTED, "destination")) == ACCEPTED


def test_accepted_finding_reopens_when_its_application_contacts_a_neighboring_address():
    planned_connections = [*USUAL_TRAFFIC, plan_connection_to(CLOCK, AFTER_LEARNING, "45.9.1.7")]
    neighbor_connection = plan_connection_to(CLOCK, AFTER_LEARNING + 7200, "45.9.200.1")
    (subject,) = map(build_finding_subject, detect_findings(planned_connections))
    (extended_subject,) = map(build_finding_subject, detect_findings([*planned_connections, neighbor_connection]))
    verdict = subject.build_verdict(ACCEPTED, "destination")
    assert get_answer(subject, verdict) == ACCEPTED
    assert get_answer(extended_subject, verdict) is None


@pytest.mark.parametrize(
    ("shown", "neighbor", "group"),
    [("45.9.1.7", "45.9.1.8", "45.9.0.0/16"), ("time.a.example", "other.a.example", "a.example")],
)
def test_verdict_on_a_routine_covers_only_its_destination(shown, neighbor, group):
    with store_simulated_connections(
        plan_connection_to(CLOCK, AFTER_LEARNING + 600 * index, shown) for index in range(50)
    ) as database:
        (routine,) = EngineApi(database).patterns.mine_patterns(QueryScope(), "clock").patterns
    verdict = build_routine_subject(routine).build_verdict(ACCEPTED, "destination")
    subject = VerdictSubject("clock", CLOCK.path, ("rhythm",), (group,))
    answers = [get_answer(subject._replace(destinations=(name,)), verdict) for name in (shown, neighbor)]
    assert answers == [ACCEPTED, None]
