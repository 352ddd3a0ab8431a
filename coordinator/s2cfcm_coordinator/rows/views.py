"""The rows layout's block updates at the coordinator. Each is the exact minimiser of J in its block."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from s2cfcm_common.arrays import Flags, Floats
from s2cfcm_common.objective import gaussian
from s2cfcm_common.protocol.messages import RowsReply, Weigh
from s2cfcm_coordinator.plan import Census


@dataclass(frozen=True)
class Problem:
    """What stays fixed through the rounds."""

    census: Census
    start: Weigh
    second: Floats  # (sites, features, features)
    anchor: float  # s
    shrinkage: float  # ν, less its part for features / objects
    metric: str

    @property
    def whole_shrinkage(self) -> float:
        return self.shrinkage + self.second.shape[1] / int(self.census.objects.sum())


@dataclass(frozen=True)
class Heard:
    """One round's replies side by side, with zeros for closed clusters and silent sites."""

    open: Flags  # (sites, clusters)
    mass: Floats  # (sites, clusters)
    first: Floats  # (sites, clusters, features)
    entropy: Floats  # (sites,)
    label_cost: Floats  # (sites,)

    @classmethod
    def of(cls, replies: Sequence[RowsReply | None], shape: tuple[int, ...]) -> Self:
        heard = cls(np.zeros(shape[:2], bool), np.zeros(shape[:2]), np.zeros(shape), *np.zeros((2, shape[0])))
        for site, reply in enumerate(replies):
            if reply:
                sent = reply.prototypes
                heard.open[site, sent.clusters], heard.mass[site, sent.clusters] = True, sent.mass
                heard.first[site, sent.clusters] = sent.centres * sent.mass[:, None]
                heard.entropy[site], heard.label_cost[site] = reply.entropy, reply.label_cost
        return heard


@dataclass(frozen=True)
class Views:
    """Each site's view of the clusters, and the clusters' shares of its objects."""

    centres: Floats  # v, (sites, clusters, features)
    precision: Floats  # Σ⁻¹, (sites, features, features)
    shares: Floats  # π, (sites, clusters)

    @classmethod
    def start(cls, problem: Problem) -> Self:
        sites, (clusters, features) = len(problem.second), problem.start.centres.shape
        return cls(
            np.tile(problem.start.centres, (sites, 1, 1)),
            np.tile(np.eye(features) / problem.anchor, (sites, 1, 1)),
            np.full((sites, clusters), 1 / clusters),
        )

    def updated(self, problem: Problem, heard: Heard, mixing: Floats) -> Self:
        mass, first, second = (np.tensordot(mixing, sums, 1) for sums in (heard.mass, heard.first, problem.second))
        centres = np.divide(first, mass[..., None], out=self.centres.copy(), where=mass[..., None] > 1e-200)
        within = gaussian.scatter(centres, mass, first, second)
        spread = gaussian.best_spread(within, 1, problem.whole_shrinkage, problem.anchor, problem.metric)
        shares = gaussian.best_shares(heard.mass, problem.census.objects[:, None].astype(np.float64))
        return type(self)(centres, np.linalg.inv(spread), shares)

    def fit(self, problem: Problem, heard: Heard) -> Floats:
        """F: row i scores view i on each site's data."""
        sites, scores = len(self.shares), gaussian.linear_scores(self.centres, self.precision)
        distance = (
            self.precision.reshape(sites, -1) @ problem.second.reshape(sites, -1).T / 2
            + gaussian.half_log_determinant(self.precision)[:, None]
            - scores.coefficients.reshape(sites, -1) @ heard.first.reshape(sites, -1).T
            - scores.bias @ heard.mass.T
        )
        shares = gaussian.shares_cost(heard.mass, self.shares, problem.census.objects[:, None].astype(np.float64))
        return distance + problem.start.fuzziness * (heard.entropy + heard.label_cost + shares)

    def merged(self, hearers: Floats, fuzziness: float) -> tuple[Floats, Floats]:
        """For each site, the coefficients and bias of the one linear model that stands for all who hear it."""
        scores = gaussian.linear_scores(self.centres, self.precision)
        coefficients = np.tensordot(hearers, scores.coefficients, 1) / fuzziness
        return coefficients, hearers @ scores.bias / fuzziness + np.log(self.shares)
