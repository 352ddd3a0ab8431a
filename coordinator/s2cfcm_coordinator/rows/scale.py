"""One scale for the sites' columns, and the kind of variable that models each."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from s2cfcm_common.arrays import Floats
from s2cfcm_common.features import Feature, Variable, unit, width
from s2cfcm_common.kernels.scaling import CLIP
from s2cfcm_common.names import caseless
from s2cfcm_common.protocol.messages import Description, Shape
from s2cfcm_common.queries.preparing import MAGNITUDES, MAX_EXPONENT, Magnitudes, Marginals
from s2cfcm_coordinator.aggregation import Result, Steps, ask
from s2cfcm_coordinator.rows.differences import SiteMeans

_MIN_FLOOR = 1e-4
_FLOOR_PER_TIE = 2.0  # a Gaussian rounded to steps of h has ties h / 2√π, and its floor should be about (h / 2)²
_SKEWED = 1.0
_SIGNIFICANT = 4.5  # standard deviations of noise
_CLIP_UNDER_BUDGET = 3.5
_MAX_ZOOMS = 4


@dataclass(frozen=True)
class Scale:
    features: tuple[Feature, ...]  # in the table's order and units
    variables: tuple[Variable, ...]  # numbers first, and none that is constant
    site_means: SiteMeans | None = None


def agree_on_scale(
    features: Sequence[Feature], descriptions: Sequence[Description], min_support: float, budgeted: bool
) -> Steps[Scale]:
    """`features` is the scale that the descriptions give, if they give any."""
    numbers = [feature for feature in features if not feature.categorical]
    if numbers and (budgeted or not any(feature.support for feature in numbers)):
        return (yield from _from_sums(features, min_support))
    shapes = defaultdict[str, list[tuple[Shape, Feature]]](list)
    for own in descriptions:
        described = {caseless(feature.name): feature for feature in own.features}
        for shape in own.shapes:
            if (feature := described.get(caseless(shape.name))) and feature.support:
                shapes[caseless(shape.name)].append((shape, feature))
    plain = [_typed(feature, shapes[caseless(feature.name)]) for feature in features]
    logs = [
        _logarithmic(variable, positive=all(shape.sign > 0 for shape, _ in shapes[caseless(variable.name)]))
        for variable in plain
        if variable.is_number
        and variable.mean > 0
        and all(shape.sign >= 0 for shape, _ in shapes[caseless(variable.name)])
    ]
    numeric = [variable for variable in plain if variable.is_number and variable.variance]
    tried = numeric + [variable for variable in logs if variable.variance]
    others = [variable for variable in plain if not variable.is_number]
    sums = yield from ask(Marginals((*tried, *others), CLIP, detailed=not budgeted), share=0.03)

    means, variances, skews = _moments(sums)
    places = {variable.name: place for place, variable in enumerate(numeric)}
    chosen, shifts, stretches = list(range(len(numeric))), np.zeros(len(numeric)), np.ones(len(numeric))
    for place, variable in enumerate(tried[len(numeric) :], len(numeric)):
        raw = places[variable.name]
        if skews[raw] > _SKEWED and abs(skews[place]) < skews[raw] / 2:
            numeric[raw] = _rescaled(variable, means[place], variances[place])
            chosen[raw], shifts[raw], stretches[raw] = place, means[place], math.sqrt(variances[place])
    variables = _usable(numeric + _varied(others, sums, min_support), [Variable(**vars(own)) for own in features])
    if budgeted or len(numeric) < sum(variable.is_number for variable in variables):
        return Scale(tuple(features), variables)
    counts = np.maximum(sums["site_present"][:, chosen], 0)
    counts[counts < max(min_support, 2 * sums.noise["site_present"], 0.5)] = 0
    site_means = (sums["site_first"][:, chosen] / np.maximum(counts, 1) - shifts) / stretches
    return Scale(tuple(features), variables, SiteMeans(site_means, counts) if numeric else None)


def _typed(feature: Feature, described: list[tuple[Shape, Feature]]) -> Variable:
    variable = Variable(**vars(feature))
    if feature.categorical or not described:
        return variable
    values = sorted({value for shape, _ in described for value in shape.values})
    if all(shape.two_valued for shape, _ in described) and len(values) in (1, 2):
        # If the other value is too rare at every site to be named, the usual codes are 0 and 1.
        low, high = values if len(values) == 2 else (0, 1) if values[0] in (0, 1) else (values[0], values[0] + 1)
        return replace(variable, binary=True, mean=float(low), variance=float(high - low) ** 2)
    steps = [shape.ties * math.sqrt(own.variance) / unit(feature) for shape, own in described]
    step = float(np.average(steps, weights=[own.support for _, own in described]))
    return replace(variable, floor=_MIN_FLOOR + (_FLOOR_PER_TIE * step) ** 2)


def _logarithmic(variable: Variable, positive: bool) -> Variable:
    """On the scale that a log-normal with its mean and variance would have."""
    shift = 0.0 if positive else variable.mean / 4
    variance = math.log1p(variable.variance / (variable.mean + shift) ** 2)
    mean = math.log(variable.mean + shift) - variance / 2
    return replace(variable, logarithmic=True, shift=shift, mean=mean, variance=variance)


def _moments(sums: Result) -> tuple[Floats, Floats, Floats]:
    """Each number's mean, variance and skewness on its trial scale. No variance is below what noise could hide."""
    present = np.maximum(sums["present"], 1 + sums.noise["present"])
    means = sums["first"] / present
    variances = np.maximum(sums["second"] / present - means**2, 2 * sums.noise["second"] / present + 1e-12)
    third = sums.values.get("third", 0) / present - 3 * means * variances - means**3
    return means, variances, third / variances**1.5


