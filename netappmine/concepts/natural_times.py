"""Parse English times such as `yesterday`, `15:37`, `last monday` and `2 hours ago`.

chrono-python extracts the components from the text. This module requires that they cover all of it, starts a day at
midnight, and completes missing components so that the time is the most recent one that is not in the future.
"""

import re
from datetime import datetime, timedelta
from typing import NamedTuple

import chrono_python
from chrono_python.common.types import CivilTimeComponent, CivilTimeMoment
from chrono_python.types import Moment

MAX_TEXT_LENGTH = 100
SHORTEST_MONTH_DAYS = 28

_SYNONYMS = {"last night": "yesterday evening", "tonight": "this evening", "midnight": "00:00"}
"""For these, the library returns a whole day or the next midnight."""
_NUMERIC_DATE = re.compile(r"\d+([-/.]\d+)+")
_EXACT_OFFSET = re.compile(r"(\d|an? (?!few|couple)).*")


class NaturalTime(NamedTuple):
    time: datetime
    may_mean_earlier: bool = False
    """The text has another common interpretation that is earlier, as `last monday` has."""
    may_mean_later: bool = False


def parse_natural_time(text: str, now: datetime) -> NaturalTime | None:
    """Return the time that `text` denotes at the naive local time `now`, or None if it is not exactly one time."""
    text = " ".join(text.lower().split())
    text = _SYNONYMS.get(text, text)
    if len(text) > MAX_TEXT_LENGTH:
        return None
    try:
        moment = _extract_moment(text, now)
        if isinstance(moment, CivilTimeMoment):
            return _resolve_calendar_time(text, moment, now)
        return _resolve_offset(text if moment else f"{text} ago", now)
    except ValueError, OverflowError:
        return None


def _extract_moment(text: str, now: datetime) -> Moment | None:
    """Return None unless all of `text` is one time. The library also finds ranges, and times within a sentence."""
    match chrono_python.parse(text, now):
        case [result] if result.text == text and not isinstance(result, chrono_python.ParsedRangeResult):
            return result.moment
    return None


def _resolve_offset(text: str, now: datetime) -> NaturalTime | None:
    """Resolve a duration before `now`. It is elapsed time, also across a daylight saving transition."""
    # The library raises `ValueError` if subtracting months gives a day that the month does not have.
    reference = now.replace(day=min(now.day, SHORTEST_MONTH_DAYS))
    moment = _extract_moment(text, reference)
    if not isinstance(moment, chrono_python.ReferenceMoment):
        return None
    is_vague = not _EXACT_OFFSET.fullmatch(text)
    return NaturalTime(now.astimezone() + (moment.datetime() - reference), is_vague, is_vague)


def _resolve_calendar_time(text: str, moment: CivilTimeMoment, now: datetime) -> NaturalTime | None:
    given = {component.value for component in CivilTimeComponent if moment.is_certain(component)}
    time = moment.datetime()
    numeric_date = _NUMERIC_DATE.search(text)
    if not given or (numeric_date and numeric_date[0] != time.date().isoformat()):  # 03/04 has two interpretations
        return None
    is_part_of_day = "meridiem" in given and "hour" not in given
    if not given & {"hour", "meridiem"}:
        time = time.replace(hour=0, minute=0, second=0, microsecond=0)
    is_clock_time = not given & {"year", "month", "weekday"}
    is_weekday = "weekday" in given and "month" not in given
    is_future = time.timestamp() > now.timestamp()
    if is_future and "year" not in given and not text.startswith("next"):
        if is_clock_time or is_weekday:
            time -= timedelta(days=7 if is_weekday else 1)
        else:
            time = time.replace(year=time.year - 1)
    return NaturalTime(
        time,
        may_mean_earlier=is_part_of_day or is_weekday,
        may_mean_later=is_part_of_day or (is_future and is_clock_time),
    )
