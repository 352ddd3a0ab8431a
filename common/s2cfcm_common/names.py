"""The rules by which the names of features, classes and categories match."""

import re
import unicodedata
from fnmatch import fnmatchcase
from functools import lru_cache

# Pairs of one letter, as in Aa, A/a or AaBb. II and XX are a numeral and a karyotype.
_GENOTYPE = re.compile(r"(?!(?:ii|xx)$)(?:([a-z])/?\1)+")


def normalise(name: str) -> str:
    """A name with plain spacing and one Unicode spelling."""
    return " ".join(unicodedata.normalize("NFKC", name).split())


@lru_cache(1 << 15)  # a wide table's names are compared many times
def caseless(name: str) -> str:
    """A name without regard to case, spacing and Unicode spelling."""
    # Case folding can undo normalisation, so normalise on both sides of it.
    return normalise(normalise(name).casefold())


def fold(name: str) -> str:
    """The form in which names are compared: `caseless`, except that the genotypes AA, Aa and aa stay apart."""
    key = caseless(name)
    return normalise(name) if _GENOTYPE.fullmatch(key) else key


def matches(name: str, pattern: str) -> bool:
    """Caselessly, with * for any text. Brackets and question marks stand for themselves, as in `weight [kg]`."""
    return fnmatchcase(caseless(name), re.sub(r"[?[]", r"[\g<0>]", caseless(pattern)))
