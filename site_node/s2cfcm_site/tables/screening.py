"""Recognises columns that say nothing about what an object is like: ids, dates and free text."""

import re

import numpy as np
import polars as pl

from s2cfcm_common.arrays import Floats
from s2cfcm_site.tables.categories import is_opaque

IDENTIFIERS = "identifiers"
DATES = "dates or times"
FREE_TEXT = "free text"

MAX_GUESSED_LEVELS = 200
_MIN_DAY = 10_000  # 1927 in a spreadsheet
_MAX_DAY = 50_000  # 2036

_THINGS = "sample|patient|subject|participant|record|row|case|serial|customer|account|order|invoice|phone|code|id"
_ID_NAME = re.compile(
    rf"(.* )?(id|uuid|guid|mrn|identifier)|id .*|(.* )?({_THINGS}) ?(number|num|no|nr|id)|u?subjid|seqn"
)
_INDEX_NAME = re.compile(r"index|idx|row|row ?names?|row (number|num|no|nr|id)|unnamed \d+|index level \d+")
_DATE_NAME = re.compile(r"\b(date|datetime|timestamp|dob)\b")
_TEXT_NAME = re.compile(r"(.* )?(comments?|notes|remarks?)")

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_TIME = r"\d{1,2}:\d{2}(:\d{2}([.,]\d+)?)? ?([ap]m)? ?(z|utc|[-+]\d{2}:?\d{2})?"
_DAY = "|".join(
    [
        r"\d{4}[-/.]\d{1,2}[-/.]\d{1,2}",
        r"\d{1,2}[-/.]\d{1,2}[-/.](\d{4}|\d{2})",
        r"(19|20)\d{2}[-/](0[1-9]|1[0-2])",
        rf"\d{{1,2}}(st|nd|rd|th|\.)?[- ]{_MONTH},?[- ]\d{{2,4}}",
        rf"{_MONTH}[- ](\d{{1,2}}(st|nd|rd|th)?,? )?\d{{2,4}}",
    ]
)
_DATE = rf"(?i)^(([a-z]{{3,9}},? )?({_DAY})(,?[ t]{_TIME})?|{_TIME})$"


def is_index_name(name: str) -> bool:
    """Return whether a name is one that programs give to a data frame's index."""
    return bool(_INDEX_NAME.fullmatch(_words(name)))


def is_id_name(name: str) -> bool:
    return bool(_ID_NAME.fullmatch(_words(name))) or is_index_name(name)


def screen_type(dtype: pl.DataType) -> str | None:
    """Return what a column of this type holds, if that is neither numbers nor text."""
    if dtype.is_temporal() or (isinstance(dtype, pl.BaseExtension) and dtype.ext_name() == "pandas.period"):
        return DATES
    return "lists, records or bytes" if is_opaque(dtype) else None


def may_be_codes(values: Floats) -> bool:
    """Return whether numbers fit spreadsheet days, Unix times or long ids. Measurements can too."""
    if not _are_whole(values[:1000]) or (values[:1000] < _MIN_DAY).any():
        return False
    present = values[~np.isnan(values)]
    if len(present) < 10 or not _are_whole(present):
        return False
    low = int(present.min())
    high = int(present.max())
    may_be_days = _MIN_DAY <= low < high < _MAX_DAY
    are_long_and_alike = 10**8 <= low < high and len(str(low)) == len(str(high))
    return may_be_days or are_long_and_alike


def screen_numbers(name: str, values: Floats) -> str | None:
    """Return what a numeric column plainly holds instead of measurements, if anything."""
    head = values[:1000]
    if not _are_whole(head):
        return None
    words = _words(name)
    named_id = is_id_name(name)
    named_date = _DATE_NAME.search(words)
    if not (named_id or named_date or _are_calendar_days(head) or len(np.unique(head)) == len(head)):
        return None
    present = values[~np.isnan(values)]
    if not len(present) or not _are_whole(present):
        return None
    if named_id:
        return IDENTIFIERS
    # Smaller numbers under such a name are durations or days of the month.
    if (named_date and present.min() >= _MIN_DAY) or (len(present) >= 10 and _are_calendar_days(present)):
        return DATES
    # Measurements packed this densely would repeat about this often by chance; a counter never does.
    span = float(present.max()) - float(present.min()) + 1
    repeats_by_chance = len(present) * (len(present) - 1) / 2 / span
    if repeats_by_chance >= 9 and pl.Series(present).n_unique() == len(present):
        return IDENTIFIERS
    return None


def screen_text(name: str, distinct: pl.Series, filled: int) -> str | None:
    """Return what a text column plainly holds instead of categories, given its distinct values."""
    words = _words(name)
    count = len(distinct)
    sample = distinct.head(5000)
    if sample.str.contains(_DATE).sum() >= 0.8 * len(sample):
        return DATES
    if is_id_name(name):
        return IDENTIFIERS
    wordy = sample.str.count_matches(r"\S+").sum() >= 5 * len(sample)
    if _TEXT_NAME.fullmatch(words) or (wordy and (count > 10 or count == filled > 2)):
        return FREE_TEXT
    if count == filled >= 10 or (count >= 20 and 2 * count > filled):
        return IDENTIFIERS
    if count > MAX_GUESSED_LEVELS:
        return f"over {MAX_GUESSED_LEVELS} different texts"
    return None


def _are_whole(values: Floats) -> bool:
    return bool(np.all((values == np.floor(values)) | np.isnan(values)))


def _are_calendar_days(values: Floats) -> bool:
    """Return whether every number that is present reads like 20240131."""
    if ((values < 19000101) | (values > 21001231)).any():
        return False
    month, day = np.divmod(values % 10_000, 100)
    return not ((month < 1) | (month > 12) | (day < 1) | (day > 31)).any()


def _words(name: str) -> str:
    """Return a name in lower-case words, whether it was written PatientID or patient_id."""
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))).lower()
