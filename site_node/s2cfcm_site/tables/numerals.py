"""How people write numbers, and how they write that there is none."""

import re
from collections.abc import Iterable
from decimal import Decimal
from string import ascii_letters

import polars as pl

DASHES = frozenset({"-", "--", "–", "—"})
_SPREADSHEET_ERRORS = {"#N/A", "#NULL!", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#SPILL!", "#CALC!"}
_STATA_AND_SAS = {".", "._", *(f".{letter}" for letter in ascii_letters)}
MISSING = frozenset(
    {"", "?", "NA", "na", "N/A", "n/a", "<NA>", "NaN", "nan", "NULL", "null", "\\N", "n.a.", "N.A."}
    | _SPREADSHEET_ERRORS
    | _STATA_AND_SAS
)
# In lower case. Among text, words such as "None" and "-" can be real categories.
MISSING_NUMBER = frozenset({marker.lower() for marker in MISSING} | {"none", "missing"} | DASHES)

_GROUP_SPACES = " '’\u00a0\u2009\u202f"


def _grammar(decimal: str, thousands: str) -> str:
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{thousands}{_GROUP_SPACES}][0-9]{{3}})+)"
    return rf"^[-+−]?(?:{whole}(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:[eE][-+−]?[0-9]+)?$"


# Both Python and Polars read these patterns.
_GRAMMARS = {".": _grammar(".", ","), ",": _grammar(",", ".")}
_WITH_POINT = re.compile(_GRAMMARS["."])
_WITH_COMMA = re.compile(_GRAMMARS[","])
# (4.9) and 4.9-. Without a decimal mark or a comma, (4) and 4- are as likely to be grades.
_ACCOUNTING_NEGATIVE = r"^(?:\(([0-9]+[.,][0-9.,]+)\)|([0-9]+[.,][0-9.,]+)-)$"
_INFINITY = re.compile(r"[-+]?inf(inity)?", re.IGNORECASE)
_FRACTION = re.compile(r"[-+]?[0-9]+[.,][0-9]+(?:[eE][-+]?[0-9]{1,2})?")
_DOTTED_CODE = re.compile(r"[0-9]+[.,]([0-9]*[1-9][0-9]*)")


def is_number(cell: str) -> bool:
    """Return whether a trimmed cell is a number under either decimal mark."""
    return bool(_WITH_POINT.match(cell) or _WITH_COMMA.match(cell) or _INFINITY.fullmatch(cell))


def is_text(cell: str) -> bool:
    """Return whether a trimmed cell is neither a number nor a sign that one is missing."""
    return not is_number(cell) and cell.lower() not in MISSING_NUMBER


def decimal_shown(cells: Iterable[str]) -> str | None:
    """Return the decimal mark that these cells prove, if just one: 1,5 is proof and 1,500 is not."""
    fits = {(bool(_WITH_POINT.match(cell)), bool(_WITH_COMMA.match(cell))) for cell in cells}
    point = (True, False) in fits
    comma = (False, True) in fits
    if point == comma:
        return None
    return "." if point else ","


def parse_numbers(text: pl.Series, decimal: str) -> pl.Series:
    """Return trimmed text as float64, null where it is not a number with this decimal mark."""
    if decimal == ".":
        values = text.cast(pl.Float64, strict=False)
    else:
        values = text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
        values = values.set(text.str.contains(".", literal=True).fill_null(False), None)
    # Only the few cells that a plain cast refuses go through the patterns.
    rows = (values.is_null() & text.is_not_null()).arg_true()
    if rows.is_empty():
        return values
    signed = text.gather(rows).str.replace(_ACCOUNTING_NEGATIVE, "-${1}${2}")
    fits = signed.str.contains(_GRAMMARS[decimal])
    thousands = "," if decimal == "." else "."
    plain = signed.filter(fits).str.replace_all(f"[{thousands}{_GROUP_SPACES}]", "")
    plain = plain.str.replace_many([",", "−"], [".", "-"])
    return values.scatter(rows.filter(fits), plain.cast(pl.Float64))


def zeros_matter(cells: Iterable[str]) -> bool:
    """Return whether 1.10 differs from 1.1. Programs pad all numbers alike, so fractions of uneven length are codes."""
    return len({len(code[1]) for code in map(_DOTTED_CODE.fullmatch, cells) if code}) > 1


def plain_spelling(cell: str, keep_zeros: bool = False) -> str:
    """Return a category with a number's needless zeros removed, so that 1.0 is 1. Codes such as 007 stay."""
    if not _FRACTION.fullmatch(cell):
        return cell
    if keep_zeros and _DOTTED_CODE.fullmatch(cell):
        return cell.replace(",", ".")
    digits = format(Decimal(cell.replace(",", ".")), "f")
    if "." in digits:
        digits = digits.rstrip("0").rstrip(".")
    return "0" if digits == "-0" else digits
