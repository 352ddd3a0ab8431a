"""The coordinator's end of blind sums: it adds the sites' parts, and hands each site the rows that it holds.

The pairwise masks cancel in the sum. One more mask remains, which only the sites can remove.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from s2cfcm_common.arrays import Integers
from s2cfcm_common.privacy import masks
from s2cfcm_common.protocol.columns import ColumnsRequest, Part, Summed, Total, chained_digest
from s2cfcm_common.protocol.messages import is_set_up
from s2cfcm_coordinator.aggregation import nonsense
from s2cfcm_coordinator.columns.population import MatchedIds
from s2cfcm_coordinator.driver import Algorithm, Exchange

NO_TOTAL = Total(np.empty((0, 0), np.uint64))


@dataclass(frozen=True)
class Added:
    """A sum as the journal holds it."""

    words: Integers  # (rows, words)
    parts: tuple[Part, ...]  # less their masked words


class BlindAggregator:
    """Every request of a columns run passes through here, since the masks are keyed by all that a site was sent."""

    def __init__(self, sites: int) -> None:
        self.sites = sites
        self._chains = [b""] * sites

    def ask(self, requests: Sequence[ColumnsRequest]) -> Algorithm[Sequence[Any]]:
        """Each site's own reply."""
        context = hashlib.sha256(self._digests(requests)).digest()
        replies: Sequence[Any] = yield Exchange(requests, digest=context)
        return replies

    def add(self, requests: Sequence[Summed], rows: int) -> Algorithm[tuple[Total, tuple[Part, ...]]]:
        """The sum of the sites' parts, with all of its rows."""
        digests = self._digests(requests)
        context = hashlib.sha256(digests).digest()
        keyed = [replace(request, digests=digests) for request in requests]
        added: Added = yield Exchange(keyed, partial(_added, rows), context)
        return Total(added.words, max(rows, 1), context), added.parts

    def _digests(self, requests: Sequence[ColumnsRequest]) -> bytes:
        digests = list(map(chained_digest, self._chains, requests))
        if is_set_up(requests[0]):
            self._chains = digests
        return b"".join(digests)


def rows_held(total: Total, population: MatchedIds, site: int) -> Total:
    """Return the rows of a total that belong to this site's objects."""
    if total is NO_TOTAL or population.holds_all(site):
        return total
    return replace(total, words=total.words[np.sort(population.places[site])])


def _added(rows: int, parts: Sequence[Part]) -> Added:
    size = len(parts[0].masked)
    if any(len(part.masked) != size for part in parts) or not size or (size - 1) % rows:
        raise nonsense("The sites' parts of a sum differ in length")
    words = parts[0].masked.astype(np.uint64)
    for part in parts[1:]:
        words += part.masked.view(np.uint64)
    if masks.checksum(words[:-1]) != words[-1]:
        raise nonsense("The sites' masked sums do not add up")
    unmasked = tuple(replace(part, masked=np.empty(0, np.uint64)) for part in parts)
    return Added(words[:-1].reshape(rows, (size - 1) // rows), unmasked)
