"""The evidence model, and what it makes of first-minute activity on each system. The cases are model-labelled."""

import random
import re
from pathlib import Path

import pytest

from capture.process import Ancestor, Process
from netappmine.concepts.time_units import SECOND
from netappmine.detection.severity import ALARM_SCORE, compute_score, get_severity
from netappmine.engine.findings.reviews import compute_review
from netappmine.model.evidence import EVIDENCE_TYPES, Evidence
from netappmine.presentation.evidence import SENTENCES_BY_CODE, format_evidence
from netappmine.presentation.finding_text import format_finding
from netappmine.presentation.findings import format_learning_progress
from sample_pcaps.make_samples import HOUR
from tests.support.simulated_traffic import (
    AFTER_LEARNING,
    FIRST_MORNING,
    USUAL_TRAFFIC,
    detect_findings,
    plan_connection_to,
    store_simulated_connections,
)

SYSTEM32 = "C:\\Windows\\System32\\"
POWERSHELL = SYSTEM32 + "WindowsPowerShell\\v1.0\\powershell.exe"
PROMPT = "/usr/bin/bash -i"
ADDRESS = "45.9.1.1"


def build_process_chain(*command_lines):
    """Each command line is followed by its parent's."""
    args, *ancestor_args = (tuple(line.split()) for line in command_lines)
    ancestors = tuple(Ancestor(2 + index, words[0], args=words) for index, words in enumerate(ancestor_args))
    return Process(1, args[0], args=args).replace_ancestors(ancestors)


def plan_case(start, command_lines, host, port=443, count=1, **overrides):
    process = build_process_chain(*command_lines)
    return [plan_connection_to(process, start + 2 * index, host, port=port, **overrides) for index in range(count)]


@pytest.mark.parametrize(
    ("expected_codes", "case"),
    [
        ("downloads unusual-port", (["/home/u/Downloads/run"], "a.example", 8081)),
        ("desktop unnamed-address", (["C:\\Users\\u\\Desktop\\run.exe"], "192.168.7.9")),
        ("share exposed-parent", (["\\\\files\\all\\run.exe", "C:\\Office\\WINWORD.EXE"], "github.com")),
        ("temporary borrowed-name", (["/tmp/systemd"], "ocsp.digicert.com")),
        ("deceptive-name downloads", (["/Users/u/Downloads/bill.pdf.app"], "github.com")),
        ("offline-utility unlisted-host", ([SYSTEM32 + "calc.exe"], "a.example")),
        ("script-host remote-argument", ([SYSTEM32 + "mshta.exe https://github.com/a"], "github.com")),
        ("admin-tool-online unlisted-host", ([SYSTEM32 + "certutil.exe"], "a.example")),
        ("interpreter encoded-code", ([POWERSHELL + " -NoP -eNc QQBCAEMA"], "github.com")),
        ("interpreter inline-code unlisted-host", (["/usr/bin/python3 -c pass"], "a.example")),
        ("shell-relay unnamed-address", (["/usr/bin/nc -e /bin/sh", PROMPT], ADDRESS)),
        ("exposed-parent unlisted-host", (["/usr/bin/curl", "/bin/sh -c x", "/usr/sbin/nginx"], "a.example")),
        ("unusual-parent unnamed-address", ([SYSTEM32 + "new.exe", SYSTEM32 + "wbem\\WmiPrvSE.exe"], ADDRESS)),
        ("install-script unnamed-address", (["/usr/bin/curl", "/bin/sh -c x", "/usr/bin/npm install"], ADDRESS)),
        ("unpackaged abusable-service", (["/home/u/bin/tool"], "pastebin.com")),
        ("unpackaged unnamed-address burst", (["/home/u/bin/tool"], "192.168.7.9", 443, 150)),
    ],
)
def test_suspicious_activity_is_one_alarm_in_the_first_minutes(expected_codes, case):
    (finding,) = detect_findings(plan_case(FIRST_MORNING, *case))
    evidence = format_evidence(finding)
    assert finding.is_alarm
    assert {item.code for item in evidence if item.weight > 0} == set(expected_codes.split())
    assert get_severity(sum(item.weight for item in evidence)) == finding.severity
    assert format_finding(finding).error is None


