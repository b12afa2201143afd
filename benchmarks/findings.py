"""Detection's recall and false positive rate on simulated workstations, and its cost on 90 days of history.

Usage: python -m benchmarks.findings [SEED]...

With seeds, it lists the missed changes and the false findings of those simulations instead.
"""

import sys
from collections.abc import Iterator
from statistics import median

from benchmarks.support.histories import ensure_history
from benchmarks.support.measurement import Row, measure_command, print_table
from benchmarks.support.paths import NETAPPMINE_EXECUTABLE
from netappmine.concepts.time_units import SECOND
from netappmine.presentation.findings import format_finding_summary
from netappmine.presentation.formatting import format_duration
from tests.support.detection_score import DetectionScore, score_detection
from tests.support.workstation import LEARNING_DAYS, SIMULATED_DAYS

EVALUATION_SEEDS = range(101, 121)
"""The detectors were developed on other seeds."""


def summarize_by_method(scores: list[DetectionScore]) -> Iterator[Row]:
    """Compare the product with a firewall that alerts on each application's first contact with a domain."""
    day_count = len(scores) * (SIMULATED_DAYS - LEARNING_DAYS)
    delays = [delay for score in scores for delay in score.delays.values()]
    false_findings = [finding for score in scores for finding in score.false_findings]

    detected_count = sum(delay is not None for delay in delays)
    false_alarm_count = sum(finding.is_alarm for finding in false_findings)
    note_count = len(false_findings) - false_alarm_count
    yield (
        "NetAppMine",
        f"{detected_count} of {len(delays)}",
        f"{false_alarm_count / day_count:.2f}",
        f"{note_count / day_count:.2f}",
    )

    alert_counts = [score.first_contact_alert_counts for score in scores]
    detected_count = sum(true_count for true_count, _ in alert_counts)
    false_alarm_count = sum(false_count for _, false_count in alert_counts)
    yield (
        "An alert on each first contact",
        f"{detected_count} of {len(delays)}",
        f"{false_alarm_count / day_count:.0f}",
        "",
    )


def summarize_by_change(scores: list[DetectionScore]) -> Iterator[Row]:
    """Yield a row for each kind of change. Every simulation plants the same kinds, in the same order."""
    delays_by_kind = zip(*(score.delays.values() for score in scores), strict=True)
    for change, all_delays in zip(scores[0].delays, delays_by_kind, strict=True):
        delays = [delay for delay in all_delays if delay is not None]
        median_delay = format_duration(round(median(delays) * SECOND)) if delays else ""
        yield (
            change.description.capitalize(),
            "alarm" if change.expects_alarm else "note",
            len(delays),
            "immediate" if median_delay == "0 seconds" else median_delay,
        )


def measure_detection_cost() -> Iterator[Row]:
    """`--learn` makes the command ignore the history's stored findings."""
    cost = measure_command(NETAPPMINE_EXECUTABLE, "findings", ensure_history(1_000_000), "--learn", "6d", run_count=2)
    yield "1,000,000 connections, 90 days", f"{cost.seconds:.1f} s", f"{cost.peak_megabytes:.0f} MB"


def print_detection_errors(seed: int) -> None:
    score = score_detection(seed)
    for change, delay in score.delays.items():
        if delay is None:
            print(f"{seed} missed: {change.description}")
    for finding in score.false_findings:
        print(f"{seed} {'false alarm' if finding.is_alarm else 'note'}: {format_finding_summary(finding)}")


def print_results() -> None:
    scores = [score_detection(seed) for seed in EVALUATION_SEEDS]
    print_table(
        "Detection on simulated workstations",
        ("Method", "Changes detected", "False alarms per day", "Other notes per day"),
        summarize_by_method(scores),
    )
    print_table(
        "Detection by kind of change",
        ("Change", "Expected as", f"Detected, of {len(scores)}", "Median delay"),
        summarize_by_change(scores),
    )
    print_table("Uncached detection", ("History", "Time", "Peak memory"), measure_detection_cost())


def main(*seeds: int) -> None:
    for seed in seeds:
        print_detection_errors(seed)
    if not seeds:
        print_results()


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
