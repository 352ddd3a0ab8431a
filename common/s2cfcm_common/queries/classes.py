"""The queries about labels: which classes there are, a discriminant, and accuracy on held-out labels."""

import hashlib
import math
from dataclasses import dataclass
from typing import Annotated

from s2cfcm_common.arrays import Floats, Integers
from s2cfcm_common.mixture.em import Mixture
from s2cfcm_common.mixture.gaussian import squared_radius
from s2cfcm_common.mixture.predictor import Basis, Blend, RidgeDiscriminant
from s2cfcm_common.protocol.forms import Is
from s2cfcm_common.queries.statistics import UNBOUNDED, Statistic, Statistics

HASHES, BUCKETS = 3, 1024
NAME_BYTES = 128
MAX_RESIDUAL = 1.25  # as a Euclidean norm over classes
_CHECK_BYTES = 4


@dataclass(frozen=True)
class ClassCounts:
    """A count-min sketch of the labels of classes that no site has enough of to name.

    Buckets are keyed by the sites' secret, so the coordinator learns no name from one.
    """

    named: tuple[str, ...]

    def statistics(self) -> Statistics:
        return {"counts": Statistic((HASHES, BUCKETS), UNBOUNDED, exact=True)}


@dataclass(frozen=True)
class ClassNames:
    """The names of the classes whose buckets are all `full`, summed so that nobody learns which site gave one.

    A site adds r × (1, the name's bytes) to a slot of each hash, for a random r. Dividing by Σ r gives the name back.
    """

    named: tuple[str, ...]
    full: Annotated[Integers, Is("full", 0, HASHES * BUCKETS - 1, "int64")]

    def statistics(self) -> Statistics:
        return {"slots": Statistic((HASHES, len(self.full) + 8, 1 + NAME_BYTES), UNBOUNDED, exact=True)}


def sealed(name: str) -> bytes | None:
    """A name with a checksum, by which a slot that holds it alone is known. None if it is too long."""
    text = name.encode().ljust(NAME_BYTES - _CHECK_BYTES, b"\0")
    return text + hashlib.sha256(text).digest()[:_CHECK_BYTES] if len(text) + _CHECK_BYTES == NAME_BYTES else None


def unsealed(content: bytes) -> str | None:
    name = content[:-_CHECK_BYTES].rstrip(b"\0").decode(errors="replace")
    return name if sealed(name) == content else None


@dataclass(frozen=True)
class BasisMoments:
    """Σ t·tᵀ over the sample's terms t, labelled or not. The labelled objects' own moment would disclose them."""

    basis: Basis

    @property
    def squared_radius(self) -> float:
        return 2 * squared_radius(2 * len(self.basis.scales))

    def statistics(self) -> Statistics:
        unit = math.sqrt(self.squared_radius) / 3
        return {"second": Statistic((self.basis.size, self.basis.size), self.squared_radius, unit, symmetric=True)}


@dataclass(frozen=True)
class Residuals:
    """The discriminant's gradient: Σ z·(y − scores)ᵀ over labelled objects, for their whitened terms z."""

    discriminant: RidgeDiscriminant
    whitening: Annotated[Floats, Is("directions terms", -1e6, 1e6)]

    @property
    def squared_radius(self) -> float:
        return 2 * squared_radius(len(self.whitening))

    def statistics(self) -> Statistics:
        shape = len(self.whitening), self.discriminant.coefficients.shape[1]
        return {"gradient": Statistic(shape, MAX_RESIDUAL * math.sqrt(self.squared_radius))}


@dataclass(frozen=True)
class Margins:
    """Counts of the sample, and of the labels, by their margin: the log odds of the likeliest two clusters."""

    mixture: Mixture
    cuts: Annotated[Floats, Is("margins", 0, 1e3)]  # between the bins

    def statistics(self) -> Statistics:
        bins = len(self.cuts) + 1
        return {"objects": Statistic((bins,), 1), "labels": Statistic((bins,), 1)}


@dataclass(frozen=True)
class Strata:
    """Weights for labels by their margin, so that they stand for all objects."""

    margins: Margins
    weights: Annotated[Floats, Is("strata", 0, 1)]


@dataclass(frozen=True)
class HoldOut:
    """What lets a site take each of its labels back out of a predictor."""

    leverages: Annotated[Floats, Is("clusters", 0, 1)]
    inverse_root: Annotated[Floats, Is("directions terms", -1e6, 1e6)]  # of the discriminant's Hessian, if it has one
    strata: tuple[Strata, ...] = ()  # one, if the labels were chosen for being uncertain


@dataclass(frozen=True)
class SiteHits:
    """How many of a site's labels a mixture gets right and wrong."""

    mixture: Mixture
    untested: tuple[str, ...]  # classes
    # All sites' labels of each class, if the site is first to take its own out of the mixture. Otherwise empty.
    label_counts: Annotated[Floats, Is("counted", 0, 1e15)]

    def statistics(self) -> Statistics:
        bound = UNBOUNDED if len(self.label_counts) else 1  # one label moves the mixture for all the others
        return {"site_hits": Statistic((2,), bound, summed=False, support="labelled")}


@dataclass(frozen=True)
class Validate:
    """The Brier score of held-out labels, for a grid of calibrations."""

    mixture: Mixture
    blends: tuple[Blend, ...]  # one or none
    hold_out: HoldOut
    sharpnesses: Annotated[Floats, Is("sharpnesses", 0, 1e3)]  # multiply the log-likelihoods
    gains: Annotated[Floats, Is("gains", 0, 1e3)]  # in place of the blend's
    weights: Annotated[Floats, Is("weights", 0, 1)]  # likewise

    def statistics(self) -> Statistics:
        shape = len(self.sharpnesses), len(self.gains), len(self.weights)
        return {"brier": Statistic(shape, 2 * math.sqrt(math.prod(shape)), unit=0.5)}
