"""Which of a participant's visits came first. The alphabet never decides."""

import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from datetime import datetime

BASELINE = "bl"
SCREENING = re.compile(r"sc|scmri|screen(ing)?")
OPENING = re.compile(r"pre.*|before.*|test|scan|init(ial)?|first")
LATER = re.compile(r"post.*|after.*|re(test|scan|peat)\d*|(followup|fu)(\d.*)?|second|third|final")
DAYS = {"d|days?": 1, "w|wks?|weeks?": 7, "m|mo|mos|months?": 30.44, "y|yrs?|years?": 365.25}
EQUIPMENT = re.compile(r"[\d.]+t|(site|scanner|cent(re|er))\d+")  # numbers that count no visits
DATE_FORMATS = (
    *("%Y/%m/%d", "%d/%b/%Y", "%b/%d/%Y", "%d/%b/%y"),
    *("%d/%m/%Y", "%m/%d/%Y", "%d/%m/%y", "%m/%d/%y"),
)


def session_key(name: str) -> str:
    """Equal for ses-M00, ses-M000 and bl, and for Follow-up and followup; "" for no session."""
    key = name.strip().casefold().removeprefix("ses-")
    key = re.sub(r"(?<!\d)[-_ ]|[-_ ](?!\d)", "", key)
    key = re.sub(r"\d+", lambda digits: str(int(digits[0])), key)
    return BASELINE if key in ("baseline", "m0") else key


def _days(visit: str) -> float | None:
    """The time that m6, 6months or y1 stands for."""
    for unit, days in DAYS.items():
        if found := re.fullmatch(rf"(?:{unit})(\d+)|(\d+)(?:{unit})", visit):
            return days * int(found[1] or found[2])
    return None


def _counted(visit: str) -> tuple[str, int] | None:
    """The series and the place of a name with one number, such as wave2, or with a full date."""
    if date := re.fullmatch(r"(\D*)((?:19|20)\d\d)[-_/.](\d\d?)[-_/.](\d\d?)", visit):
        visit = f"{date[1]}{date[2]}{date[3]:0>2}{date[4]:0>2}"
    number = r"\d{1,4}|(?:19|20)\d\d(?:0\d|1[012])[0-3]\d(?:\d{6})?"  # not 31122020, nor a code
    found = re.fullmatch(rf"(\D*)({number})(\D*)", visit)
    if not found or EQUIPMENT.fullmatch(visit):
        return None
    return f"{found[1]}#{found[3]}", int(found[2])


def precedes(a: str, b: str) -> bool:
    """Whether the names alone, as `session_key` spells them, put visit `a` before visit `b`."""
    if not a or not b or SCREENING.fullmatch(b):
        return False
    if SCREENING.fullmatch(a):
        return True
    if a == BASELINE:
        return not OPENING.fullmatch(b)
    if (first := _days(a)) is not None and (second := _days(b)) is not None:
        return first < second
    if (one := _counted(a)) and (other := _counted(b)) and one[0] == other[0]:
        return one[1] < other[1]
    return bool(OPENING.fullmatch(a) and (LATER.fullmatch(b) or _days(b)))


def _readings(times: Collection[str]) -> Iterator[list[float] | list[datetime]]:
    """The times as numbers, or as dates in each format that fits them all."""
    with suppress(ValueError):
        yield [float(time) for time in times]
    with suppress(ValueError):
        yield [datetime.fromisoformat(time).replace(tzinfo=None) for time in times]
        return
    dates = [re.sub(r"[-./, ]+", "/", re.sub(r" \d+:.*", "", time)) for time in times]
    for form in DATE_FORMATS:
        with suppress(ValueError):
            yield [datetime.strptime(date, form) for date in dates]


def soonest(times: Mapping[str, str]) -> list[str]:
    """The keys that come first under some reading of the times; all, if a time is unknown."""
    found = {
        key
        for reading in _readings(times.values())
        for key, time in zip(times, reading, strict=True)
        if time == min(reading)
    }
    return [key for key in times if key in found or not found]


def earliest(dates: Mapping[str, str], ages: Mapping[str, str]) -> str | None:
    """The first of the visits by date, then by name, then by age; None if nothing says."""
    visits = soonest(dates)
    visits = [a for a in visits if not any(precedes(b, a) for b in visits if b != a)]
    visits = soonest({visit: ages.get(visit, "") for visit in visits})
    return visits[0] if len(visits) == 1 else None
