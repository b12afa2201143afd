"""Detection's results on the model-labelled desktop scenarios in `tests.support.scenarios`.

Usage: python -m benchmarks.scenarios [SEED]

After the table, it lists each missed suspicious scenario and each false alarm.
"""

import sys
from collections import Counter

from benchmarks.support.measurement import print_table
from tests.support.scenarios.evaluation import DESKTOPS, detect_case_findings, list_cases


def main(seed: str = "0") -> None:
    case_counts: Counter[tuple[str, bool, bool]] = Counter()
    alarm_counts: Counter[tuple[str, bool, bool]] = Counter()
    failures = []
    for case in list_cases():
        has_alarm = any(finding.is_alarm for finding in detect_case_findings(case, int(seed)))
        key = (case.desktop.name, case.is_after_learning, case.is_suspicious)
        case_counts[key] += 1
        alarm_counts[key] += has_alarm
        if has_alarm != case.is_suspicious:
            failures.append(f"{'False alarm' if has_alarm else 'Missed'}: {case.name}")
    rows = []
    for desktop in DESKTOPS:
        for is_after_learning, phase in ((False, "first day"), (True, "after learning")):
            keys = [(desktop.name, is_after_learning, is_suspicious) for is_suspicious in (True, False)]
            rows.append((f"{desktop.name}, {phase}", *(f"{alarm_counts[key]} of {case_counts[key]}" for key in keys)))
    print_table("Scenarios with an alarm", ("Desktop", "Suspicious", "Ordinary"), rows)
    print(*failures, sep="\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
