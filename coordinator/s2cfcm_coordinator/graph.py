"""The graph of peers. Everything about pairs of sites is a vector over its links, so a sparse graph costs little."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array

from s2cfcm_common.arrays import Flags, Floats, Integers
from s2cfcm_common.errors import InputError
from s2cfcm_common.names import listed
from s2cfcm_coordinator.plan import Plan

MAX_INDUCING = 200  # peers of one site
_SPARSE = 1 / 16  # of all pairs; with more links, dense products are quicker
_LINKS_AT_ONCE = 1024


@dataclass(frozen=True)
class Graph:
    """Links (i, j), by which target i learns from source j, in order of i and then j. Each site has one to itself."""

    starts: Integers  # (sites + 1,): where each site's links begin
    source: Integers  # j, (links,)
    given: Floats  # (links,): the weights in `peers`, and 0 for a site's own link
    sized: Flags  # (sites,): whose weights are to be scaled by their peers' sizes

    @classmethod
    def of(cls, plan: Plan) -> Self:
        count = len(plan.sites)
        rows = [(np.arange(count), np.ones(count))] * count
        sized = np.ones(count, bool)
        for site, (weights, by_size) in _given_rows(plan).items():
            sources = sorted({site, *(peer for peer, weight in weights.items() if weight)})
            rows[site] = np.array(sources), np.array([weights.get(peer, 0.0) for peer in sources])
            sized[site] = by_size
        starts = np.cumsum([0, *(len(sources) for sources, _ in rows)])
        links, given = map(np.concatenate, zip(*rows, strict=True))
        graph = cls(starts, links, given, sized)
        graph.given[graph.own] = 0
        if plan.method.method == "induced" and (most := int(np.diff(starts).max()) - 1) > MAX_INDUCING:
            raise InputError(
                f"With method: induced, a site passes over its table for each peer, so it may have {MAX_INDUCING} "
                f"at most, not {most:,}. List fewer under model.peers, or use method: joint."
            )
        return graph

    @property
    def sites(self) -> int:
        return len(self.sized)

    @cached_property
    def target(self) -> Integers:
        """i, (links,)."""
        return np.repeat(np.arange(self.sites), np.diff(self.starts))

    @cached_property
    def own(self) -> Integers:
        """(sites,): each site's link to itself."""
        return np.flatnonzero(self.target == self.source)

    def by_target(self, values: Floats) -> Floats:
        """Σ_j, for each i."""
        return np.add.reduceat(values, self.starts[:-1])

    def by_source(self, values: Floats) -> Floats:
        """Σ_i, for each j."""
        return np.asarray(np.bincount(self.source, values, self.sites), np.float64)

    def shares(self, values: Floats) -> Floats:
        """Scaled so that each target's sum to 1, unless all are 0."""
        totals = self.by_target(values)
        return values / np.where(totals > 0, totals, 1)[self.target]

    def matrix(self, values: Floats) -> Any:
        """(sites, sites), to multiply by: an array, or a sparse one."""
        if self._sparse:
            return csr_array((values, self.source, self.starts), (self.sites, self.sites))
        return self.dense(values)

    def dense(self, values: Floats) -> Floats:
        if len(values) == self.sites**2:
            return values.reshape(self.sites, self.sites)
        square = np.zeros((self.sites, self.sites))
        square[self.target, self.source] = values
        return square

    def products(self, targets: Floats, sources: Floats) -> Floats:
        """For each link (i, j), the dot product of row i of one and row j of the other."""
        if not self._sparse:
            square: Floats = targets @ sources.T
            return square.ravel() if square.size == len(self.source) else square[self.target, self.source]
        parts = (slice(at, at + _LINKS_AT_ONCE) for at in range(0, len(self.source), _LINKS_AT_ONCE))
        return np.concatenate([np.vecdot(targets[self.target[part]], sources[self.source[part]]) for part in parts])

    def influence(self, beta: Floats) -> Floats:
        """The mean β that each site gets from the others."""
        return self.by_source(beta) / max(1, self.sites - 1)

    @property
    def _sparse(self) -> bool:
        return len(self.source) < _SPARSE * self.sites**2


def _given_rows(plan: Plan) -> dict[int, tuple[dict[int, float], bool]]:
    """For each site that `peers` speaks of: its peers' weights, and whether they came as a plain list of names."""
    peers = plan.method.model.peers or {}
    count = len(plan.sites)
    if isinstance(peers, list):
        if [len(row) for row in peers] != [count] * count:
            raise InputError(f"model.peers: a matrix needs {count} rows of {count} numbers, one for each site.")
        return {site: (dict(enumerate(row)), False) for site, row in enumerate(peers)}
    places = {site: place for place, site in enumerate(plan.sites)}
    if unknown := sorted({*peers, *(peer for row in peers.values() for peer in row)} - places.keys()):
        raise InputError(f"model.peers: no site is named {listed(unknown)}. The sites: {listed(plan.sites)}.")
    rows = {}
    for site, row in peers.items():
        weights = row if isinstance(row, Mapping) else dict.fromkeys(row, 1.0)
        rows[places[site]] = {places[peer]: weight for peer, weight in weights.items()}, isinstance(row, list)
    return rows
