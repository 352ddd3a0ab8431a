"""The `induced` method's stages: each site alone, then together. Peers move, so J need not fall."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import scipy  # which loads its slower parts when they are first used
from scipy.special import xlogy

from s2cfcm_common.arrays import Floats, Integers
from s2cfcm_common.objective.classical import squared_distances
from s2cfcm_common.protocol.messages import Clusters, InducedFinish, InducedReply, InducedRound, Receipt
from s2cfcm_coordinator.collaboration import Collaboration, capped_softmax
from s2cfcm_coordinator.graph import Graph
from s2cfcm_coordinator.plan import Census, Outcome, Phase, Plan, Step, validity
from s2cfcm_coordinator.supervision import label_noise


@dataclass(frozen=True)
class Inducing:
    census: Census
    clusters: Clusters
    centres: Floats  # (sites, clusters, features)
    graph: Graph
    prior: Floats  # (links,)
    beta: Floats
    matches: Integers | None = None  # (links, clusters): the peer's cluster for each of the hearer's
    rounds: int = 0
    converged: bool = True

    @classmethod
    def begin(cls, plan: Plan, census: Census, clusters: Clusters, start: Floats) -> Self:
        sites = len(plan.sites)
        pooled = Collaboration.pooled(plan, np.full(sites, 1 / sites), 1.0)
        return cls(census, clusters, np.tile(start, (sites, 1, 1)), pooled.graph, pooled.prior, pooled.prior)

    def requests(self, plan: Plan) -> list[InducedRound]:
        constants, requests = _constants(plan), []
        arguments = constants["supervision"], label_noise(plan.method), constants["fuzziness"]
        for site, own in enumerate(self.centres):
            links, theirs = self._links_of(site), self.centres[:0]
            if self.matches is not None:
                theirs = self.centres[self.graph.heard[links, None], self.matches[links]]
            requests.append(InducedRound(self.clusters, own, theirs, self.beta[links], *arguments))
        return requests

    def advance(self, plan: Plan, replies: Sequence[InducedReply]) -> tuple[Phase, Step]:
        graph, centres, disagreement = self.graph, self.centres.copy(), np.zeros_like(self.beta)
        for site, reply in enumerate(replies):  # a centre too thin to send stays where it was
            centres[site, reply.prototypes.clusters] = reply.prototypes.centres
            disagreement[self._links_of(site)] = reply.disagreement
        together, selectivity = self.matches is not None, _constants(plan)["selectivity"]
        beta = capped_softmax(graph, -selectivity * disagreement, self.prior, 1e300) if together else self.beta
        entropy = xlogy(beta, beta).sum() / graph.sites
        terms = {
            "unsupervised": float(np.mean([reply.unsupervised for reply in replies])),
            "semi_supervised": float(np.mean([reply.label_cost for reply in replies])),
            "collaborative": float(beta @ disagreement / graph.sites),
            "beta_entropy": float(entropy / selectivity) if together and selectivity else 0.0,
        }
        step = Step("collaborate" if together else "local", terms, together or not self.rounds, graph.influence(beta))

        state = replace(self, centres=centres, beta=beta, rounds=self.rounds + 1)
        settled = bool(((centres - self.centres) ** 2).sum(2).max() < plan.method.tolerance)
        if not settled and state.rounds < plan.method.max_rounds:
            return state, step
        state = replace(state, converged=self.converged and settled, rounds=0)
        if together or len(replies) == 1:
            return InducedFinishing(state), step
        pairs = zip(graph.hearer, graph.heard, strict=True)
        matches = [scipy.optimize.linear_sum_assignment(squared_distances(centres[i], centres[j]))[1] for i, j in pairs]
        return replace(state, matches=np.array(matches)), step

    def _links_of(self, site: int) -> Integers:
        """To the peers whose centres the site is sent: none while it works alone."""
        links = self.graph.links_of(site)
        heard: Integers = links.start + np.flatnonzero((self.prior[links] > 0) & (self.matches is not None))
        return heard


@dataclass(frozen=True)
class InducedFinishing:
    last: Inducing

    def requests(self, plan: Plan) -> list[InducedFinish]:
        return [InducedFinish(request) for request in self.last.requests(plan)]

    def advance(self, plan: Plan, replies: Sequence[Receipt]) -> tuple[Outcome, None]:
        last, sizes = self.last, np.array([reply.sizes for reply in replies])
        weights = (sizes + 1e-9)[..., None]
        centres = (last.centres * weights).sum(0) / weights.sum(0)
        outcome = Outcome(
            census=last.census,
            clusters=last.clusters,
            converged=last.converged,
            beta=last.graph.dense(last.beta),
            influence=last.graph.influence(last.beta),
            expected_influence=last.graph.influence(last.prior),
            sizes=sizes,
            centres=centres,
            chosen=dict(_constants(plan)),
            validity=validity(replies, centres),
        )
        return outcome, None


def _constants(plan: Plan) -> dict[str, float]:
    given = {name: getattr(plan.method.model, name) for name in ("supervision", "fuzziness", "selectivity")}
    return {name: 1.0 if value is None else value for name, value in given.items()}
