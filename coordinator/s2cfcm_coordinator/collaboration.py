"""The collaboration matrix β: its prior, its update, its terms of J, and the stages that learn it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import rel_entr

from s2cfcm_common.arrays import Floats, Integers
from s2cfcm_common.errors import InputError
from s2cfcm_common.names import listed
from s2cfcm_common.queries.algorithms import Step
from s2cfcm_common.settings.method import Method
from s2cfcm_coordinator.graph import Graph
from s2cfcm_coordinator.plan import Plan

DISTRUST = 1e-3  # what is left of the weight of a site whose labels its peers contradict


@dataclass(frozen=True)
class Collaboration:
    """A site's *view* is its own model. Link (i, j) of each matrix is the weight of site j in site i's view."""

    graph: Graph
    size: Floats  # ω, (sites,)
    own: Floats  # κ, (sites,)
    prior: Floats  # ρ, (links,)
    beta: Floats  # β, (links,)
    mixing: Floats  # W, (links,)
    baseline: Floats  # b, (sites,): the same for all links from a site
    selectivity: float  # δ
    cap: float
    learning: bool = False

    @classmethod
    def pooled(cls, plan: Plan, size: Floats, selectivity: float) -> Self:
        """The pool stage: every view weighs its peers by their size."""
        model = plan.method.model
        graph = Graph.of(plan)
        theirs = size[graph.source]
        weights = graph.given * np.where(graph.sized[graph.target], theirs, theirs > 0)
        alone = graph.by_target(weights) == 0
        if (lost := alone & (size == 0)).any():
            raise InputError(
                f"{listed([plan.sites[site] for site in np.flatnonzero(lost)])}: too few objects to form any "
                f"cluster of {model.min_support:g} (model.min_support), and no peer to learn from. "
                "Ask for fewer clusters, or add data."
            )
        prior = graph.shares(np.where(alone[graph.target], graph.given, weights))
        own = np.where(alone, 1.0, np.where(size > 0, np.maximum(size, model.self_trust), 0))
        baseline = np.zeros(graph.sites)
        return cls(graph, size, own, prior, prior, graph.shares(theirs), baseline, selectivity, model.max_influence)

    def within(self, families: Sequence[Integers]) -> Self:
        """Return a copy whose prior gives almost no weight to peers outside a site's family."""
        graph = self.graph
        family = np.full(graph.sites, -1)
        for number, sites in enumerate(families):
            family[sites] = number
        crossing = (family[graph.target] >= 0) & (family[graph.target] != family[graph.source])
        return replace(self, prior=graph.shares(np.where(crossing, DISTRUST**2, 1) * self.prior))

    def begin_learning(self, baseline: Floats) -> Self:
        return replace(self._with(self.prior), baseline=baseline, learning=True)

    def settled(self) -> Self:
        """Return a copy whose β no longer changes."""
        return replace(self, learning=False)

    def learn(self, fit: Floats) -> Self:
        """The β that minimises J, given the loss F of each link's view on its source site's data."""
        if not self.learning or not self.selectivity:
            return self
        evidence = self.selectivity * (self.baseline[self.graph.source] - fit)
        return self._with(capped_softmax(self.graph, evidence, self.prior, self.cap))

    def terms(self, fit: Floats, label_cost: Floats, shrinkage: Floats) -> dict[str, float]:
        """J, term by term. `label_cost` is the labels' part of each site's own fit."""
        graph = self.graph
        weighted = self._weights * (fit - self.baseline[graph.source])
        own = float(weighted[graph.own].sum())
        supervised = float(self._weights[graph.own] @ label_cost)
        return {
            "unsupervised": own - supervised,
            "semi_supervised": supervised,
            "collaborative": float(weighted.sum()) - own,
            "beta_entropy": self._divergence / self.selectivity if self.selectivity else 0.0,
            "shrinkage": float(self.size @ shrinkage),
        }

    @cached_property
    def data_weights(self) -> Floats:
        """(sites,): the weight that each site's data has in J."""
        return self.graph.by_source(self._weights)

    @cached_property
    def view_shares(self) -> Floats:
        """(links,): the share that view i has in site j's update. A site that is in no view uses its own."""
        unused = self.data_weights == 0
        view_shares: Floats = self._weights / np.where(unused, 1, self.data_weights)[self.graph.source]
        view_shares[self.graph.own[unused]] += 1
        return view_shares

    def for_views(self, stack: Floats) -> Floats:
        """For each view, the W-weighted mean of something that each site has."""
        mixed: Floats = self.graph.matrix(self.mixing) @ stack.reshape(len(stack), -1)
        return mixed.reshape(stack.shape)

    def for_sites(self, stack: Floats) -> Floats:
        """For each site, the mean of something that each view has, weighted by its share there."""
        mixed: Floats = self.graph.matrix(self.view_shares).T @ stack.reshape(len(stack), -1)
        return mixed.reshape(stack.shape)

    @cached_property
    def _weights(self) -> Floats:
        return self.size[self.graph.target] * self.mixing

    @cached_property
    def _divergence(self) -> float:
        divergences = self.graph.by_target(rel_entr(self.beta, self.prior))
        return float(self.size * (1 - self.own) @ divergences)

    def _with(self, beta: Floats) -> Self:
        mixing = (1 - self.own)[self.graph.target] * beta
        mixing[self.graph.own] = self.own
        return replace(self, beta=beta, mixing=mixing)


@dataclass(frozen=True)
class Stage:
    """A stage of descent on J. It ends when J stops falling, or at `max_rounds`."""

    name: str
    rounds: int = 0
    objective: float = math.inf  # of the last round, if the next is comparable with it
    over: bool = False
    converged: bool = True  # false once any stage has run out of rounds

    def after(self, terms: dict[str, float], influence: Floats, method: Method) -> tuple[Self, Step]:
        step = Step(self.name, terms, self.objective == math.inf, influence)
        objective = step.objective
        rounds = self.rounds + 1
        settled = self.objective - objective < method.tolerance
        exhausted = not settled and rounds >= method.max_rounds
        converged = self.converged and not exhausted
        return type(self)(self.name, rounds, objective, settled or exhausted, converged), step

    def then(self, name: str) -> Self:
        return type(self)(name, converged=self.converged)


def capped_softmax(graph: Graph, evidence: Floats, prior: Floats, cap: float) -> Floats:
    """For each target, prior × exp(evidence) scaled to sum to 1, with what passes cap × prior shared out."""
    ceiling = cap * prior
    full = prior == 0
    while True:
        logits = np.where(full, -1e300, evidence)
        top = np.maximum.reduceat(logits, graph.starts[:-1])
        free = graph.shares(prior * np.exp(logits - top[graph.target]))
        room = np.maximum(1 - graph.by_target(np.where(full, ceiling, 0)), 0)
        beta: Floats = np.where(full, ceiling, room[graph.target] * free)
        over = beta > ceiling
        if not over.any():
            return beta
        full = full | over
