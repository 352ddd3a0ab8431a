"""The queries that fit clusters, and those that end a run."""

import math
from dataclasses import dataclass
from typing import Annotated, Literal, TypeAlias

from s2cfcm_common.arrays import Floats
from s2cfcm_common.features import Feature, width
from s2cfcm_common.kernels.estep import MAX_SURPRISE
from s2cfcm_common.mixture import gaussian
from s2cfcm_common.mixture.em import Mixture
from s2cfcm_common.mixture.predictor import Predictor
from s2cfcm_common.protocol.forms import Is, MalformedError
from s2cfcm_common.queries.classes import HoldOut
from s2cfcm_common.queries.statistics import UNBOUNDED, Statistic, Statistics
from s2cfcm_common.settings.method import MAX_CLUSTERS, Init

Objects: TypeAlias = Literal["all", "sample", "labelled"]
Pull: TypeAlias = Annotated[float, Is(least=0, most=1e4)]

_SPARING = 4
MAX_DIVERGENCE = 20.0  # nats: what one object may add to the induced method's costs of disagreeing


@dataclass(frozen=True)
class EStep:
    """Some of a mixture's sufficient statistics. Residuals are whitened and clipped, so any mixture bounds them."""

    mixture: Mixture  # with the site's own mixing weights and offsets
    objects: Objects
    wanted: tuple[str, ...]
    categorical: int = 0  # how many columns the indicators make
    pull: Pull = 0.0  # what a labelled object pays outside its own class
    typical_cost: float = 0.0
    cost_bound: Annotated[float, Is(least=0, most=1e6)] = 0.0  # how far from that an object's cost may lie
    extra_noise: Annotated[float, Is(least=1, most=1e6)] = 1.0  # a factor, for sums with far more sampling error
    sparing: bool = False  # whether the cost and the second moment take more noise, to spare a budget
    displacement: Annotated[float, Is(least=0, most=1)] = 0.0  # of the sample's numbers, in the mixture's deviations
    products: bool = False  # whether the second moment is a full matrix, though the whitening is diagonal

    def statistics(self) -> Statistics:
        whitening, extra = self.mixture.whitening, self.extra_noise
        clusters, numbers = self.mixture.centres.shape
        limit = gaussian.squared_radius(numbers)
        radius = math.sqrt(limit)
        full = numbers > 1 and (self.products or not gaussian.is_diagonal(whitening))
        spare = _SPARING if self.sparing else 1
        # A far object's products with its other cells are as large as the radius, and their noise must cover that.
        second_unit = spare * extra * (radius / 2 if full else 1.5)
        second_shape = len(whitening), numbers, numbers if full else 1
        cost_bound = self.cost_bound + 1e-12 * abs(self.typical_cost)  # the ends of the range are rounded
        offered = {
            "cost": Statistic((), cost_bound, spare * math.sqrt((1 + numbers + self.categorical) / 2)),
            "mass": Statistic((clusters,), 1, extra),
            "weight": Statistic((clusters,), 1, extra),
            "surprise": Statistic((clusters,), MAX_SURPRISE),
            "first": Statistic((clusters, numbers), radius, extra),
            "second": Statistic(second_shape, math.hypot(limit, math.sqrt(numbers)), second_unit, symmetric=full),
            "counts": Statistic(self.mixture.log_rates.shape, math.sqrt(self.categorical), extra),
            "site_mass": Statistic((clusters,), 1, summed=False, support="site_mass"),
            "site_surprise": Statistic((), MAX_SURPRISE, summed=False),
            "site_first": Statistic((clusters, numbers), radius, summed=False, support="site_mass"),
            "site_gradient": Statistic((numbers,), radius * math.sqrt(len(whitening)), summed=False),
        }
        if unknown := set(self.wanted) - offered.keys():
            raise MalformedError(f"an E-step has no statistic {min(unknown)[:40]!r}")
        return {name: offered[name] for name in self.wanted}


def _final_statistics(clusters: int, detailed: bool) -> dict[str, Statistic]:
    found = {"site_sizes": Statistic((clusters,), 1, summed=False, support="site_sizes")}
    if detailed:  # for validity indices
        found["entropy"] = Statistic((), UNBOUNDED, unit=0.25)
        found["squares"] = Statistic((clusters,), 1)
        found["scatter"] = Statistic((clusters,), UNBOUNDED)
    return found


