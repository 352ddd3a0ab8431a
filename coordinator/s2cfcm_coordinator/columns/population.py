"""The objects of all sites, matched by their pseudonyms."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from s2cfcm_common.arrays import Flags, Integers
from s2cfcm_common.errors import InputError
from s2cfcm_common.protocol.columns import Rows

_MIN_OVERLAP = 0.05


@dataclass(frozen=True)
class MatchedIds:
    """The rows of a sum. They are grouped by who holds them, so that a site's places tell it of no other's ids."""

    count: int
    places: tuple[Integers, ...]  # for each site, its objects' rows in the order of their pseudonyms

    @classmethod
    def match(cls, ids: Sequence[Integers]) -> Self:
        if all(np.array_equal(own, ids[0]) for own in ids):
            return cls(len(ids[0]), (np.arange(len(ids[0]), dtype=np.int32),) * len(ids))
        everyone = np.unique(np.concatenate(ids))
        places = [np.searchsorted(everyone, own) for own in ids]
        held = np.zeros((len(ids), len(everyone)), bool)
        for row, own in zip(held, places, strict=True):
            row[own] = True
        ranks = np.argsort(np.lexsort(np.packbits(held, axis=0))).astype(np.int32)
        return cls(len(everyone), tuple(ranks[own] for own in places))

    def require_overlap(self, sites: Sequence[str]) -> None:
        counts = np.array([len(places) for places in self.places])
        for site, name in enumerate(sites):
            shared = np.count_nonzero(self.holders(site) > 1)
            if shared < _MIN_OVERLAP * min(counts[site], np.delete(counts, site).max(initial=0)):
                raise InputError(
                    f"Almost no overlap: only {shared:,} of the {counts[site]:,} ids at site {name!r} occur at "
                    "any other site. Check that schema.id names the same ids, spelled alike (007 is not 7), and "
                    "that all sites have the same id secret. For sites with different objects, use layout: rows."
                )

    def rows(self, site: int) -> Rows:
        return Rows(self.count, self.places[site])

    def holds_all(self, site: int) -> bool:
        return len(self.places[site]) == self.count

    def holders(self, site: int) -> Integers:
        """How many sites hold each of this one's objects."""
        return self._holders[self.places[site]]

    def counted(self, site: int) -> Flags:
        """The objects that this site counts on the federation's behalf: those that no earlier site holds."""
        counted: Flags = self._first_holders[self.places[site]] == site
        return counted

    def notes(self, sites: Sequence[str]) -> list[str]:
        return [
            f"{name}: Holds {len(self.places[site]):,} of the {self.count:,} objects, and abstains on the rest."
            for site, name in enumerate(sites)
            if not self.holds_all(site)
        ]

    @cached_property
    def _holders(self) -> Integers:
        holders = np.zeros(self.count, np.int32)
        for own in self.places:
            holders[own] += 1
        return holders

    @cached_property
    def _first_holders(self) -> Integers:
        first = np.zeros(self.count, np.int16)
        for site in reversed(range(len(self.places))):
            first[self.places[site]] = site
        return first
