"""The `induced` method's stages: each site alone, then together. Peers move, so J need not fall."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.optimize import linear_sum_assignment

from s2cfcm_common.arrays import Flags, Floats, Integers
from s2cfcm_common.objective.classical import squared_distances
from s2cfcm_common.protocol.messages import Clusters, InducedFinish, InducedReply, InducedRound, Receipt
from s2cfcm_coordinator.collaboration import Collaboration, capped_softmax
from s2cfcm_coordinator.plan import Census, Outcome, Phase, Plan, Step, influence, validity
from s2cfcm_coordinator.supervision import label_noise


@dataclass(frozen=True)
class Inducing:
    census: Census
    clusters: Clusters
    centres: Floats  # (sites, clusters, features)
    prior: Floats  # (sites, sites)
    beta: Floats
    matches: Integers | None = None  # (sites, sites, clusters): site i's cluster c is peer j's matches[i, j, c]
    rounds: int = 0
    converged: bool = True

    @classmethod
    def begin(cls, plan: Plan, census: Census, clusters: Clusters, start: Floats) -> Self:
        sites = len(plan.sites)
        prior = Collaboration.pooled(plan, np.full(sites, 1 / sites), 1.0).prior
        return cls(census, clusters, np.tile(start, (sites, 1, 1)), prior, prior)

    def requests(self, plan: Plan) -> list[InducedRound]:
        constants, requests = _constants(plan), []
        for site, own in enumerate(self.centres):
            peers = np.flatnonzero(self._heard[site])
            theirs = (
                self.centres[:0] if self.matches is None else self.centres[peers[:, None], self.matches[site, peers]]
            )
            arguments = constants["supervision"], label_noise(plan.method), constants["fuzziness"]
            requests.append(InducedRound(self.clusters, own, theirs, self.beta[site, peers], *arguments))
        return requests

    def advance(self, plan: Plan, replies: Sequence[InducedReply]) -> tuple[Phase, Step]:
        centres, disagreement, selectivity = (
            self.centres.copy(),
            np.zeros_like(self.beta),
            _constants(plan)["selectivity"],
        )
        for site, reply in enumerate(replies):  # a centre too thin to send stays where it was
            centres[site, reply.prototypes.clusters] = reply.prototypes.centres
            disagreement[site, self._heard[site]] = reply.disagreement
        together = self.matches is not None
        beta = capped_softmax(-selectivity * disagreement, self.prior, 1e300) if together else self.beta
        entropy = (beta * np.log(np.where(beta > 0, beta, 1))).sum(1).mean()
        terms = {
            "unsupervised": float(np.mean([reply.unsupervised for reply in replies])),
            "semi_supervised": float(np.mean([reply.label_cost for reply in replies])),
            "collaborative": float((beta * disagreement).sum(1).mean()),
            "beta_entropy": float(entropy / selectivity) if together and selectivity else 0.0,
        }
        step = Step("collaborate" if together else "local", terms, together or not self.rounds, influence(beta))

        state = replace(self, centres=centres, beta=beta, rounds=self.rounds + 1)
        settled = bool(((centres - self.centres) ** 2).sum(2).max() < plan.method.tolerance)
        if not settled and state.rounds < plan.method.max_rounds:
            return state, step
        state = replace(state, converged=self.converged and settled, rounds=0)
        if together or len(replies) == 1:
            return InducedFinishing(state), step
        matches = [[linear_sum_assignment(squared_distances(own, other))[1] for other in centres] for own in centres]
        return replace(state, matches=np.array(matches)), step

    @property
    def _heard(self) -> Flags:
        heard: Flags = (self.prior > 0) & (self.matches is not None)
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
        return Outcome(
            last.census,
            last.clusters,
            last.converged,
            last.beta,
            influence(last.prior),
            sizes,
            centres,
            dict(_constants(plan)),
            (),
            validity(replies, centres),
        ), None


def _constants(plan: Plan) -> dict[str, float]:
    given = {name: getattr(plan.method.model, name) for name in ("supervision", "fuzziness", "selectivity")}
    return {name: 1.0 if value is None else value for name, value in given.items()}