@dataclass(frozen=True)
class Finish:
    """The site keeps its objects' memberships under this predictor, and says how they fell."""

    predictor: Predictor
    pull: Pull
    hold_outs: tuple[HoldOut, ...]  # one, if the site is to test the predictor on its labels
    suspect: bool  # whether it was set aside, and so may do better with a model of its own
    detailed: bool  # whether to add the statistics that have no bound

    def statistics(self) -> Statistics:
        found = _final_statistics(self.predictor.mixture.clusters, self.detailed)
        if self.hold_outs:
            bound = UNBOUNDED if self.hold_outs[0].strata else 1  # one label moves the others' shares of the weight
            found["site_right"] = Statistic((), bound, summed=False, support="labelled")
        if self.hold_outs and self.detailed:
            found["site_right_alone"] = Statistic((), UNBOUNDED, summed=False, support="labelled")
            found["site_kept_own"] = Statistic((), UNBOUNDED, summed=False, exact=True)
        return found


@dataclass(frozen=True)
class HeldOutCounts:
    """How a predictor does on held-out labels, for each class against the rest.

    `calls`: each class's true positives, false negatives and false positives.
    `errors`: the false negatives of all classes, with the noise of one count and not of one for each class.
    `histograms`: the probabilities of each class that has `cuts`, among the other classes' objects and among its own.
    """

    predictor: Predictor
    hold_out: HoldOut
    cuts: Annotated[Floats, Is("binned cuts", 0, 1)]  # between the bins, for the first so many classes
    classes: Annotated[int, Is(least=2, most=MAX_CLUSTERS)]

    def statistics(self) -> Statistics:
        binned, cuts = self.cuts.shape
        return {
            "calls": Statistic((3, self.classes), math.sqrt(2)),
            "errors": Statistic((), 1),
            "histograms": Statistic((binned, 2, cuts + 1), math.sqrt(binned)),
        }


@dataclass(frozen=True)
class InducedStep:
    """A step of the induced method from the site's own centres, given its peers'."""

    centres: Annotated[Floats, Is("clusters features", -1e3, 1e3)]
    peers: Annotated[Floats, Is("peers clusters features", -1e3, 1e3)]
    beta: Annotated[Floats, Is("peers", 0, 1.001)]
    supervision: Annotated[float, Is(least=0)]
    label_noise: Annotated[float, Is(least=1e-300, most=0.5)]
    fuzziness: Annotated[float, Is(least=1e-150)]

    @property
    def squared_radius(self) -> float:
        return gaussian.squared_radius(self.centres.shape[1])

    def statistics(self) -> Statistics:
        peers = len(self.beta)
        return {
            "site_weight": Statistic(self.centres.shape[:1], 1, summed=False, support="site_mass"),
            "site_first": Statistic(self.centres.shape, math.sqrt(self.squared_radius), 1, False, "site_mass"),
            "site_disagreement": Statistic((peers,), MAX_DIVERGENCE * math.sqrt(peers), summed=False),
            "cost": Statistic((), self.squared_radius, math.sqrt(self.centres.shape[1])),
            "label_cost": Statistic((), MAX_DIVERGENCE),
        }


@dataclass(frozen=True)
class InducedFinish:
    last: InducedStep
    detailed: bool

    def statistics(self) -> Statistics:
        return _final_statistics(len(self.last.centres), self.detailed)


@dataclass(frozen=True)
class ToolGroups:
    """The groups that one of the site's tools finds in its table: their sizes, and their sums on this scale."""

    init: Init
    features: tuple[Feature, ...]
    groups: Annotated[int, Is(least=1, most=2 * MAX_CLUSTERS)]
    seed: int

    def statistics(self) -> Statistics:
        shape = self.groups, sum(map(width, self.features))
        return {
            "site_mass": Statistic(shape[:1], UNBOUNDED, summed=False, support="site_mass"),
            "site_first": Statistic(shape, UNBOUNDED, summed=False, support="site_mass"),
        }
