"""Dates and times of day as numbers, for the x of a regression."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import cache

import numpy as np

CLOCK = re.compile(r"(?:^|[ T]+)(\d\d?):(\d\d)(?::(\d\d(?:[.,]\d+)?))? ?(?:([AP])M)?$", re.IGNORECASE)
DATE = re.compile(r"\d{1,4}([-./])\w{1,3}\1\d{1,4}|\d{4}-\d\d$|\d\d? \w{3,9} \d{4}|\w{3,9} \d\d?, \d{4}|\d\d?:\d\d")
FORMATS = ["%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y-%m", "%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y"]
FORMATS += [day + year for day in ("%d.%m.", "%d/%m/", "%m/%d/", "%d-%m-", "%m-%d-", "%d-%b-") for year in ("%Y", "%y")]
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def as_days(cells: Sequence[str]) -> np.ndarray:
    """Read a column in the one format that fits all of it. An empty cell is NaN, and a time with no zone is UTC."""
    with suppress(ValueError):
        return np.array([_since_epoch(datetime.fromisoformat(cell)) if cell else math.nan for cell in cells])
    readings, faults = [], []
    for spelling in FORMATS:
        days: list[float] = []
        day_of = cache(lambda text, spelling=spelling: _since_epoch(datetime.strptime(text, spelling)) if text else 0)
        try:
            days.extend(day_of(CLOCK.sub("", cell)) + _time_of_day(cell) if cell else math.nan for cell in cells)
            readings.append(np.array(days))
        except ValueError:
            faults.append(len(days))
    if not readings:
        raise ValueError(f"{cells[max(faults)][:40]!r} in row {max(faults) + 1} is no date like the others")
    if len(differ := np.flatnonzero(np.ptp(readings, axis=0) > 0)):
        cell = f"{cells[differ[0]]!r} in row {differ[0] + 1}"
        raise ValueError(f"{cell} may begin with the day or the month; save dates as year-month-day")
    return readings[0]


def _since_epoch(moment: datetime) -> float:
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - EPOCH) / timedelta(days=1)


def _time_of_day(cell: str) -> float:
    if not (clock := CLOCK.search(cell)):
        return 0.0
    hours = int(clock[1]) % 12 + 12 * (clock[4] in "pP") if clock[4] else int(clock[1])
    seconds = float((clock[3] or "0").replace(",", "."))
    return timedelta(hours=hours, minutes=int(clock[2]), seconds=seconds) / timedelta(days=1)
