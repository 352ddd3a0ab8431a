"""Recognises values that stand for "not known": -999 among measurements, and unknown among labels."""

import re
from collections.abc import Sequence

import numpy as np

from s2cfcm_common.arrays import Floats
from s2cfcm_common.errors import InputError
from s2cfcm_common.names import caseless
from s2cfcm_site.tables.numerals import DASHES, MISSING_NUMBER, is_number

_MIN_OTHERS = 10
# As %g writes them: 9, 99, 999.9, 9998, 77, 888 and their negatives, -1, -7, -8, and the ends of a 16-bit range.
_CODE = re.compile(r"-?(9+(\.9+)?|9+[78]|7{2,}|8{2,}|3276[78]|65535)|-[178]")
# -200, -555 and 1e+30 serve too, but less often.
_RARER_CODE = re.compile(r"-[1-9]00+|-([1-9])\1\1+|-?[0-9.]+e\+[23][0-9]")
_OBVIOUS_CODE = re.compile(r"-9{2,}(\.9+)?")  # counts as a code even if it occurs once
_NO_LABEL = re.compile(
    r"unknown|unk|unlabell?ed|unclassified|unassigned|undetermined|missing|pending|tbd|n\.d\.|\?+|don.?t know"
    r"|(not|no)[ _]?(known|available|applicable|assessed|determined|recorded|reported|labell?ed|label|data)"
)


def sentinel(values: Floats) -> float | None:
    """Return a usual code for a missing value that lies apart from a column's other numbers, if there is one."""
    for extreme in (float(np.fmin.reduce(values)), float(np.fmax.reduce(values))):
        spelling = f"{extreme:.12g}"
        if not (_CODE.fullmatch(spelling) or _RARER_CODE.fullmatch(spelling)):
            continue
        distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
        # distinct[start:stop] are the true values, between any codes at either end.
        start = 0
        stop = len(distinct)
        while start < stop and distinct[start] < 0 and _is_related_code(extreme, distinct[start]):
            start += 1
        while start < stop and distinct[stop - 1] > 0 and _is_related_code(extreme, distinct[stop - 1]):
            stop -= 1
        is_obvious = bool(_OBVIOUS_CODE.fullmatch(spelling))
        has_evidence = counts[start:stop].sum() >= _MIN_OTHERS and counts[distinct == extreme][0] >= _min_count(extreme)
        if (is_obvious or has_evidence) and (start == stop or _lies_apart(extreme, distinct[start:stop])):
            return extreme
    return None


def _is_related_code(code: float, value: float) -> bool:
    """Return whether `value` is a code too, as 77 for "refused" goes with 99. 9 is the top of many scales."""
    return value == code or (value != 9 and bool(_CODE.fullmatch(f"{value:.12g}")))


def _min_count(code: float) -> int:
    """Return how often a code must occur: more often, the likelier it is as a true value."""
    if abs(code) < 10:
        return 5
    if _RARER_CODE.fullmatch(f"{code:.12g}"):
        return 3
    return 2 if abs(code) < 100 else 1


def _lies_apart(code: float, others: Floats) -> bool:
    """Return whether a code lies far from the other values, which are distinct and sorted."""
    low = float(others[0])
    high = float(others[-1])
    if code == -1:  # also one end of many scales
        return low > 0 and len(others) > 2
    if code < 0 <= low:
        return True
    return len(others) > 1 and max(low - code, code - high) > high - low


def without_placeholders(where: str, names: Sequence[str | None], classes: Sequence[str]) -> list[str | None]:
    """Return labels' names, with None for those that mean "no label". `classes` are classes whatever they say."""
    present = {name for name in names if name is not None}
    unlabelled = {name for name in present if _NO_LABEL.fullmatch(caseless(name))}
    if "+" not in present:
        unlabelled |= present & DASHES
    unlabelled |= {name for name in present if name.lower() in MISSING_NUMBER - DASHES - {"none"}}
    unlabelled -= set(classes)
    for name in sorted(present - unlabelled - set(classes)):
        if _may_be_no_label(name, present - unlabelled - {name}):
            raise InputError(
                f"{where}: {name!r} could be a class, or mean that an object has no label. "
                f"List it under schema.missing, or keep it by setting schema.classes to {{{name}: [{name}]}}."
            )
    return [None if name in unlabelled else name for name in names]


def _may_be_no_label(name: str, others: set[str]) -> bool:
    if name.lower() == "none":
        return bool(others) and all(map(is_number, others))
    if not _CODE.fullmatch(name) or name in {"9", "-1"}:
        return False
    codes = [int(other) for other in others if other.isdecimal() and not _CODE.fullmatch(other)]
    return bool(others) and (name.startswith("-") or float(name) > 4 * max(codes, default=0))
