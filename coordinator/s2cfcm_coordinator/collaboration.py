"""Who hears whom: the collaboration matrix β, its prior and its update."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from s2cfcm_common.arrays import Flags, Floats
from s2cfcm_common.errors import InputError
from s2cfcm_common.objective.scale import listed
from s2cfcm_coordinator.plan import Plan

DISTRUST = 1e-3  # what is left of the weight of a site whose labels its peers contradict
_IGNORED = 0.25


@dataclass(frozen=True)
class Collaboration:
    """Row i of each matrix is how site i's view weighs the sites."""

    size: Floats  # ω, (sites,)
    own: Floats  # κ, (sites,)
    prior: Floats  # ρ, (sites, sites)
    beta: Floats  # β, (sites, sites)
    mixing: Floats  # W, (sites, sites)
    baseline: Floats  # b, (sites, sites)
    selectivity: float  # δ
    cap: float
    learning: bool = False

    @classmethod
    def pooled(cls, plan: Plan, size: Floats, selectivity: float) -> Self:
        """The pool stage: every view weighs the sites it hears by their size."""
        model, (given, sized) = plan.method.model, links(plan)
        heard = given * np.where(sized[:, None], size, size > 0)
        alone = heard.sum(1) == 0
        if (lost := alone & (size == 0)).any():
            raise InputError(
                f"{listed([plan.sites[site] for site in np.flatnonzero(lost)])}: too few objects to form any "
                f"cluster of {model.min_support:g} (model.min_support), and no peer to learn from. "
                "Ask for fewer clusters, or add data."
            )
        prior = _normalised(np.where(alone[:, None], given, heard))
        own = np.where(alone, 1.0, np.maximum(size, model.self_trust) * (size > 0))
        mixing = _normalised(((given > 0) | np.eye(len(size), dtype=bool)) * size)
        return cls(size, own, prior, prior, mixing, np.zeros_like(prior), selectivity, model.max_influence)

    def begin_learning(self, baseline: Floats) -> Self:
        return replace(self._with(self.prior), baseline=baseline, learning=True)

    def settled(self) -> Self:
        """With β fixed as it stands."""
        return replace(self, learning=False)

    def ignored(self) -> Flags:
        """The sites that their peers heed far less than the prior would have them."""
        heed = np.where(self.size > 0, self.size, 1e-9)
        return heed @ self.beta < _IGNORED * (heed @ self.prior)

    def learn(self, fit: Floats) -> Self:
        """The β that minimises J, given each view's fit F to each site."""
        if not self.learning or not self.selectivity:
            return self
        return self._with(capped_softmax(-self.selectivity * (fit - self.baseline), self.prior, self.cap))

    def terms(self, fit: Floats, label_cost: Floats, shrinkage: Floats) -> dict[str, float]:
        """J, term by term. `label_cost` is the labels' part of each site's own fit."""
        weighted = self.size[:, None] * self.mixing * (fit - self.baseline)
        supervised = float(self.size * np.diag(self.mixing) @ label_cost)
        ratio = np.divide(self.beta, self.prior, out=np.ones_like(self.beta), where=self.beta > 0)
        divergence = float(self.size * (1 - self.own) @ (self.beta * np.log(ratio)).sum(1))
        return {
            "unsupervised": float(np.trace(weighted)) - supervised,
            "semi_supervised": supervised,
            "collaborative": float(weighted.sum() - np.trace(weighted)),
            "beta_entropy": divergence / self.selectivity if self.selectivity else 0.0,
            "shrinkage": float(self.size @ shrinkage),
        }

    def hearers(self) -> Floats:
        """Row j: the share that each view has in site j's update. A site that no view hears uses its own."""
        weights = (self.size[:, None] * self.mixing).T
        return _normalised(weights + np.diag(~weights.any(1)))

    def hears(self) -> Flags:
        """Row i: the sites that site i's view may draw on at all."""
        return ((self.prior > 0) & (self.own < 1)[:, None]) | np.eye(len(self.own), dtype=bool)

    def _with(self, beta: Floats) -> Self:
        return replace(self, beta=beta, mixing=np.diag(self.own) + (1 - self.own)[:, None] * beta)


def capped_softmax(evidence: Floats, prior: Floats, cap: float) -> Floats:
    """Row by row, prior × exp(evidence) scaled to sum to 1, with what passes cap × prior shared out."""
    ceiling, full = cap * prior, prior == 0
    while True:
        logits = np.where(full, -np.inf, evidence)
        top = logits.max(1, keepdims=True)
        free = _normalised(prior * np.exp(logits - np.where(np.isfinite(top), top, 0)))
        room = np.maximum(1 - (ceiling * full).sum(1, keepdims=True), 0)
        beta: Floats = np.where(full, ceiling, room * free)
        if not (over := beta > ceiling).any():
            return beta
        full = full | over


def links(plan: Plan) -> tuple[Floats, Floats]:
    """The `peers` setting as a matrix, and which of its rows are to be scaled by the sites' sizes."""
    peers, count = plan.method.model.peers, len(plan.sites)
    given, sized = np.ones((count, count)), np.ones(count)
    if isinstance(peers, list):
        if [len(row) for row in peers] != [count] * count:
            raise InputError(f"model.peers: a matrix needs {count} rows of {count} numbers, one for each site.")
        given, sized = np.array(peers, np.float64), np.zeros(count)
    elif peers:
        places = {site: place for place, site in enumerate(plan.sites)}
        if unknown := sorted({*peers, *(peer for row in peers.values() for peer in row)} - places.keys()):
            raise InputError(f"model.peers: no site is named {listed(unknown)}. The sites: {listed(plan.sites)}.")
        for site, row in peers.items():
            weights = row if isinstance(row, Mapping) else dict.fromkeys(row, 1.0)
            given[places[site]] = [weights.get(peer, 0.0) for peer in plan.sites]
            sized[places[site]] = not isinstance(row, Mapping)
    np.fill_diagonal(given, 0)
    return given, sized


def _normalised(rows: Floats) -> Floats:
    totals = rows.sum(1, keepdims=True)
    shares: Floats = np.divide(rows, totals, out=np.zeros(rows.shape), where=totals > 0)
    return shares
