"""What the rows layout's steps know of the sites' objects, and the one way in which they ask for an E-step."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from s2cfcm_common.arrays import Flags, Floats, Integers
from s2cfcm_common.features import Variable
from s2cfcm_common.mixture import em, gaussian
from s2cfcm_common.mixture.em import Mixture
from s2cfcm_common.mixture.predictor import softmax
from s2cfcm_common.queries.algorithms import Result, Steps, ask
from s2cfcm_common.queries.fitting import EStep, Objects
from s2cfcm_coordinator.plan import Plan
from s2cfcm_coordinator.rows.differences import SiteMeans

# Shares of a privacy budget. A fit spends about nine tenths of it, with labels or without.
SCALARS_SHARE = 0.02  # for a few counts or scores, which bear much noise
STEP_SHARE = 0.055  # for one set of sufficient statistics
STAGE_SHARE = 0.26  # for all the rounds of the cells, or of EM

FIRST_MOMENTS = "mass", "weight", "first", "counts"
MOMENTS = *FIRST_MOMENTS, "second"
_NOISE_IN_SAMPLING_ERROR = 1 / 6  # noise may grow to this; it adds 3% to a mean's variance
_WIDE_COST_BOUND = 1e4


@dataclass(frozen=True)
class SiteEffects:
    """How each site differs from the federation's mixture. None where they are alike."""

    log_weights: Floats | None = None  # (sites, clusters)
    offsets: Floats | None = None  # (sites, numbers)
    prior_weights: Floats | float = 1.0  # a Dirichlet prior on each site's mixing weights, in objects

    def mixtures(self, mixture: Mixture, sites: int) -> list[Mixture]:
        if self.log_weights is None and self.offsets is None:
            return [mixture] * sites
        weights = [mixture.log_weights] * sites if self.log_weights is None else list(self.log_weights)
        offsets = np.zeros((sites, mixture.numbers)) if self.offsets is None else self.offsets
        return list(map(mixture.at_site, weights, offsets))


@dataclass(frozen=True)
class Cohort:
    plan: Plan
    variables: tuple[Variable, ...]
    classes: tuple[str, ...]
    sizes: Floats  # (sites,): the objects that E-steps run on
    objects: Objects
    labelled: Integers  # (sites,)
    included: Flags  # (sites,): not those that are set aside
    site_means: SiteMeans | None
    noise: float
    min_support: float
    budgeted: bool
    strictness: float = 1.0  # how many times the BIC's usual charge each cluster past the second pays
    counting: bool = False  # whether the number of clusters is being chosen

    @property
    def sites(self) -> int:
        return len(self.sizes)

    @cached_property
    def total(self) -> float:
        """The objects in a sum."""
        return max(float(self.sizes[self.included].sum()), 1.0)

    @cached_property
    def offsets(self) -> Floats | None:
        """(sites, numbers): a start for the sites' offsets, if their means differ."""
        return self.site_means.offsets(self.included) if self.site_means else None

    @property
    def alike(self) -> bool:
        """Whether the sites seem to be samples of one population. False if their means are unknown."""
        return self.sites == 1 or (self.site_means is not None and self.offsets is None)

    def without(self, sites: Iterable[int]) -> Self:
        return replace(self, included=self.included & ~np.isin(np.arange(self.sites), list(sites)))

    def only(self, sites: Integers) -> Self:
        return replace(self, included=np.isin(np.arange(self.sites), sites))

    def e_step(
        self,
        mixture: Mixture,
        effects: SiteEffects,
        wanted: tuple[str, ...],
        share: float,
        pull: float = 0.0,
        objects: Objects | None = None,
        displacement: float = 0.0,
    ) -> Steps[Result]:
        """Ask for an E-step. Labels count if there is a `pull`. The result's `cost` is a total, in nats."""
        categorical = sum(not variable.is_number for variable in self.variables) if mixture.log_rates.size else 0
        weights = softmax(mixture.log_weights)
        typical = bound = 0.0
        if "cost" in wanted:
            costs = mixture.cluster_costs()
            typical = float(weights @ costs)
            bound = _WIDE_COST_BOUND
            if self.noise or self.budgeted:
                bound = gaussian.squared_radius(mixture.numbers + categorical) + float(np.abs(costs - typical).max())
        extra = 1.0
        if self.noise and not (self.budgeted or objects):
            extra = max(extra, _NOISE_IN_SAMPLING_ERROR * math.sqrt(self.total * weights.min()) / self.noise)
        products = _is_diagonal_in_full(mixture.whitening)
        if products:  # far less to send, and to multiply by
            mixture = replace(mixture, whitening=gaussian.diagonals(mixture.whitening)[..., None].copy())
        query = EStep(
            mixture,
            objects or self.objects,
            wanted,
            categorical,
            pull,
            typical,
            bound,
            extra_noise=min(extra, 1e6),
            sparing=self.budgeted,
            displacement=displacement,
            products=products,
        )
        queries = [
            query if own is mixture else replace(query, mixture=own) for own in effects.mixtures(mixture, self.sites)
        ]
        result = yield from ask(queries, share, self.classes if pull or objects == "labelled" else (), self.included)
        if "cost" not in wanted:
            return result
        return replace(result, values=result.values | {"cost": result["cost"] + typical * self.total})

    def statistics(self, result: Result, mixture: Mixture) -> em.Statistics:
        """Turn a noisy E-step into valid sufficient statistics. A cluster that is lost in the noise does not move."""
        mass = np.maximum(result["mass"], 0)
        seen = mass >= self.least_mass(result)
        weight = np.clip(result["weight"], mass / 2, mass) if result.noise["weight"] else result["weight"]
        second = result.values.get("second", np.zeros(mixture.whitening.shape))
        moments = gaussian.Moments(mass, weight, np.where(seen[:, None], result["first"], 0), second)
        return em.Statistics(moments, result["counts"])

    def least_mass(self, result: Result) -> float:
        """The least mass at which a cluster's prototype rests on enough objects and stands out from the noise."""
        return max(self.min_support, 2 * result.noise["mass"], 0.5)


def _is_diagonal_in_full(matrices: Floats) -> bool:
    """Whether matrices are stored in full, yet are zero off their diagonals."""
    return not gaussian.is_diagonal(matrices) and bool(np.count_nonzero(matrices) == gaussian.diagonals(matrices).size)
