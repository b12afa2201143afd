"""Repair format 2 data in which release 0.2.0 used a threat's host name or address as the indicator's kind.

Its verdicts list host names in `kinds`, and its findings have one threat indicator for each host name. A stored
finding has its indicators under the key `signs`. The migration from format 2 runs this repair first.
"""

import ipaddress
import sqlite3
from contextlib import suppress
from typing import Any

import msgspec

# No valid kind contains a dot or a colon.
_SELECT_VERDICTS = "SELECT id, kinds, destinations FROM verdicts WHERE kinds GLOB '*[.:]*'"
_SELECT_FINDINGS = """
SELECT id, facts FROM findings WHERE facts GLOB '*"kind":"threat"*"kind":"threat"*' AND json_valid(facts)
"""


def repair_threat_kinds(db_connection: sqlite3.Connection) -> None:
    """Repair the verdicts, findings and baselines, within the caller's write transaction. Idempotent."""
    execute = db_connection.execute
    for verdict_id, *columns in execute(_SELECT_VERDICTS).fetchall():
        repaired = map(_encode_json, _repair_verdict(*map(msgspec.json.decode, columns)))
        execute("UPDATE verdicts SET kinds = ?, destinations = ? WHERE id = ?", (*repaired, verdict_id))
    for finding_id, facts in execute(_SELECT_FINDINGS).fetchall():
        with suppress(ValueError, LookupError, TypeError):  # an invalid finding is listed as unreadable
            finding = msgspec.json.decode(facts)
            _merge_threat_indicators(finding)
            execute("UPDATE findings SET facts = ? WHERE id = ?", (_encode_json(finding), finding_id))
    # A baseline holds copies of its findings, which overwrite the stored ones when their cause continues.
    for key, content in execute("SELECT key, content FROM documents WHERE kind = 'app'").fetchall():
        with suppress(ValueError, LookupError, TypeError):  # an invalid baseline is relearned
            baseline = msgspec.msgpack.decode(content)
            for finding in baseline["findings"].values():
                _merge_threat_indicators(finding)
            content = msgspec.msgpack.encode(baseline)
            execute("UPDATE documents SET content = ? WHERE kind = 'app' AND key = ?", (content, key))


def _repair_verdict(kinds: list[str], destinations: list[str]) -> tuple[list[str], list[str]]:
    """Return the repaired `kinds` and `destinations`.

    A verdict whose kinds were addresses applied only to those, so it must not widen to their /16.
    """
    hosts = [kind for kind in kinds if "." in kind or ":" in kind]
    if destinations and all(map(_is_ip_address, kinds)):
        destinations = hosts
    return list(dict.fromkeys("threat" if kind in hosts else kind for kind in kinds)), destinations


def _merge_threat_indicators(finding: dict[str, Any]) -> None:
    """Keep only the first threat indicator. Indicators are sorted by descending weight."""
    threat_indicators = [indicator for indicator in finding["signs"] if indicator["kind"] == "threat"]
    for indicator in threat_indicators[1:]:
        finding["signs"].remove(indicator)


def _is_ip_address(text: str) -> bool:
    try:
        ipaddress.ip_address(text)
    except ValueError:
        return False
    return True


def _encode_json(value: object) -> str:
    return msgspec.json.encode(value).decode()
