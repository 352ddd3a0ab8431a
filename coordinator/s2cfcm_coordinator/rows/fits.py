"""One design's views in the rows layout. Each update is the exact minimiser of J in its block."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from s2cfcm_common.arrays import Flags, Floats, Integers
from s2cfcm_common.objective import gaussian, views
from s2cfcm_common.protocol.messages import Design, Scoring, Summed, Trial
from s2cfcm_coordinator.collaboration import Collaboration
from s2cfcm_coordinator.graph import Graph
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

    @cached_property
    def objects(self) -> Floats:
        return self.census.objects[:, None].astype(np.float64)

    def suspect(self, collaboration: Collaboration) -> Flags:
        """The sites that their peers set aside or ignore."""
        return ~self.trusted | collaboration.ignored()


@dataclass(frozen=True)
class Heard:
    """One round's replies side by side, with zeros for closed clusters and silent sites."""

    open: Flags  # (sites, clusters)
    sums: Floats  # (sites, clusters, features + 1): Σ w·u·x, then the mass Σ w·u
    entropy: Floats  # (sites,)
    label_cost: Floats  # (sites,)

    @classmethod
    def of(cls, replies: Sequence[Summed | None], shape: tuple[int, ...]) -> Self:
        heard = cls(np.zeros(shape[:2], bool), np.zeros(shape), *np.zeros((2, shape[0])))
        for site, reply in enumerate(replies):
            if reply:
                sent, sums = reply.prototypes, heard.sums[site]
                heard.open[site].put(sent.clusters, True)
                sums[sent.clusters] = np.concatenate([sent.centres, sent.mass[:, None]], axis=1)
                heard.entropy[site], heard.label_cost[site] = reply.entropy, reply.label_cost
        heard.sums[..., :-1] *= heard.sums[..., -1:]
        return heard

    @property
    def mass(self) -> Floats:
        return self.sums[..., -1]


@dataclass(frozen=True)
class Fit:
    """A site's *model* is the one linear score that stands for all the views that hear it: coefficients, then bias."""

    recipe: int
    design: Design
    founded: Integers  # the cluster that each label group founded, or −1
    centres: Floats  # v, (sites, clusters, features): each site's view
    precision: Floats  # Σ⁻¹, (sites, features, features)
    log_shares: Floats  # ln π, (sites, clusters)
    heard: Heard
    asked: Floats  # the models that `heard` answers, (sites, clusters, features + 1)

    @classmethod
    def start(cls, problem: Problem, recipe: int, founders: Flags) -> Self:
        variance = float(problem.variances[recipe])
        design, founded = problem.founding.design(problem.recipes[recipe], problem.census, founders, variance)
        if not len(problem.founding.spare) and sites_alike(problem.census, founders):
            labels = problem.census.labelled[founders].sum(0)[design.classes] + 0.5
            design = replace(design, class_shares=labels / labels.sum())
        sites, (clusters, features) = len(founders), design.start.shape
        centres, precision = np.tile(design.start, (sites, 1, 1)), np.tile(np.eye(features) / variance, (sites, 1, 1))
        silence = Heard.of((), (sites, clusters, features + 1))
        log_shares = views.best_log_shares(design, silence.mass, problem.objects)
        return cls(recipe, design, founded, centres, precision, log_shares, silence, silence.sums)

    def reopened(self, speaking: Flags) -> Self:
        return replace(self, heard=replace(self.heard, open=np.ones_like(self.heard.open) & speaking[:, None]))

    def models(self, problem: Problem, collaboration: Collaboration) -> Floats:
        """Those whose memberships minimise J."""
        models = collaboration.for_sites(self._scores) / problem.fuzziness
        models[..., -1] += self.log_shares
        return models

    def scoring(self, problem: Problem, model: Floats, clusters: Integers) -> Scoring:
        weighing, model = problem.weighings.item(self.recipe), model.take(clusters, axis=0)
        return Scoring(weighing, clusters, self.design.classes[clusters], model[:, :-1], model[:, -1])

    def updated(self, problem: Problem, asked: Floats, heard: Heard, collaboration: Collaboration) -> Self:
        sums, second = collaboration.for_views(heard.sums), collaboration.for_views(self._second(problem))
        centres, precision = views.best_view(self.design, sums[..., -1], sums[..., :-1], second, self.centres)
        log_shares = views.best_log_shares(self.design, heard.mass, problem.objects)
        return type(self)(self.recipe, self.design, self.founded, centres, precision, log_shares, heard, asked)

    def misfit(self, problem: Problem, graph: Graph) -> Floats:
        """F: link (i, j) scores view i on site j's data."""
        heard, sites = self.heard, graph.sites
        distance = (
            graph.products(self.precision.reshape(sites, -1), self._second(problem).reshape(sites, -1)) / 2
            + self._half_log_determinant[graph.hearer]
            - graph.products(self._scores.reshape(sites, -1), heard.sums.reshape(sites, -1))
        )
        shares = views.shares_cost(self.design, heard.mass, self.log_shares, problem.objects)
        return distance + problem.fuzziness * (heard.entropy + heard.label_cost + shares)[graph.heard]

    def terms(self, problem: Problem, collaboration: Collaboration, misfit: Floats) -> dict[str, float]:
        regulariser = views.regulariser(self.design, self.centres, self.precision, self._half_log_determinant)
        return collaboration.terms(misfit, problem.fuzziness * self.heard.label_cost, regulariser)

    def trials(self, problem: Problem, collaboration: Collaboration) -> list[Trial]:
        """For each site, the sums that its model is made of, from which it can take its own labels out."""
        heard = self.heard
        sums = collaboration.for_sites(collaboration.for_views(heard.sums))
        second = collaboration.for_sites(collaboration.for_views(self._second(problem)))
        parts = collaboration.graph.by_heard(collaboration.says * collaboration.mixing)
        clusters = heard.open | ~heard.open.any(1, keepdims=True)
        return [
            Trial(
                self.design,
                self.scoring(problem, self.asked[site], np.flatnonzero(clusters[site])),
                mass=sums[site, :, -1],
                first=sums[site, :, :-1],
                second=second[site],
                own_mass=heard.mass[site],
                part=float(parts[site]),
                founded=self.founded[groups],
            )
            for site, groups in enumerate(problem.founding.groups.by_owner(len(sums)))
        ]

    @cached_property
    def _half_log_determinant(self) -> Floats:
        return gaussian.half_log_determinant(self.precision)

    @cached_property
    def _scores(self) -> Floats:
        scores = gaussian.linear_scores(self.centres, self.precision)
        return np.concatenate([scores.coefficients, scores.bias[..., None]], axis=-1)

    def _second(self, problem: Problem) -> Floats:
        second: Floats = problem.second[problem.weighings[self.recipe]]
        return second
