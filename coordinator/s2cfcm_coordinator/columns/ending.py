"""After the stages: a round of detail, the blend, and each site's own model of the result."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from s2cfcm_common.arrays import Flags, Floats, Integers
from s2cfcm_common.kernels import consensus
from s2cfcm_common.objective.validity import ValiditySums
from s2cfcm_common.protocol.messages import ColumnsFinish, ColumnsRound, Memberships, Receipt
from s2cfcm_common.settings.method import MOST_CLUSTERS
from s2cfcm_coordinator.columns import blending
from s2cfcm_coordinator.columns.partitions import Agreement
from s2cfcm_coordinator.columns.population import content_keys
from s2cfcm_coordinator.driver import Algorithm, Exchange
from s2cfcm_coordinator.plan import Outcome, Plan, Standing, validity

_PARTS = 4
_DETAIL_WEIGHT = 0.5
_HIDDEN_ONE_IN = 4
_LEAST_HIDDEN = 3
_BETTER_THAN_CHANCE = 0.1


def finish(plan: Plan, agreement: Agreement, converged: bool) -> Algorithm[Outcome]:
    problem, collaboration = agreement.problem, agreement.collaboration
    classes = len(problem.census.classes)
    standings: tuple[Standing, ...] = ()
    if plan.method.model.prototypes != 1 and problem.supervision and 1 < classes == len(problem.clusters.classes):
        detail = _Detail(agreement)
        results, standings = detail.blend((yield Exchange(detail.requests(plan))))
    else:
        results = tuple(agreement.partitions(np.eye(len(plan.sites))))
    requests = [
        ColumnsFinish(problem.clusters, problem.request(site, result, 1.0, float(agreement.heard.anchor[site])), shares)
        for site, (result, shares) in enumerate(zip(results, agreement.shares, strict=True))
    ]
    replies: Sequence[Receipt] = yield Exchange(requests)
    sums = [
        ValiditySums(float(objects), own.entropy, own.squares, own.scatter)
        for objects, own in zip(problem.census.objects, replies, strict=True)
    ]
    return Outcome(
        census=problem.census,
        clusters=problem.clusters,
        converged=converged,
        beta=collaboration.graph.dense(collaboration.beta),
        influence=collaboration.graph.influence(collaboration.beta),
        expected_influence=collaboration.graph.influence(collaboration.prior),
        sizes=np.array([reply.sizes for reply in replies]),
        centres=np.empty((len(problem.clusters.classes), 0)),
        chosen={
            "supervision": problem.supervision,
            "fuzziness": problem.fuzziness,
            "selectivity": collaboration.selectivity,
            "shrinkage": problem.shrinkage,
            "metric": problem.metric,
        },
        standings=standings,
        validity=validity(sum(sums[1:], sums[0]), None),
    )


@dataclass(frozen=True)
class _Detail:
    """Each site describes the objects by several prototypes a class, fitted to the labels alone."""

    agreement: Agreement

    def hidden(self) -> Flags:
        """Labels kept from this round, to measure what each site gains and gives."""
        labels, codes = self.agreement.problem.population.labels, self.agreement.heard.codes
        hidden = np.zeros(len(labels), bool)
        for label in np.unique(labels[labels >= 0]):
            members = np.flatnonzero(labels == label)
            places = np.unique(content_keys(list(codes[:, members])), return_inverse=True)[1]
            hidden[members] = places % _HIDDEN_ONE_IN == _HIDDEN_ONE_IN - 1
        return hidden if hidden.sum() >= _LEAST_HIDDEN else np.zeros_like(hidden)

    def requests(self, plan: Plan) -> list[ColumnsRound]:
        problem, labels = self.agreement.problem, self.agreement.problem.population.labels
        shown = (labels >= 0) & ~self.hidden()
        targets = ((labels[:, None] == problem.clusters.classes) & shown[:, None]).astype(np.float32)
        parts = min(plan.method.model.prototypes or _PARTS, MOST_CLUSTERS // targets.shape[1])
        heard, weights = self.agreement.heard, shown / shown.sum()
        requests = []
        for site, anchor in enumerate(heard.anchor.tolist()):
            held = problem.population.objects_at(site)
            own = 1 if heard.coarse[site] else parts  # more would tell too much of a site with so few features
            requests.append(
                ColumnsRound(targets[held], weights[held], 1.0, anchor, problem.shrinkage, problem.metric, own)
            )
        return requests

    def blend(self, replies: Sequence[Memberships]) -> tuple[tuple[Floats, ...], tuple[Standing, ...]]:
        """Each site's final memberships, and its standing."""
        agreement, population = self.agreement, self.agreement.problem.population
        heard, circles = agreement.heard, agreement.collaboration.circles()
        likely = agreement.partitions(agreement.collaboration.size[None])[0].argmax(1)
        broad, fine = [], []
        for site, (reply, held) in enumerate(zip(replies, population.held, strict=True)):
            broad.append(blending.View.of(heard.codes[site], heard.step[site], held, likely))
            detail = population.spread(site, reply.codes)
            fine.append(blending.View.of(detail, _DETAIL_WEIGHT * reply.step, held, likely))
        blends = dict.fromkeys(circles, np.empty(0, np.float32))
        for circle in blends:
            views = [view for site in circle for view in (broad[site], fine[site])]
            blends[circle] = blending.blend(views, population.labels, likely, heard.codes.shape[2])
        self._keep_labels(blends)
        return tuple(blends[circle] for circle in circles), self._standings(fine, likely)

    def _keep_labels(self, blends: Mapping[tuple[int, ...], Floats]) -> None:
        """Labelled objects take the mean of the circle's partitions instead."""
        agreement, labels = self.agreement, self.agreement.problem.population.labels
        labelled, circles = labels >= 0, np.zeros((len(blends), len(agreement.shares)))
        for row, circle in zip(circles, blends, strict=True):
            row[list(circle)] = 1 / len(circle)
        codes = np.ascontiguousarray(agreement.heard.codes[:, labelled])
        for blend, means in zip(
            blends.values(), consensus.blended(codes, labels[labelled], agreement.rule, circles), strict=True
        ):
            blend[labelled] = means

    def _standings(self, fine: list[blending.View], likely: Integers) -> tuple[Standing, ...]:
        hidden, labels = self.hidden(), self.agreement.problem.population.labels
        if not hidden.any() or len(fine) == 1:
            return ()
        together, alone, without = blending.held_out_accuracies(fine, labels, likely, hidden)
        # β alone is no verdict here: it measures agreement, and a sound site may know other things.
        chance = np.bincount(labels[hidden]).max() / hidden.sum()
        suspect = self.agreement.collaboration.ignored() & (np.array(alone) < chance + _BETTER_THAN_CHANCE)
        tested = min(int(hidden.sum()), blending.MOST_TESTED)
        return tuple(
            Standing(bool(doubted), tested, own, together, together - rest)
            for doubted, own, rest in zip(suspect, alone, without, strict=True)
        )
