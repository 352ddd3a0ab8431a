"""After the stages: a round of detail, the blend, and each site's own model of the result."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from s2cfcm_common.arrays import Flags, Floats
from s2cfcm_common.protocol.messages import ColumnsFinish, ColumnsRound, Memberships, Receipt
from s2cfcm_common.settings.method import MOST_CLUSTERS
from s2cfcm_coordinator.columns import blending
from s2cfcm_coordinator.columns.partitions import Agreement
from s2cfcm_coordinator.columns.population import content_keys
from s2cfcm_coordinator.plan import Outcome, Phase, Plan, Standing, influence, validity

_PARTS = 4
_DETAIL_WEIGHT = 0.5
_HIDDEN_ONE_IN = 4
_LEAST_HIDDEN = 3
_BETTER_THAN_CHANCE = 0.1


def ending(plan: Plan, agreement: Agreement, converged: bool) -> Phase:
    problem = agreement.problem
    classes = len(problem.census.classes)
    if plan.method.model.prototypes == 1 or not problem.supervision or not 1 < classes == len(problem.clusters.classes):
        return Finishing(agreement, converged)
    return Detailing(agreement, converged)


@dataclass(frozen=True)
class Detailing:
    """Each site describes the objects by several prototypes a class, fitted to the labels alone."""

    agreement: Agreement
    converged: bool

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
        return [
            # More prototypes would tell too much of a site with so few features.
            ColumnsRound(
                targets[held], weights[held], 1.0, anchor, problem.shrinkage, problem.metric, 1 if coarse else parts
            )
            for held, anchor, coarse in zip(problem.population.held, heard.anchor.tolist(), heard.coarse, strict=True)
        ]

    def advance(self, plan: Plan, replies: Sequence[Memberships]) -> tuple[Phase, None]:
        agreement, population = self.agreement, self.agreement.problem.population
        collaboration, heard, labels = agreement.collaboration, agreement.heard, population.labels
        likely = agreement.partitions(collaboration.size[None])[0].argmax(1)
        broad, fine = [], []
        for site, (reply, held) in enumerate(zip(replies, population.held, strict=True)):
            detail = np.zeros((len(labels), reply.codes.shape[1]), np.uint8)
            detail[held] = reply.codes
            broad.append(blending.View.of(heard.codes[site], heard.step[site], held, likely))
            fine.append(blending.View.of(detail, _DETAIL_WEIGHT * reply.step, held, likely))
        circles, circle_of = np.unique(collaboration.hears(), axis=0, return_inverse=True)
        blends = []
        for circle in circles:
            views = [view for site in np.flatnonzero(circle) for view in (broad[site], fine[site])]
            blends.append(blending.blend(views, labels, likely, heard.codes.shape[2]))
            blends[-1][labels >= 0] = agreement.partitions(circle[None] / circle.sum())[0][labels >= 0]

        standings: tuple[Standing, ...] = ()
        if (hidden := self.hidden()).any() and len(fine) > 1:

            def accuracy(views: list[blending.View]) -> float:
                return blending.held_out_accuracy(views, labels, likely, hidden)

            together, alone = accuracy(fine), np.array([accuracy([own]) for own in fine])
            without = [accuracy([view for view in fine if view is not own]) for own in fine]
            # β alone is no verdict here: it measures agreement, and a sound site may know other things.
            chance = np.bincount(labels[hidden]).max() / hidden.sum()
            suspect = collaboration.ignored() & (alone < chance + _BETTER_THAN_CHANCE)
            tested = min(int(hidden.sum()), blending.MOST_TESTED)
            standings = tuple(
                Standing(bool(doubted), tested, float(own), together, together - rest)
                for doubted, own, rest in zip(suspect, alone, without, strict=True)
            )
        return Finishing(agreement, self.converged, tuple(blends[circle] for circle in circle_of), standings), None


@dataclass(frozen=True)
class Finishing:
    agreement: Agreement
    converged: bool
    blends: tuple[Floats, ...] = ()  # for each site, if there was a blend
    standings: tuple[Standing, ...] = ()

    def requests(self, plan: Plan) -> list[ColumnsFinish]:
        agreement, problem = self.agreement, self.agreement.problem
        results = self.blends or agreement.partitions(np.eye(len(plan.sites)))
        return [
            ColumnsFinish(
                problem.clusters, problem.request(site, result, 1.0, float(agreement.heard.anchor[site])), shares
            )
            for site, (result, shares) in enumerate(zip(results, agreement.shares, strict=True))
        ]

    def advance(self, plan: Plan, replies: Sequence[Receipt]) -> tuple[Outcome, None]:
        problem, collaboration = self.agreement.problem, self.agreement.collaboration
        outcome = Outcome(
            census=problem.census,
            clusters=problem.clusters,
            converged=self.converged,
            beta=collaboration.beta,
            expected_influence=influence(collaboration.prior),
            sizes=np.array([reply.sizes for reply in replies]),
            centres=np.empty((len(problem.clusters.classes), 0)),
            chosen={
                "supervision": problem.supervision,
                "fuzziness": problem.fuzziness,
                "selectivity": collaboration.selectivity,
                "shrinkage": problem.shrinkage,
                "metric": problem.metric,
            },
            standings=self.standings,
            validity=validity(replies, None),
        )
        return outcome, None
