"""Export and import verdicts as TOML."""

from collections.abc import Iterable
from datetime import datetime

import msgspec

from netappmine.model.purposes import PURPOSES
from netappmine.model.verdicts import ACCEPTED, FLAGGED, PATTERN_KIND, Verdict
from netappmine.presentation.findings import TITLES_BY_KIND
from netappmine.presentation.formatting import format_list
from netappmine.presentation.toml_tables import decode_tables, encode_tables, to_datetime, to_timestamp

_VALID_KINDS = (*TITLES_BY_KIND, PATTERN_KIND)


class VerdictTable(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True):
    """One `[[verdict]]` table. The field names are the documented TOML keys."""

    answer: str = ""
    app: str = ""
    identity: str | None = None
    on_behalf_of: str | None = None
    behalf_identity: str | None = None
    kinds: tuple[str, ...] = ()
    destinations: tuple[str, ...] = ()
    purpose: str = ""
    note: str = ""
    time: datetime | None = None


def encode_verdicts(verdicts: Iterable[Verdict]) -> str:
    return encode_tables("verdict", map(_convert_to_table, verdicts))


def decode_verdicts(text: str, now: int) -> list[Verdict]:
    """Return the verdicts in `text`, with `now` as the default time. Raise `ValueError` if one is invalid."""
    return decode_tables("verdict", text, VerdictTable, lambda table: _convert_to_verdict(table, now))


def _convert_to_table(verdict: Verdict) -> VerdictTable:
    return VerdictTable(
        answer=verdict.answer,
        app=verdict.app,
        identity=verdict.app_key,
        on_behalf_of=verdict.on_behalf_of,
        behalf_identity=verdict.behalf_key,
        kinds=() if verdict.purpose else verdict.kinds,
        destinations=verdict.destinations,
        purpose=verdict.purpose,
        note=verdict.note,
        time=to_datetime(verdict.time),
    )


def _convert_to_verdict(table: VerdictTable, now: int) -> Verdict:
    answer = table.answer.lower()
    if answer not in (ACCEPTED, FLAGGED) or not table.app:
        raise ValueError(f"a verdict needs an app, and an answer of {ACCEPTED!r} or {FLAGGED!r}")
    kinds = tuple(kind.lower() for kind in table.kinds)
    if unknown_kinds := set(kinds).difference(_VALID_KINDS):
        valid_kinds = format_list(_VALID_KINDS, len(_VALID_KINDS))
        raise ValueError(f"there is no kind {min(unknown_kinds)!r}; the kinds are {valid_kinds}")
    purpose = next((name for name in PURPOSES if name == table.purpose.lower()), None)
    if table.purpose and purpose is None:
        raise ValueError(f"there is no purpose {table.purpose!r}; the purposes are {', '.join(PURPOSES)}")
    if purpose and (table.destinations or set(kinds) - {PATTERN_KIND}):
        raise ValueError(f"a verdict with purpose {purpose!r} covers routines, so it takes no kinds or destinations")
    return Verdict(
        answer=answer,
        app=table.app,
        app_key=table.identity,
        kinds=(PATTERN_KIND,) if purpose else kinds,
        destinations=tuple(destination.lower() for destination in table.destinations),
        note=table.note,
        time=to_timestamp(table.time, default=now),
        on_behalf_of=table.on_behalf_of,
        behalf_key=table.behalf_identity,
        purpose=purpose or "",
    )
