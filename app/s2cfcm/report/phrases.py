"""Numbers and names as a reader wants them."""

import math
import re
from collections.abc import Sequence

MISSING = "–"

# XML forbids these, and the direction overrides would reorder the text around a name.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_SPELLINGS = {
    "semi_supervised": "semi-supervised",
    "beta_entropy": "β entropy",
    "xie_beni": "Xie–Beni",
    "davies_bouldin": "Davies–Bouldin",
}


def number(value: float | None, digits: int = 3) -> str:
    """At least `digits` significant figures, with an exponent only at the extremes."""
    if value is None or not math.isfinite(value):
        return MISSING
    if 10 ** (digits - 1) <= abs(value) < 1e9 or (abs(value) < 1e9 and value == round(value)):
        return f"{round(value):,}".replace("-", "−")
    return f"{value:.{digits}g}".replace("e+0", "e").replace("e+", "e").replace("e-0", "e-").replace("-", "−")


def signed(value: float | None, digits: int = 3) -> str:
    return ("+" if value and value > 0 else "") + number(value, digits)


def percent(share: float | None, decimals: int = 1) -> str:
    return MISSING if share is None else f"{share:.{decimals}%}"


def points(difference: float | None) -> str:
    """A difference of two shares, in percentage points."""
    if difference is None:
        return MISSING
    return f"{100 * difference:+.1f}".replace("-", "−") if abs(difference) >= 0.0005 else "0.0"


def decimal(value: float | None, places: int = 2) -> str:
    return MISSING if value is None else f"{value:z,.{places}f}".replace("-", "−")


def p_value(p: float) -> str:
    if p < 0.001:
        return unbroken("p < 0.001")
    return unbroken(f"p = {p:.3f}" if p < 0.1 else f"p = {p:.2f}")


def unbroken(text: str) -> str:
    return text.replace(" ", "\N{NO-BREAK SPACE}")


def byte_size(count: float) -> str:
    power = min(int(math.log10(max(count, 1) * 1.0005) // 3), 4)
    return f"{number(count / 1000**power)} {('B', 'kB', 'MB', 'GB', 'TB')[power]}"


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def legible(text: str) -> str:
    return _UNPRINTABLE.sub("\ufffd", text)


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def sentences(*parts: str | None) -> str:
    """Those that apply, as a paragraph."""
    return " ".join(filter(None, parts))


def shortened(text: str, most: int = 60) -> str:
    """Cut in the middle, since long names that differ mostly do so at one end."""
    return text if len(text) <= most else f"{text[: most - 1 - most // 3]}…{text[len(text) - most // 3 :]}"


def in_words(names: Sequence[str], most: int = 5) -> str:
    """`a, b and c`, or `a, b and 7 more`."""
    shown = [shortened(name) for name in names[:most]]
    if len(names) > most:
        shown.append(f"{len(names) - most:,} more")
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def spaced(key: str) -> str:
    return _SPELLINGS.get(key) or key.replace("_", " ")


def compact(value: float | None, unit: float | None = None) -> str:
    """A number for a narrow cell. Given its feature's spread, it has the digits that can tell clusters apart."""
    if value is None:
        return MISSING
    if not unit:
        return number(value) if abs(value) < 1e5 else _with_suffix(value, 3)
    decimals = 1 - math.floor(math.log10(unit / 2))
    if not (value := round(float(value), decimals)):
        return "0"
    digits = max(math.floor(math.log10(abs(value))) + 1 + decimals, 1)
    if abs(value) >= 1e5:
        return _with_suffix(value, min(digits, 6))
    return f"{value:,.{max(decimals, 0)}f}".replace("-", "−") if decimals <= 5 else number(value, min(digits, 8))


def _with_suffix(value: float, digits: int) -> str:
    power = int(math.log10(abs(value)) // 3)
    return number(value / 1000**power, digits) + "kMGT"[power - 1] if power <= 4 else number(value, digits)