def _rescaled(variable: Variable, mean: float, variance: float) -> Variable:
    return replace(
        variable, mean=variable.mean + unit(variable) * float(mean), variance=variable.variance * float(variance)
    )


def _varied(variables: Sequence[Variable], sums: Result, min_support: float) -> list[Variable]:
    """Those with at least two levels that enough objects hold."""
    counts = np.split(sums["counts"], np.cumsum([width(variable) for variable in variables], dtype=np.int64))
    least = max(min_support - sums.noise["counts"] / 2, 0.5)
    return [variable for variable, own in zip(variables, counts, strict=False) if (own >= least).sum() > 1]


def _usable(kept: Sequence[Variable], every: Sequence[Variable]) -> tuple[Variable, ...]:
    """A table of constants is still one cluster, which needs a coordinate."""
    fallback = [replace(variable, floor=max(variable.floor, _MIN_FLOOR)) for variable in every if width(variable)]
    return tuple(kept or fallback[:1] or every[:1])


def _from_sums(features: Sequence[Feature], min_support: float) -> Steps[Scale]:
    """With no word from any one site: find each number's octaves, then zoom in on its mean and variance.

    The zooming is that of Biswas et al. (2020), "CoinPress".
    """
    names = tuple(feature.name for feature in features if not feature.categorical)
    octaves = yield from ask(Magnitudes(names), share=0.04)
    numbers = list(
        filter(
            None,
            (_rough(name, own, octaves.noise["counts"]) for name, own in zip(names, octaves["counts"], strict=True)),
        )
    )
    others = [Variable(**vars(feature)) for feature in features if feature.categorical]
    for zoom in range(_MAX_ZOOMS):
        sums = yield from ask(
            Marginals((*numbers, *others), _CLIP_UNDER_BUDGET, detailed=False), share=0.06 / (1 + zoom)
        )
        means, variances, _ = _moments(sums)
        numbers = list(map(_rescaled, numbers, means, variances))
        if (variances * sums["present"] > 4 * sums.noise["second"]).all() and variances.min(initial=1) > 1e-4:
            break
    whole = sums["whole"] > 0.8 * sums["present"]
    typed = [_stepped(variable) if stepped else variable for variable, stepped in zip(numbers, whole, strict=True)]
    variables = sorted(typed, key=lambda variable: variable.binary) + _varied(others, sums, min_support)
    found = {own.name: Feature(own.name, mean=own.mean, variance=own.variance) for own in numbers}
    features = [found.get(feature.name, feature) for feature in features]
    return Scale(tuple(features), _usable(variables, [Variable(**vars(feature)) for feature in features]))


def _rough(name: str, counts: Floats, noise: float) -> Variable | None:
    """From the octaves that stand out of the noise; or, if none does, from the fullest run of three."""
    smoothed = np.convolve(counts, np.ones(3), "same")
    if smoothed.max() <= _SIGNIFICANT * noise * math.sqrt(3):
        return None
    significant = counts > _SIGNIFICANT * noise
    fullest = np.abs(np.arange(MAGNITUDES) - smoothed.argmax()) <= 1
    counts = np.where(significant if significant.any() else fullest, np.maximum(counts, 0), 0)
    places = np.arange(MAGNITUDES) - MAGNITUDES // 2
    tops = np.sign(places) * 2.0 ** (np.abs(places) - MAX_EXPONENT - 1)
    mean = float(np.average(0.75 * tops, weights=counts))
    variance = float(np.average((0.75 * tops - mean) ** 2 + (tops / 4) ** 2, weights=counts))
    return Variable(name, mean=mean, variance=variance, floor=_MIN_FLOOR) if variance else None


def _stepped(variable: Variable) -> Variable:
    """Whole numbers: two neighbouring ones, if they vary as little as that, or else a scale in steps of 1."""
    low = math.floor(variable.mean)
    if variable.variance < 1.25 * (variable.mean - low) * (low + 1 - variable.mean):
        return replace(variable, binary=True, mean=float(low), variance=1.0)
    return replace(variable, floor=_MIN_FLOOR + min(0.25 / variable.variance, 4.0))
