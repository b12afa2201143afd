"""The sentences for each kind of indicator."""

from typing import get_args

import pytest

from netappmine.concepts.time_units import DAY, HOUR, MINUTE
from netappmine.model import findings
from netappmine.presentation.finding_text import format_finding

ENDPOINT = findings.Endpoint("45.9.1.7", "a.example", "tcp", 443)
SUMMARIES = [
    (findings.NewApplication(ENDPOINT, 7), "A new application, mail (/opt/mail), contacted a.example on TCP 443."),
    (findings.Impostor(ENDPOINT, "mail"), "A different program named mail, at /opt/mail, contacted a.example"),
    (findings.SuspectProgram(ENDPOINT, "memory", None), "mail contacted a.example on TCP 443. The program exists only"),
    (findings.ConnectionBurst(ENDPOINT, 100, DAY), "mail opened at least 100 connections to a.example"),
    (findings.ReplacedProgram(ENDPOINT, "dpkg mail", DAY), "mail is now a different file (/opt/mail)"),
    (findings.RemoteShell(ENDPOINT), "mail contacted a.example on TCP 443, with a shell"),
    (findings.ListedThreat("a.example", "bad", is_lookup=True), "mail looked up a.example."),
    (findings.DnsTunnel("a.example", 1200, 9000, 0, "x.a.example"), "mail looked up 1,200 different long names"),
    (findings.NxdomainBurst(30, 0, 0), "mail looked up 30 domains that do not exist in 1 second"),
    (
        findings.NewListener(ENDPOINT._replace(ip="::"), []),
        "mail now listens on a.example, at every address.",
    ),
    (findings.LockViolation(ENDPOINT, "mail", "a.example"), "mail tried to contact a.example on TCP 443"),
    (findings.NewDestination(ENDPOINT, DAY), "mail contacted a.example on TCP 443 for the first time."),
    (findings.NewService(ENDPOINT, [("web", 0)]), "mail used a service that is new for it"),
    (findings.NewPeriodicity("local network", MINUTE), "mail now contacts the local network about every minute."),
    (findings.UnusualUpload("a.example", 10**8, HOUR), "mail sent 100 MB to a.example within 1 hour."),
    (findings.Sweep("host", "45.9.1.7", ENDPOINT, 99, MINUTE, 0), "mail tried 99 ports of a.example in 1 minute."),
    (findings.NewInbound(ENDPOINT, "internet", []), "45.9.1.7, on the internet, connected to mail on TCP 443."),
    (findings.UnusualHours(2, (23, 7)), "mail was active after 02:00, contacting a.example."),
    (findings.StoppedRoutine(HOUR, HOUR), "mail has stopped contacting a.example."),
    (findings.Following("a.example", "web", "/web", "b.example", 5, 6), "mail now contacts a.example just after web"),
    (findings.ImportedText("upload", "Stored text.", ""), "Stored text."),
]


def build_finding(*indicators, destinations=("a.example",)):
    return findings.Finding(
        id="abc123",
        app="mail",
        app_key="/opt/mail",
        time=DAY,
        first_seen=DAY,
        last_seen=DAY,
        indicators=list(indicators),
        destinations=list(destinations),
        path="/opt/mail",
    )


def test_summary_cases_cover_every_indicator_type():
    covered_types = {type(indicator) for indicator, _ in SUMMARIES}
    assert {*covered_types, findings.DecodingFailure} == set(get_args(findings.Indicator))


@pytest.mark.parametrize(("indicator", "expected"), SUMMARIES, ids=[type(case[0]).__name__ for case in SUMMARIES])
def test_format_finding_each_indicator_has_a_summary_and_advice(indicator, expected):
    text = format_finding(build_finding(indicator))
    assert text.error is None
    assert text.summary.startswith(expected)
    assert text.advice


def test_format_finding_second_indicator_refers_to_the_actor_by_pronoun():
    finding = build_finding(findings.ListedThreat("a.example", "bad"), findings.UnusualUpload("a.example", 10**8, HOUR))
    expected = "mail was in contact with a.example. It sent 100 MB to a.example within 1 hour."
    assert format_finding(finding).summary == expected


def test_format_finding_lists_the_destinations_that_the_summary_omits():
    finding = build_finding(findings.RemoteShell(ENDPOINT), destinations=["a.example", "b.example"])
    assert format_finding(finding).destinations == "It also concerns b.example."


def test_format_finding_resumed_routine_has_no_advice():
    text = format_finding(build_finding(findings.StoppedRoutine(HOUR, HOUR, resumed_after=2 * DAY)))
    assert text.summary == "mail stopped contacting a.example, and resumed after 2 days."
    assert text.advice == ""


def test_format_finding_decoding_failure_gives_a_fallback_with_the_error():
    text = format_finding(build_finding(findings.DecodingFailure("unknown kind")))
    assert text.summary == "This finding about mail and a.example cannot be formatted."
    assert text.usual == "ValueError: unknown kind."
