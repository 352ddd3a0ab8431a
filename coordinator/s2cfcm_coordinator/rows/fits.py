"""One design's descent in the rows layout. Each update is the exact minimiser of J in its block."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from s2cfcm_common.arrays import Flags, Floats, Integers
from s2cfcm_common.objective import gaussian, views
from s2cfcm_common.protocol.messages import Design, Scoring, Summed, Trial
from s2cfcm_coordinator.collaboration import Collaboration
from s2cfcm_coordinator.plan import Census
from s2cfcm_coordinator.rows.designs import Founding, Recipe
from s2cfcm_coordinator.rows.likeness import sites_alike


@dataclass(frozen=True)
class Problem:
    """What stays fixed through the rounds."""

    census: Census
    founding: Founding
    trusted: Flags  # (sites,): whose labels the others do not contradict
    recipes: tuple[Recipe, ...]
    weighings: Integers  # (recipes,): which of the sites' weighings each uses
    variances: Floats  # (recipes,): about each one's start
    second: Floats  # (weighings, sites, features, features)
    fuzziness: float

    @property
    def objects(self) -> Floats:
        return self.census.objects[:, None].astype(np.float64)

    def suspect(self, collaboration: Collaboration) -> Flags:
        """The sites that their peers set aside or ignore."""
        return ~self.trusted | collaboration.ignored()


@dataclass(frozen=True)
class Heard:
    """One round's replies side by side, with zeros for closed clusters and silent sites."""

    open: Flags  # (sites, clusters)
    mass: Floats  # (sites, clusters)
    first: Floats  # (sites, clusters, features)
    entropy: Floats  # (sites,)
    label_cost: Floats  # (sites,)

    @classmethod
    def of(cls, replies: Sequence[Summed | None], shape: tuple[int, ...]) -> Self:
        heard = cls(np.zeros(shape[:2], bool), np.zeros(shape[:2]), np.zeros(shape), *np.zeros((2, shape[0])))
        for site, reply in enumerate(replies):
            if reply:
                sent = reply.prototypes
                heard.open[site, sent.clusters], heard.mass[site, sent.clusters] = True, sent.mass
                heard.first[site, sent.clusters] = sent.centres * sent.mass[:, None]
                heard.entropy[site], heard.label_cost[site] = reply.entropy, reply.label_cost
        return heard


@dataclass(frozen=True)
class Models:
    """For each site, the one linear model that stands for all the views that hear it."""

    coefficients: Floats  # (sites, clusters, features)
    bias: Floats  # (sites, clusters)


@dataclass(frozen=True)
class Fit:
    recipe: int
    design: Design
    founded: Integers  # the cluster that each label group founded, or −1
    centres: Floats  # v, (sites, clusters, features): each site's view
    precision: Floats  # Σ⁻¹, (sites, features, features)
    heard: Heard
    asked: Models  # what `heard` answers

    @classmethod
    def start(cls, problem: Problem, recipe: int, founders: Flags, speaking: Flags, last_stage: bool) -> Self:
        variance = float(problem.variances[recipe])
        design, founded = problem.founding.design(problem.recipes[recipe], problem.census, founders, variance)
        if last_stage and not len(problem.founding.spare) and sites_alike(problem.census, founders):
            labels = problem.census.labelled[founders].sum(0)[design.classes] + 0.5
            design = replace(design, class_shares=labels / labels.sum())
        centres = np.tile(design.start, (len(speaking), 1, 1))
        precision = np.tile(np.eye(centres.shape[2]) / variance, (len(speaking), 1, 1))
        silence = Heard.of((), centres.shape)
        return cls(recipe, design, founded, centres, precision, silence, Models(centres, silence.mass)).reopened(
            speaking
        )

    def reopened(self, speaking: Flags) -> Self:
        return replace(self, heard=replace(self.heard, open=np.ones_like(self.heard.open) & speaking[:, None]))

    def log_shares(self, problem: Problem) -> Floats:
        return views.best_log_shares(self.design, self.heard.mass, problem.objects)

    def models(self, problem: Problem, hearers: Floats) -> Models:
        scores = gaussian.linear_scores(self.centres, self.precision)
        coefficients = _mixed(hearers, scores.coefficients) / problem.fuzziness
        return Models(coefficients, hearers @ scores.bias / problem.fuzziness + self.log_shares(problem))

    def scoring(self, problem: Problem, models: Models, site: int, clusters: Integers) -> Scoring:
        arrays = self.design.classes[clusters], models.coefficients[site, clusters], models.bias[site, clusters]
        return Scoring(int(problem.weighings[self.recipe]), clusters, *arrays)

    def updated(self, problem: Problem, asked: Models, heard: Heard, mixing: Floats) -> Self:
        mass, first, second = (_mixed(mixing, sums) for sums in (heard.mass, heard.first, self._second(problem)))
        centres, precision = views.best_view(self.design, mass, first, second, self.centres)
        return replace(self, centres=centres, precision=precision, heard=heard, asked=asked)

    def misfit(self, problem: Problem) -> Floats:
        """F: row i scores view i on each site's data."""
        sites, heard, scores = len(self.centres), self.heard, gaussian.linear_scores(self.centres, self.precision)
        distance = (
            self.precision.reshape(sites, -1) @ self._second(problem).reshape(sites, -1).T / 2
            + gaussian.half_log_determinant(self.precision)[:, None]
            - scores.coefficients.reshape(sites, -1) @ heard.first.reshape(sites, -1).T
            - scores.bias @ heard.mass.T
        )
        shares = views.shares_cost(self.design, heard.mass, self.log_shares(problem), problem.objects)
        return distance + problem.fuzziness * (heard.entropy + heard.label_cost + shares)

    def terms(self, problem: Problem, collaboration: Collaboration, misfit: Floats) -> dict[str, float]:
        regulariser = views.regulariser(self.design, self.centres, self.precision)
        return collaboration.terms(misfit, problem.fuzziness * self.heard.label_cost, regulariser)

    def trials(self, problem: Problem, collaboration: Collaboration) -> list[Trial]:
        """For each site, the sums that its model is made of, from which it can take its own labels out."""
        parts, heard = collaboration.hearers() @ collaboration.mixing, self.heard
        sums = zip(*(_mixed(parts, own) for own in (heard.mass, heard.first, self._second(problem))), strict=True)
        clusters, owners = heard.open | ~heard.open.any(1, keepdims=True), problem.founding.groups.owners
        return [
            Trial(
                self.design,
                self.scoring(problem, self.asked, site, np.flatnonzero(clusters[site])),
                mass,
                first,
                second,
                own_mass=heard.mass[site],
                part=float(parts[site, site]),
                founded=self.founded[owners == site],
            )
            for site, (mass, first, second) in enumerate(sums)
        ]

    def _second(self, problem: Problem) -> Floats:
        second: Floats = problem.second[problem.weighings[self.recipe]]
        return second


def _mixed(weights: Floats, stack: Floats) -> Floats:
    return (weights @ stack.reshape(len(stack), -1)).reshape(stack.shape)
