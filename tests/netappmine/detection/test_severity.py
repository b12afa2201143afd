"""Which evidence is reported even during learning, and which raises a note to an alarm."""

import random

import pytest

from netappmine.concepts.time_units import SECOND
from netappmine.engine.findings.reviews import compute_review
from netappmine.model.applications import Provenance
from netappmine.model.findings import SEVERITY_NAMES
from netappmine.presentation.advice import format_circumstances, get_advice
from netappmine.presentation.findings import format_finding_summary, format_usual_behavior
from netappmine.store import entities
from sample_pcaps.make_samples import DAY, HOUR, MINUTE, MONDAY
from tests.support.simulated_traffic import (
    AFTER_LEARNING,
    BROWSER,
    CLOCK,
    EDITOR,
    FIRST_MORNING,
    HISTORY_END,
    LEARNING_DURATION,
    MAIL,
    USUAL_TRAFFIC,
    detect_findings,
    plan_connection_to,
    plan_dns_connections,
    plan_periodic_connections,
    store_simulated_connections,
)
from tests.support.workstation import NO_SUCH_NAME, build_child_process, build_process, build_scripted_curl

RNG = random.Random(7)
HIDDEN_PROGRAM = build_process("/home/u/.cache/.x/up")
TEMPORARY_PROGRAM = build_process("/tmp/test")
KNOWN_SCRIPT = build_scripted_curl("/home/user/bin/rates.sh")
NEW_SCRIPT = build_scripted_curl("/home/user/bin/b.sh")
KNOWN_SCRIPT_CONNECTIONS = plan_periodic_connections(KNOWN_SCRIPT, "feed.rates.example", HOUR, since=MONDAY)


def build_long_name_lookups(process, name_count, are_contacted=False):
    planned_connections = []
    for index in range(name_count):
        name = f"x{RNG.randbytes(24).hex()}.far.example"
        planned_connections += plan_dns_connections(process, FIRST_MORNING + index, name)
        if are_contacted:
            planned_connections.append(plan_connection_to(process, FIRST_MORNING + index + 0.1, name))
    return planned_connections


def build_nxdomain_lookups(since, domain_count):
    times = range(since, since + domain_count)
    return [
        planned for time in times for planned in plan_dns_connections(EDITOR, time, f"n{time}.example", NO_SUCH_NAME)
    ]


def format_severities(findings):
    return ", ".join(f"{finding.kind} {SEVERITY_NAMES[finding.severity]}" for finding in findings)