@pytest.mark.parametrize("start", [FIRST_MORNING, AFTER_LEARNING])
def test_ordinary_activity_is_no_alarm(start):
    cases = [
        (["/usr/bin/curl", "/usr/bin/bash /home/u/project/.git/hooks/post-commit"], "ci.example"),
        (["/usr/bin/curl", "/usr/bin/bash /home/u/.config/bar/scripts/weather.sh"], "sky.example", 443, 20),
        (["/usr/bin/ssh", PROMPT], ADDRESS, 2222),
        (["/usr/bin/curl", PROMPT], "pastebin.com"),
        (["/usr/bin/python3 -c pass", PROMPT], ADDRESS, 8000),
        (["/usr/bin/python3 -c spawn", "/usr/bin/python3 /home/u/.venv/bin/uvicorn"], "api.example"),
        (["/tmp/go-build1/exe/api", "/usr/bin/go run ."], "192.168.7.9", 8080),
        (["/home/u/.tool/bin/deploy"], "api.example"),
        (["/usr/lib/apt/methods/http", "/usr/bin/apt install x"], "192.168.7.9", 3142),
        (["/usr/bin/wrk", PROMPT], "192.168.7.9", 8080, 150),
        ([SYSTEM32 + "rundll32.exe"], "ocsp.digicert.com", 80),
    ]
    planned_connections = [planned for case in cases for planned in plan_case(start, *case)]
    findings = detect_findings(USUAL_TRAFFIC + planned_connections)
    assert [(finding.app, finding.evidence) for finding in findings if finding.is_alarm] == []


def test_first_video_call_is_no_alarm():
    case = ["/opt/talk/talk"]
    planned_connections = plan_case(AFTER_LEARNING, case, "relay.example", 3478, is_udp=True)
    planned_connections += plan_case(AFTER_LEARNING + 1, case, ADDRESS, 50000, is_udp=True, bytes_out=3 * 10**8)
    assert detect_findings(USUAL_TRAFFIC + planned_connections) == []


@pytest.mark.parametrize(("address", "expected_count"), [("45.9.200.1", 0), ("46.9.1.1", 1)])
def test_unnamed_address_in_a_network_that_the_application_uses_is_not_reported(address, expected_count):
    process = Process(1, "/opt/player/player")
    times = range(FIRST_MORNING, AFTER_LEARNING, HOUR)
    planned_connections = [plan_connection_to(process, time, "a.example", ip=ADDRESS) for time in times]
    findings = detect_findings([*planned_connections, plan_connection_to(process, AFTER_LEARNING, address)])
    assert [finding.is_alarm for finding in findings] == [False] * expected_count


def test_short_history_has_no_baseline():
    with store_simulated_connections(plan_case(FIRST_MORNING, ["/usr/bin/tool"], "a.example", count=10)) as database:
        learning = compute_review(database).learning
    assert learning.duration > HOUR * SECOND
    assert format_learning_progress(learning).startswith("There is no baseline")


def test_score_never_falls_with_more_evidence_and_one_family_counts_once():
    rng = random.Random(1)
    items = [Evidence(code) for code in EVIDENCE_TYPES]
    for _ in range(2000):
        evidence = rng.sample(items, rng.randrange(6))
        added = rng.choice(items)
        change = compute_score([*evidence, added]) - compute_score(evidence)
        assert change >= 0 if added.weight > 0 else change <= 0
    for family in ("program", "name", "launch", "destination", "behavior"):
        weak_items = [item for item in items if item.type.family == family and item.weight < ALARM_SCORE]
        assert compute_score(weak_items) < ALARM_SCORE


def test_every_code_has_a_sentence_and_its_documented_weight():
    text = (Path(__file__).parents[3] / "docs" / "findings.md").read_text("utf-8")
    documented_weights = {
        code: int(weight) for code, weight in re.findall(r"^\| `([\w-]+)` \| (-?\d) \|", text, re.MULTILINE)
    }
    assert documented_weights == {code: evidence_type.weight for code, evidence_type in EVIDENCE_TYPES.items()}
    assert SENTENCES_BY_CODE.keys() == EVIDENCE_TYPES.keys()
