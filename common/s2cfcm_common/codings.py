"""Notices sites that write the same classes or categories in different ways.

Skewed sites hold different names, so a difference alone proves nothing. Two names are suspect only
if no site holds both, and if their spelling says that they are one.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from itertools import combinations
from typing import TypeAlias

from s2cfcm_common.errors import InputError
from s2cfcm_common.names import caseless, fold

Vocabulary: TypeAlias = tuple[Sequence[str], Mapping[str, Sequence[str]]]
"""A site's class names, and the category names of each of its columns."""

_MAX_ABBREVIATION = 4
_MAX_SHOWN = 8
_NUMBER = re.compile(r"[-+]?[0-9]+(\.[0-9]+)?")
_ROMAN_NUMERAL = re.compile(r"[ivx]+[abc]?")
_JOINER = re.compile(r"(?<=[^\W\d_])[-_. ]+(?=[^\W_])|(?<=[^\W\d_])\.$")
_SYNONYMS = [
    {"yes", "y", "true", "positive", "pos", "ja", "oui", "si"},
    {"no", "n", "false", "negative", "neg", "nein", "non"},
    {"male", "m", "man", "men", "boy"},
    {"female", "f", "w", "woman", "women", "girl"},
]


def compare_codings(sites: Mapping[str, Vocabulary]) -> list[str]:
    """Raise `InputError` where sites plainly code a column differently, and return notes where they may."""
    codings = [_Coding(None, {site: classes for site, (classes, _) in sites.items()})]
    titles: dict[str, str] = {}
    columns = defaultdict[str, dict[str, Sequence[str]]](dict)
    for site, (_, categories) in sites.items():
        for column, names in categories.items():
            columns[titles.setdefault(caseless(column), column)][site] = names
    codings += [_Coding(column, names) for column, names in columns.items()]
    if errors := [error for coding in codings if (error := coding.error())]:
        raise InputError("\n".join(errors))
    return [note for coding in codings if (note := coding.note())]


class _Coding:
    """The names that each site has for one column's categories. If `column` is None, they are the classes."""

    def __init__(self, column: str | None, names: Mapping[str, Sequence[str]]) -> None:
        self._subject = "The classes are" if column is None else f"Column {column!r} holds"
        self._setting = "schema.classes" if column is None else f"schema.categories.{column}"
        self._names = {site: {fold(name): name for name in own} for site, own in names.items() if own}
        self._sites_with = defaultdict[str, list[str]](list)
        for site, own in self._names.items():
            for key in own:
                self._sites_with[key].append(site)

    def error(self) -> str | None:
        pairs = self._respelled() or self._reworded()
        if pairs:
            short, full = pairs[0]
            first = self._sites_with[short][0]
            second = self._sites_with[full][0]
            example = f"{{{self._names[second][full]}: [{self._names[first][short]}]}}"
        elif sites := self._codes_and_words():
            first, second = sites
            example = "{WORD: [CODE]}"
        else:
            return None
        return (
            f"{self._subject} {self._at(first)} but {self._at(second)}. Join those that mean the same under "
            f"{self._setting}, as in {example}. If they do differ, give them plainly different names there."
        )

    def note(self) -> str | None:
        """Return a note if a site shares none of its names. It may hold other groups, or use another language."""
        several = [site for site, own in self._names.items() if len(own) > 1]
        if len(several) < 2:
            return None
        for site in several:
            if all(len(self._sites_with[key]) == 1 for key in self._names[site]):
                other = next(other for other in several if other != site)
                return (
                    f"{self._subject} {self._at(site)} but {self._at(other)}. "
                    f"If some mean the same, join them under {self._setting}."
                )
        return None

    def _respelled(self) -> list[tuple[str, str]]:
        """Return pairs that differ only in punctuation, accents or zeros, as non-smoker and nonsmoker do."""
        has_heterozygote = any(not key.islower() and not key.isupper() and key.isalpha() for key in self._sites_with)
        groups = defaultdict[str | Decimal, list[str]](list)
        for key in self._sites_with:
            groups[_without_marks(key if has_heterozygote else caseless(key))].append(key)
        return [pair for group in groups.values() for pair in combinations(group, 2) if self._no_site_has_both(*pair)]

    def _reworded(self) -> list[tuple[str, str]]:
        """Return abbreviations and synonyms, if they account for half of the names. Fewer can be chance."""
        pairs = [pair for pair in self._lookalikes() if self._no_site_has_both(*pair)]
        return pairs if 2 * len({key for pair in pairs for key in pair}) >= len(self._sites_with) else []

    def _lookalikes(self) -> Iterator[tuple[str, str]]:
        for key in self._sites_with:
            if key.isalpha() and (len(key) > 2 or key == "no") and not _ROMAN_NUMERAL.fullmatch(key):
                starts = (key[:length] for length in range(1, min(len(key), _MAX_ABBREVIATION + 1)))
                yield from ((start, key) for start in starts if start in self._sites_with)
        for synonyms in _SYNONYMS:
            present = sorted(synonyms & self._sites_with.keys(), key=lambda key: (len(key), key))
            # Two single letters are as likely to be unrelated codes.
            yield from ((short, full) for short, full in combinations(present, 2) if len(full) > 1)

    def _codes_and_words(self) -> tuple[str, str] | None:
        """Return a site with only numbers and one with only words, unless some site holds both."""
        coded = [site for site, own in self._names.items() if all(map(_NUMBER.fullmatch, own))]
        codes = {key for site in coded for key in self._names[site]}
        words = {key for key in self._sites_with if not _NUMBER.fullmatch(key)}
        worded = [site for site, own in self._names.items() if own.keys() <= words]
        if any(own.keys() & codes and own.keys() & words for own in self._names.values()):
            return None
        return (coded[0], worded[0]) if coded and worded else None

    def _no_site_has_both(self, first: str, second: str) -> bool:
        return set(self._sites_with[first]).isdisjoint(self._sites_with[second])

    def _at(self, site: str) -> str:
        names = list(self._names[site].values())
        shown = ", ".join(map(repr, names[:_MAX_SHOWN]))
        return f"{shown}{' and more' if len(names) > _MAX_SHOWN else ''} at site {site!r}"


def _without_marks(key: str) -> str | Decimal:
    """Return a number's value, or a word without its accents and the marks that join it to the next."""
    if _NUMBER.fullmatch(key):
        return Decimal(key)
    letters = (letter for letter in unicodedata.normalize("NFD", key) if not unicodedata.combining(letter))
    return _JOINER.sub("", "".join(letters))
