"""Read and write the `findings` table, which holds each finding as JSON."""

from collections.abc import Iterable
from contextlib import suppress

import msgspec
from sqlalchemy import Connection, delete, insert, select

from netappmine.concepts.time_units import MAX_TIMESTAMP
from netappmine.model.evidence import EVIDENCE_TYPES
from netappmine.model.findings import MEDIUM, SEVERITY_NAMES, DecodingFailure, Finding
from netappmine.store.driver import build_in_clause
from netappmine.store.schema import findings


def read_findings(db_connection: Connection) -> dict[str, Finding]:
    """Return the findings by id. A row that cannot be decoded gives a finding with a `DecodingFailure` indicator."""
    rows = db_connection.execute(select(findings.c.id, findings.c.last, findings.c.facts))
    return {row.id: _decode_row(row.id, row.last, row.facts) for row in rows}


def _decode_row(finding_id: str, last_seen: int, facts: str) -> Finding:
    try:
        return _validate_finding(msgspec.json.decode(facts, type=Finding))
    except (ValueError, TypeError) as error:
        failure = DecodingFailure(str(error))
    with suppress(ValueError, TypeError):  # keep the other fields if only the indicators, stored as `signs`, are bad
        fields = msgspec.json.decode(facts, type=dict) | {"signs": [msgspec.to_builtins(failure)]}
        return _validate_finding(msgspec.convert(fields, Finding))
    return Finding(
        id=finding_id,
        app="unknown",
        app_key="",
        time=last_seen,
        first_seen=last_seen,
        last_seen=last_seen,
        severity=MEDIUM,
        indicators=[failure],
    )


def _validate_finding(finding: Finding) -> Finding:
    """Check the fields that every output uses to sort and label a finding. The messages use the stored field names."""
    if not finding.indicators:
        raise ValueError("`signs` is empty")
    if unknown_codes := [item.code for item in finding.evidence if item.code not in EVIDENCE_TYPES]:
        raise ValueError(f"`evidence` has the unknown code {unknown_codes[0]!r}")
    if finding.severity not in range(len(SEVERITY_NAMES)):
        raise ValueError(f"`severity` is {finding.severity}, and must be from 0 to {len(SEVERITY_NAMES) - 1}")
    if max(map(abs, (finding.time, finding.first_seen, finding.last_seen))) >= MAX_TIMESTAMP:
        raise ValueError("`time`, `first` or `last` is out of range")
    return finding


def save_findings(db_connection: Connection, changed_findings: Iterable[Finding]) -> None:
    """Insert `changed_findings`, replacing the stored findings with the same ids."""
    rows = [
        {"id": finding.id, "last": finding.last_seen, "facts": msgspec.json.encode(finding).decode()}
        for finding in changed_findings
    ]
    if rows:
        db_connection.execute(insert(findings).prefix_with("OR REPLACE"), rows)


def delete_findings(db_connection: Connection, finding_ids: Iterable[str]) -> None:
    db_connection.execute(delete(findings).where(build_in_clause(findings.c.id, finding_ids)))


def delete_findings_before(db_connection: Connection, timestamp: int) -> None:
    """Delete the findings whose `last_seen` is before `timestamp`."""
    db_connection.execute(delete(findings).where(findings.c.last < timestamp))
