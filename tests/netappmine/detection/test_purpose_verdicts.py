"""Which routines and findings a verdict on a purpose covers."""

import pytest

from netappmine.catalog.destinations import classify_destination
from netappmine.detection.verdict_matching import build_finding_subject, build_routine_subject, find_deciding_verdict
from netappmine.model.evidence import Evidence
from netappmine.model.findings import (
    MAX_DESTINATIONS,
    MEDIUM,
    Endpoint,
    Finding,
    FindingContext,
    NewApplication,
    NewDestination,
    NewPeriodicity,
    UnusualUpload,
)
from netappmine.model.patterns import Pattern, PatternPart
from netappmine.model.verdicts import ACCEPTED, FLAGGED, build_purpose_verdict

TELEMETRY_HOST = "vortex-win.data.microsoft.com"
UPDATE_HOST = "fe2.update.microsoft.com"
ENDPOINT = Endpoint("45.9.1.7", TELEMETRY_HOST, "tcp", 443)
ACCEPT_FOR_APP = build_purpose_verdict(ACCEPTED, "telemetry", "mail", "/bin/mail")
ACCEPT_FOR_ALL = build_purpose_verdict(ACCEPTED, "telemetry")


def get_answer(subject, *verdicts):
    verdict = find_deciding_verdict(subject, verdicts)
    return verdict and verdict.answer


def create_part(host, **overrides):
    part = PatternPart("mail", host, ("TCP 443",), "out", (), "microsoft.com", (host,), app_key="/bin/mail")
    return part._replace(info=classify_destination(host), **overrides)


def create_routine_subject(*parts):
    return build_routine_subject(Pattern(parts, 9, True, None, 0, 0, info=parts[0].info))


def create_finding_subject(**overrides):
    fields = {
        "indicators": [NewDestination(ENDPOINT, 0), NewPeriodicity(TELEMETRY_HOST, 60)],
        "destinations": [TELEMETRY_HOST],
        "stored_groups": ["microsoft.com"],
    }
    return build_finding_subject(Finding("abc123", "mail", "/bin/mail", 0, 0, 0, **fields | overrides))


@pytest.mark.parametrize(
    ("lead", "answer_for_app", "answer_for_all"),
    [
        (create_part(TELEMETRY_HOST), ACCEPTED, ACCEPTED),
        (create_part(UPDATE_HOST), None, None),
        (create_part("unlisted.microsoft.com"), None, None),
        (create_part(TELEMETRY_HOST, app_key="/tmp/mail"), None, ACCEPTED),
        (create_part(TELEMETRY_HOST, app_key="/bin/curl", behalf_key="/bin/mail"), ACCEPTED, ACCEPTED),
    ],
)
def test_verdict_covers_the_routines_of_its_purpose_and_application(lead, answer_for_app, answer_for_all):
    subject = create_routine_subject(lead)
    assert get_answer(subject, ACCEPT_FOR_APP) == answer_for_app
    assert get_answer(subject, ACCEPT_FOR_ALL) == answer_for_all


@pytest.mark.parametrize("partner", [create_part("pastebin.com"), create_part("bad.example", list_kind="threat")])
def test_routine_with_a_suspect_partner_is_not_covered(partner):
    assert get_answer(create_routine_subject(create_part(TELEMETRY_HOST), partner), ACCEPT_FOR_APP) is None


def test_purpose_is_wider_than_a_domain_and_narrower_than_the_application():
    subject = create_routine_subject(create_part(TELEMETRY_HOST))
    flag_for_application = subject.build_verdict(FLAGGED, "application")
    assert get_answer(subject, subject.build_verdict(FLAGGED, "domain"), ACCEPT_FOR_APP) == FLAGGED
    assert get_answer(subject, ACCEPT_FOR_APP, flag_for_application) == ACCEPTED
    assert get_answer(subject, flag_for_application, ACCEPT_FOR_ALL) == FLAGGED


def test_note_is_covered_once_the_purposes_of_all_its_destinations_are_accepted():
    assert get_answer(create_finding_subject(), ACCEPT_FOR_APP) == ACCEPTED
    subject = create_finding_subject(destinations=[TELEMETRY_HOST, UPDATE_HOST])
    assert get_answer(subject, ACCEPT_FOR_APP) is None
    assert get_answer(subject, ACCEPT_FOR_APP, build_purpose_verdict(ACCEPTED, "updates")) == ACCEPTED


@pytest.mark.parametrize(
    "overrides",
    [
        {"severity": MEDIUM},
        {"indicators": [NewDestination(ENDPOINT, 0), UnusualUpload(TELEMETRY_HOST, 10**9, 60)]},
        {"indicators": [NewApplication(ENDPOINT, 3)]},
        {"context": FindingContext(evidence=[Evidence("temporary", "/tmp/x")])},
        {"context": FindingContext(evidence=[Evidence("exposed-parent", "evince")])},
        {"destinations": [TELEMETRY_HOST, "45.9.1.7"]},
        {"destinations": [f"host{index}.{TELEMETRY_HOST}" for index in range(MAX_DESTINATIONS)]},
    ],
)
def test_alarm_or_note_with_other_evidence_is_not_covered(overrides):
    assert get_answer(create_finding_subject(**overrides), ACCEPT_FOR_APP, ACCEPT_FOR_ALL) is None
