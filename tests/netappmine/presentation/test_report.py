"""The HTML report, rendered from plain data."""

import re

from netappmine.concepts.time_units import DAY, HOUR
from netappmine.model.applications import Program
from netappmine.model.findings import HIGH, LOW, EvidenceTimeline, Finding, ListedThreat
from netappmine.model.learning import LearningProgress
from netappmine.model.patterns import DatasetPatterns, Pattern, PatternPart
from netappmine.model.privacy import PrivacyEntry
from netappmine.model.time_periods import Period
from netappmine.model.traffic import AppProfile, DomainTraffic, HostTraffic, RosterEntry
from netappmine.model.verdicts import ACCEPTED, FLAGGED, FindingReview, ReviewedFinding, Verdict
from netappmine.presentation.report import MAX_PATTERNS, is_report, render_report

TIMELINE = EvidenceTimeline(
    since=DAY, step=HOUR, values=[1, 0, 100], finding_values=[0, 0, 100], is_in_bytes=False, detection_time=DAY + HOUR
)


def build_reviewed_finding(app, severity=HIGH, verdict=None):
    finding = Finding(
        id=app,
        app=app,
        app_key=app,
        time=DAY,
        first_seen=DAY,
        last_seen=DAY,
        severity=severity,
        indicators=[ListedThreat("a.example", "bad")],
    )
    return ReviewedFinding(finding, verdict)


def build_patterns(app, destinations):
    parts = [PatternPart(app, name, ("TCP 443",), "out", items=(), domain=name) for name in destinations]
    patterns = [Pattern((part,), count=2, is_maximal=True, interval=None, first_seen=0, last_seen=0) for part in parts]
    return DatasetPatterns(app, record_count=2, patterns=tuple(patterns))


def render_page(findings=(), roster=(), profiles=(), patterns=(), privacy_entries=()):
    return render_report(
        monitored_period=Period(DAY, 2 * DAY),
        review=FindingReview(list(findings), [], LearningProgress(DAY)),
        roster=roster,
        profiles=profiles,
        mined_patterns=patterns,
        read_timeline=lambda finding: TIMELINE,
        related_routines={reviewed.finding.id: [] for reviewed in findings},
        privacy_entries=privacy_entries,
    )


def test_report_escapes_markup_templates_and_control_characters_in_every_section():
    text = "<script>{{ 7 * 7 }}\x1b\u202e"
    domain = HostTraffic(text, "domain", (), connections=1, bytes_out=1, bytes_in=1, owner=text, lists=(text,))
    page = render_page(
        findings=[build_reviewed_finding(text, verdict=Verdict(FLAGGED, text, note=text))],
        roster=[RosterEntry(text, text, 0, 0, 0, connections=1, bytes_out=1, bytes_in=1, domains=(text,))],
        profiles=[AppProfile(text, Program(path=text), HOUR, [], domain_count=1, domains=[DomainTraffic(domain, ())])],
        patterns=[build_patterns(text, [text])],
        privacy_entries=[PrivacyEntry(text, text, 1, 1, 0, 1, 1, 1, companies=(text,), hosts=(text,))],
    )
    assert not re.search("<script|\x1b|\u202e", page)
    _, *sections = page.split("<h2>")
    assert ["&lt;script&gt;{{ 7 * 7 }}\\x1b\\u202e" in section for section in sections] == [True] * 5


def test_report_orders_findings_by_severity_and_only_counts_accepted_ones():
    accepted = build_reviewed_finding("accepted", verdict=Verdict(ACCEPTED, "accepted"))
    page = render_page([build_reviewed_finding("note", LOW), accepted, build_reviewed_finding("alarm", HIGH)])
    assert re.findall("<h3>Listed threat: (.*)</h3>", page) == ["alarm", "note"]
    assert "1 accepted finding left out." in page


def test_report_chart_has_a_visible_bar_for_each_step_with_traffic():
    bars = re.findall(r'<rect class="(\w+)" x="(\d+)".* height="(\d+)"', render_page([build_reviewed_finding("mail")]))
    assert bars == [("before", "0", "2"), ("since", "2", "40")]


def test_report_counts_the_patterns_beyond_the_limit():
    page = render_page(patterns=[build_patterns("mail", [f"{index}.example" for index in range(MAX_PATTERNS + 3)])])
    assert re.findall("<li>(.*)</li>", page)[MAX_PATTERNS:] == ["and 3 more"]


def test_is_report_accepts_only_a_rendered_report():
    assert is_report(render_page().encode())
    assert not is_report(b"<!doctype html>\n<title>Another page</title>")
