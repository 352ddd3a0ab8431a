"""How the sites differ once a model is fitted: in which columns, and in which clusters they fill."""

import math
from collections.abc import Sequence

import numpy as np

from s2cfcm_common.arrays import Flags, Floats, Integers
from s2cfcm_common.features import Feature, Variable, unit
from s2cfcm_common.names import caseless
from s2cfcm_common.protocol.messages import Description
from s2cfcm_common.shared_scale import OTHER_UNITS, unit_factors
from s2cfcm_coordinator.plan import Difference
from s2cfcm_coordinator.rows.cohort import Cohort
from s2cfcm_coordinator.rows.differences import BEYOND_CHANCE

HIGH_NMI = 0.4  # sites that merely hold uneven shares of the clusters seldom reach it
_NOTABLE_OFFSET = 0.25  # standard deviations
_MIN_FACTOR = 1.7  # pounds and kilograms differ by 2.2, and a sample's deviation is rough


def site_nmi(sizes: Integers | Floats) -> float | None:
    """The mutual information of sites and clusters over the mean of their entropies. None with one site."""
    if np.count_nonzero(sizes.sum(1)) < 2:
        return None
    return min(2 * mutual_information(sizes) / (_entropy(sizes.sum(0)) + _entropy(sizes.sum(1))), 1.0)


def mutual_information(sizes: Integers | Floats) -> float:
    """Return the mutual information of sites and clusters, in nats, from counts of shape (sites, clusters)."""
    return max(_entropy(sizes.sum(0)) + _entropy(sizes.sum(1)) - _entropy(sizes.ravel()), 0.0)


def _entropy(counts: Integers | Floats) -> float:
    shares = counts[counts > 0] / counts.sum()
    return float(-shares @ np.log(shares))


def differences(
    cohort: Cohort,
    features: Sequence[Feature],
    descriptions: Sequence[Description],
    offsets: Floats | None,
    nmi: float | None,
) -> list[Difference]:
    """List each site's notable differences, largest first. The model removed `offsets`, (sites, numbers)."""
    numbers = [variable for variable in cohort.variables if variable.is_number]
    if cohort.sites < 2 or not numbers:
        return []
    factors, described_means = _factors(numbers, descriptions)
    has_factor = ~np.isnan(factors)
    shifts, notable = _shifts(cohort, offsets, nmi, has_factor)
    # A site that holds other groups can mimic a small factor, but then it has no offset.
    rescaled = (np.abs(np.log(factors)) > math.log(OTHER_UNITS)) | (notable & has_factor)
    by_name = {feature.name: feature for feature in features}
    found = []
    for site, place in np.argwhere(notable | rescaled).tolist():
        variable = numbers[place]
        feature = by_name[variable.name]
        factor = None
        offset = _in_own_units(float(shifts[site, place]), variable, feature)
        if rescaled[site, place]:  # its cells may have been clipped, so the model understates the difference
            factor = float(factors[site, place])
            offset = float(described_means[site, place]) * (1 - 1 / factor)
        deviations = offset / unit(feature) if factor else float(shifts[site, place])
        removed = offsets is not None and bool(cohort.included[site]) and not factor
        found.append(Difference(site, variable.name, offset, deviations, factor, removed))
    return sorted(found, key=lambda own: (own.site, -abs(own.deviations)))


def _factors(numbers: Sequence[Variable], descriptions: Sequence[Description]) -> tuple[Floats, Floats]:
    """(sites, numbers): the ratio to a typical site's, and the mean, where a column seems rescaled. Otherwise NaN."""
    factors = np.full((len(descriptions), len(numbers)), np.nan)
    means = factors.copy()
    described = [{caseless(feature.name): feature for feature in own.features} for own in descriptions]
    for place, variable in enumerate(numbers):
        name = caseless(variable.name)
        offers = {site: own[name] for site, own in enumerate(described) if name in own}
        for site, factor in unit_factors(offers, _MIN_FACTOR).items():
            factors[site, place] = factor
            means[site, place] = offers[site].mean
    return factors, means


def _shifts(cohort: Cohort, offsets: Floats | None, nmi: float | None, rescaled: Flags) -> tuple[Floats, Flags]:
    """(sites, numbers): how far each lies from the federation on the variables' scale, and whether that is notable."""
    means = cohort.site_means
    counts = means.counts if means else np.broadcast_to(cohort.sizes[:, None], rescaled.shape)
    weights = np.where(cohort.included[:, None] & ~rescaled, counts, 0)

    def centred(values: Floats) -> Floats:
        shifted: Floats = values - (weights * values).sum(0) / np.maximum(weights.sum(0), 1)
        return shifted

    shifts = np.zeros(rescaled.shape)
    if means:
        # Plain means also differ with the groups that a site holds, so they are reported only to explain a warning.
        warned = ~cohort.included | (nmi is not None and nmi >= HIGH_NMI)
        shifts[warned] = centred(means.means)[warned]
    if offsets is not None:
        # The model does not fit a site that was set aside, so there one wrong column distorts the others' offsets.
        shifts[cohort.included] = centred(offsets)[cohort.included]
    least = np.maximum(_NOTABLE_OFFSET, BEYOND_CHANCE / np.sqrt(np.maximum(counts, 1)))
    return shifts, (counts > 0) & (np.abs(shifts) > least)


def _in_own_units(shift: float, variable: Variable, feature: Feature) -> float:
    """A shift of a logarithm is a factor, so it is given for an object at the federation's mean."""
    offset = shift * unit(variable)
    return (feature.mean + variable.shift) * math.expm1(offset) if variable.logarithmic else offset