CASES = {
    "hidden program while learning": (
        [plan_connection_to(HIDDEN_PROGRAM, FIRST_MORNING, "a.example")],
        "program medium",
    ),
    "hidden program with several destinations": (
        [plan_connection_to(HIDDEN_PROGRAM, FIRST_MORNING + day * DAY, f"a{day}.example") for day in range(3)],
        "program medium",
    ),
    "in-memory program": (
        [plan_connection_to(build_process("/memfd:a (deleted)"), FIRST_MORNING, "a.example")],
        "program high",
    ),
    "temporary program on loopback": ([plan_connection_to(TEMPORARY_PROGRAM, FIRST_MORNING, "127.0.0.1")], ""),
    "temporary program on the local network": (
        [plan_connection_to(TEMPORARY_PROGRAM, FIRST_MORNING, "192.168.7.9")],
        "program medium",
    ),
    "temporary program run by a build tool": (
        [
            plan_connection_to(
                build_child_process(build_process("/usr/bin/go"), build_process("/tmp/go-build1/exe/x")),
                FIRST_MORNING,
                "a.example",
            )
        ],
        "program low",
    ),
    "temporary script": (
        [plan_connection_to(build_scripted_curl("/tmp/i.sh"), FIRST_MORNING, "a.example")],
        "program medium",
    ),
    "beacon to an address while learning": (
        plan_periodic_connections(EDITOR, "45.9.1.1", 5 * MINUTE, FIRST_MORNING),
        "rhythm medium",
    ),
    "mail server configured by address": (
        plan_periodic_connections(MAIL, "45.9.1.1", 5 * MINUTE, FIRST_MORNING, port=993),
        "",
    ),
    "time server configured by address": (
        plan_periodic_connections(build_process("/opt/t"), "45.9.1.1", HOUR, FIRST_MORNING, port=123, is_udp=True),
        "",
    ),
    "shell that receives data": (
        [plan_connection_to(build_process("/usr/bin/bash", "-i"), FIRST_MORNING, "a.example")],
        "shell medium",
    ),
    "shell that only probes a port": (
        [plan_connection_to(build_process("/usr/bin/bash"), FIRST_MORNING, "a.example", bytes_in=0)],
        "",
    ),
    "DNS tunnel": (build_long_name_lookups(EDITOR, 60), "tunnel medium"),
    "few long names": (build_long_name_lookups(EDITOR, 30), ""),
    "long names that are contacted": (build_long_name_lookups(BROWSER, 200, are_contacted=True), ""),
    "NXDOMAIN burst": (
        build_nxdomain_lookups(FIRST_MORNING, 1) + build_nxdomain_lookups(AFTER_LEARNING, 30),
        "unresolved medium",
    ),
    "NXDOMAIN count near the usual": (
        build_nxdomain_lookups(FIRST_MORNING, 30) + build_nxdomain_lookups(AFTER_LEARNING, 60),
        "",
    ),
    "new script": (
        [*KNOWN_SCRIPT_CONNECTIONS, plan_connection_to(NEW_SCRIPT, AFTER_LEARNING, "a.example")],
        "application low",
    ),
    "new script at a familiar destination": (
        [plan_connection_to(NEW_SCRIPT, AFTER_LEARNING, "api.editor.example")],
        "application low",
    ),
    "known script at a new destination": (
        [*KNOWN_SCRIPT_CONNECTIONS, plan_connection_to(KNOWN_SCRIPT, AFTER_LEARNING, "a.example")],
        "destination medium",
    ),
    "tool run by a document viewer": (
        [
            plan_connection_to(
                build_child_process(build_process("/usr/bin/evince"), build_process("/usr/bin/wget")),
                AFTER_LEARNING,
                "a.example",
            )
        ],
        "program medium",
    ),
    "certificate check": ([plan_connection_to(CLOCK, AFTER_LEARNING, "ocsp.digicert.com", port=123, is_udp=True)], ""),
    "beacon named like a certificate check": (
        plan_periodic_connections(CLOCK, "ocsp.far.example", 10 * MINUTE, port=123, is_udp=True),
        "rhythm medium",
    ),
    "installed program at a familiar destination": (
        [plan_connection_to(build_process("/usr/libexec/rare"), AFTER_LEARNING, "api.editor.example")],
        "",
    ),
    "installed program that polls": (
        plan_periodic_connections(build_process("/usr/bin/new"), "a.example", 10 * MINUTE),
        "",
    ),
    "program that polls its vendor": (
        plan_periodic_connections(build_process("/home/user/bin/inkpad"), "api.inkpad.example", 10 * MINUTE),
        "application low",
    ),
    "downloaded program that polls an unfamiliar domain": (
        plan_periodic_connections(build_process("/home/u/Downloads/x"), "a.example", 10 * MINUTE),
        "program medium",
    ),
    "one hour of steady clicking": (
        plan_periodic_connections(BROWSER, "quiz.example", 20, until=AFTER_LEARNING + HOUR),
        "",
    ),
    "retries to a refusing server": (
        [
            plan_connection_to(MAIL, AFTER_LEARNING + 9 * index, "imap.post.example", port=993, bytes_in=40)
            for index in range(400)
        ],
        "",
    ),
    "unanswered beacon": (plan_periodic_connections(MAIL, "a.example", 10 * MINUTE, bytes_in=0), "rhythm medium"),
    "jobs that start together": (
        [
            plan_connection_to(CLOCK, planned.start + 3, "pool.time.example", port=123, is_udp=True)
            for planned in USUAL_TRAFFIC
            if planned.process == EDITOR and planned.start > AFTER_LEARNING
        ],
        "",
    ),
}


@pytest.mark.parametrize(("planned_connections", "expected"), CASES.values(), ids=CASES)
def test_severity_matches_the_combined_evidence(planned_connections, expected):
    findings = detect_findings(USUAL_TRAFFIC + planned_connections)
    assert format_severities(findings) == expected
    for finding in findings:
        assert format_finding_summary(finding)
        assert format_usual_behavior(finding)
        assert get_advice(finding)


def test_finding_context_of_a_scripted_tool_names_the_script():
    planned_connections, _ = CASES["known script at a new destination"]
    (finding,) = detect_findings(USUAL_TRAFFIC + planned_connections)
    assert format_circumstances(finding) == "Started by rates.sh."


@pytest.mark.parametrize(
    ("old_origin", "new_origin", "download_size", "expected"),
    [
        ("packaged", "packaged", 0, ""),
        ("packaged", "modified", 0, "program medium"),
        ("packaged", "unpackaged", 10**8, "replaced medium"),
        ("unpackaged", "unpackaged", 0, "replaced medium"),
        ("unpackaged", "unpackaged", 10**7, ""),
        ("unpackaged", "deleted", 10**7, ""),
    ],
)
def test_changed_executable_without_an_update_is_an_alarm(old_origin, new_origin, download_size, expected):
    old_version = build_process("/opt/notes/notes")._replace(file_signature="1:20000000:0")
    new_version = old_version._replace(file_signature="2:20000000:0")
    planned_connections = [
        plan_connection_to(old_version if time < AFTER_LEARNING else new_version, time, "a.example")
        for time in range(MONDAY, HISTORY_END, HOUR)
    ]
    planned_connections.append(
        plan_connection_to(old_version, AFTER_LEARNING - 2 * DAY, "a.example", bytes_in=download_size + 999)
    )
    with store_simulated_connections(USUAL_TRAFFIC + planned_connections) as database:
        with database.open_transaction(write=True) as db_connection:
            for process, origin in ((old_version, old_origin), (new_version, new_origin)):
                package = "dpkg notes" if origin in ("packaged", "modified") else None
                provenance = Provenance(sha256=process.file_signature, package=package, origin=origin)
                entities.save_provenance(db_connection, process.path, process.file_signature, process.path, provenance)
        review = compute_review(database, LEARNING_DURATION * SECOND)
    assert format_severities(reviewed.finding for reviewed in review.findings) == expected
