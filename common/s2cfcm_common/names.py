"""The rules by which the names of features, classes and categories match, and lists of them."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache

_MAX_NAMED = 8
# Pairs of one letter, as in Aa, A/a or AaBb. II and XX are a numeral and a karyotype.
_GENOTYPE = re.compile(r"(?!(?:ii|xx)$)(?:([a-z])/?\1)+")


def normalise(name: str) -> str:
    """Return a name with plain spacing and one Unicode spelling."""
    return " ".join(unicodedata.normalize("NFKC", name).split())


@lru_cache(1 << 15)  # a wide table's names are compared many times
def caseless(name: str) -> str:
    """Return a name without regard to case, spacing and Unicode spelling."""
    # Case folding can undo normalisation, so normalise on both sides of it.
    return normalise(normalise(name).casefold())


def fold(name: str) -> str:
    """Return the form in which names are compared: `caseless`, except that the genotypes AA, Aa and aa stay apart."""
    key = caseless(name)
    return normalise(name) if _GENOTYPE.fullmatch(key) else key


def matches(name: str, pattern: str) -> bool:
    """Return whether a name fits a pattern, in any case. Only * is a wildcard, so `weight [kg]` matches itself."""
    return fnmatchcase(caseless(name), re.sub(r"[?[]", r"[\g<0>]", caseless(pattern)))


def union(names: Iterable[str]) -> tuple[str, ...]:
    """Return the distinct names in a fixed order, whole numbers by value, each in the first spelling seen."""
    spellings: dict[str, str] = {}
    for name in names:
        spellings.setdefault(fold(name), name)
    return tuple(spellings[key] for key in sorted(spellings, key=lambda k: k.zfill(20) if k.isdecimal() else k))


def listed(names: Sequence[str]) -> str:
    """Return quoted names for a message, cut short if there are many."""
    rest = len(names) - _MAX_NAMED
    return ", ".join(map(repr, names[:_MAX_NAMED])) + (f" and {rest} more" if rest > 0 else "")
