"""One scale for the sites' columns."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from s2cfcm_common import kinds
from s2cfcm_common.arrays import Floats
from s2cfcm_common.features import Feature, Variable, unit, width
from s2cfcm_common.kernels.scaling import CLIP
from s2cfcm_common.kinds import MIN_FLOOR, Choice, Described
from s2cfcm_common.names import caseless, listed
from s2cfcm_common.protocol.messages import Description
from s2cfcm_common.queries.algorithms import Result, Steps, ask
from s2cfcm_common.queries.preparing import MAGNITUDES, MAX_EXPONENT, Magnitudes, Marginals
from s2cfcm_common.settings.schema import Kind
from s2cfcm_coordinator.rows.cohort import STEP_SHARE
from s2cfcm_coordinator.rows.differences import SiteMeans

_SIGNIFICANT = 4.5  # standard deviations of noise, which none of hundreds of empty octaves reaches
_CLIP_UNDER_BUDGET = 3.5  # standard deviations; the noise grows with its square
_MOSTLY_WHOLE = 0.8  # of the cells, allowing for noise
_TWO_VALUED = 1.25  # times the variance of two neighbouring whole numbers, likewise
_MAX_ZOOMS = 4


@dataclass(frozen=True)
class Scale:
    features: tuple[Feature, ...]  # in the table's order and units
    variables: tuple[Variable, ...]  # numbers first, and none that is constant
    site_means: SiteMeans | None = None
    notes: tuple[str, ...] = ()


def agree_on_scale(
    sites: Sequence[str],
    features: Sequence[Feature],
    descriptions: Sequence[Description],
    min_support: float,
    budgeted: bool,
) -> Steps[Scale]:
    """`features` is the scale that the descriptions give, if they give any."""
    choices = kinds.agreed_choices(sites, features, descriptions)
    described = kinds.described_columns(sites, descriptions)
    numbers = [feature for feature in features if not feature.categorical]
    if numbers and (budgeted or not any(feature.support for feature in numbers)):
        scale = yield from _from_sums(features, choices, min_support)
    else:
        scale = yield from _from_descriptions(features, described, choices, min_support, budgeted)
    variables = kinds.weighted(scale.variables, choices)
    site_means = scale.site_means
    if site_means:
        roots = np.sqrt([variable.weight for variable in variables if variable.is_number])
        site_means = replace(site_means, means=site_means.means * roots)
    return Scale(scale.features, variables, site_means, _notes(variables, described))


def _from_descriptions(
    features: Sequence[Feature],
    described: dict[str, list[Described]],
    choices: dict[str, Choice],
    min_support: float,
    budgeted: bool,
) -> Steps[Scale]:
    """One round of sums tries each number as it is and on its logarithms, and the least skewed is kept."""
    columns = {feature.name: described.get(caseless(feature.name), []) for feature in features}
    plain = [own for f in features for own in kinds.typed(f, columns[f.name], choices[f.name].kind)]
    others = [variable for variable in plain if not variable.is_number]
    trials = [
        [variable, *kinds.logarithms(variable, columns[variable.name], choices[variable.name].kind)]
        for variable in plain
        if variable.is_number and variable.variance
    ]
    sums = yield from ask(Marginals((*chain(*trials), *others), CLIP, detailed=not budgeted), STEP_SHARE / 2)

    means, variances, skews = _moments(sums)
    numeric = []
    chosen = []
    shifts = np.zeros(len(trials))
    stretches = np.ones(len(trials))
    start = 0
    for column, tried in enumerate(trials):
        best = kinds.least_skewed(skews[start : start + len(tried)], choices[tried[0].name].kind)
        variable = tried[best]
        place = start + best
        if variable.logarithmic or variable.special:
            variable = _rescaled(variable, means[place], variances[place])
            shifts[column] = means[place]
            stretches[column] = math.sqrt(variances[place])
        if variable.logarithmic:
            variable = kinds.with_stretched_step(variable, _rescaled(tried[0], means[start], variances[start]))
        numeric.append(variable)
        chosen.append(place)
        start += len(tried)
    variables = _usable(numeric + _varied(others, sums, min_support), [Variable(**vars(own)) for own in features])
    if budgeted or len(numeric) < sum(variable.is_number for variable in variables):
        return Scale(tuple(features), variables)
    counts = np.maximum(sums["site_present"][:, chosen], 0)
    counts[counts < max(min_support, 2 * sums.noise["site_present"], 0.5)] = 0
    site_means = (sums["site_first"][:, chosen] / np.maximum(counts, 1) - shifts) / stretches
    return Scale(tuple(features), variables, SiteMeans(site_means, counts) if numeric else None)


def _notes(variables: Sequence[Variable], described: dict[str, list[Described]]) -> tuple[str, ...]:
    placeholders: dict[tuple[str, float], list[str]] = {}
    for variable in variables:
        for own in kinds.constant_sites(described.get(caseless(variable.name), ())):
            if variable.is_number and own.feature.mean in variable.special:
                placeholders.setdefault((own.site, own.feature.mean), []).append(variable.name)
    notes = [
        f"{site}: Always {value:g}, so that value counts as missing at every site: {listed(names)}. "
        "If it is a true value, list the column under schema.plain."
        for (site, value), names in placeholders.items()
    ]
    if logged := [variable.name for variable in variables if variable.logarithmic]:
        notes.append(f"Modelled on their logarithms, but shown in their own units: {listed(logged)}.")
    return tuple(notes)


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
    """Keep the categorical variables that have at least two levels which enough objects hold."""
    counts = np.split(sums["counts"], np.cumsum([width(variable) for variable in variables], dtype=np.int64))
    least = max(min_support - sums.noise["counts"] / 2, 0.5)
    return [variable for variable, own in zip(variables, counts, strict=False) if (own >= least).sum() > 1]


def _usable(kept: Sequence[Variable], every: Sequence[Variable]) -> tuple[Variable, ...]:
    """Return `kept`, or one variable if it is empty: even a table of constants needs a coordinate."""
    fallback = [replace(variable, floor=max(variable.floor, MIN_FLOOR)) for variable in every if width(variable)]
    return tuple(kept or fallback[:1] or every[:1])


def _from_sums(features: Sequence[Feature], choices: dict[str, Choice], min_support: float) -> Steps[Scale]:
    """Find the scale from secure sums alone: first each number's powers of two, then its mean and variance.

    The second step zooms in as in Biswas et al. (2020), "CoinPress".
    """
    names = tuple(feature.name for feature in features if not feature.categorical)
    octaves = yield from ask(Magnitudes(names), STEP_SHARE)
    rough = [_rough(name, own, octaves.noise["counts"]) for name, own in zip(names, octaves["counts"], strict=True)]
    numbers = [variable for variable in rough if variable]
    measured = len(numbers)
    numbers += [
        kinds.logarithmic(own, kinds.SHIFT * abs(own.mean))
        for own in numbers
        if choices[own.name].kind == "logarithmic"
    ]
    others = [Variable(**vars(feature)) for feature in features if feature.categorical]
    for zoom in range(_MAX_ZOOMS):
        sums = yield from ask(
            Marginals((*numbers, *others), _CLIP_UNDER_BUDGET, detailed=False), STEP_SHARE / (1 + zoom)
        )
        means, variances, _ = _moments(sums)
        numbers = list(map(_rescaled, numbers, means, variances))
        if (variances * sums["present"] > 4 * sums.noise["second"]).all() and variances.min(initial=1) > 1e-4:
            break
    whole = sums["whole"] > _MOSTLY_WHOLE * sums["present"]
    logs = {variable.name: variable for variable in numbers[measured:]}
    numbers = numbers[:measured]
    typed = [_stepped(own, choices[own.name].kind, stepped) for own, stepped in zip(numbers, whole, strict=False)]
    typed = [kinds.with_stretched_step(logs[own.name], own) if own.name in logs else own for own in typed]
    variables = sorted(typed, key=lambda variable: variable.binary) + _varied(others, sums, min_support)
    found = {own.name: Feature(own.name, mean=own.mean, variance=own.variance) for own in numbers}
    features = [found.get(feature.name, feature) for feature in features]
    return Scale(tuple(features), _usable(variables, [Variable(**vars(feature)) for feature in features]))


def _rough(name: str, counts: Floats, noise: float) -> Variable | None:
    """A rough mean and variance, from the octaves that stand out of the noise or else the fullest three."""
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
    return Variable(name, mean=mean, variance=variance, floor=MIN_FLOOR) if variance else None


def _stepped(variable: Variable, kind: Kind, whole: bool) -> Variable:
    """Model whole numbers as yes/no if their variance fits two neighbouring values, and else in steps of 1."""
    if kind == "plain" or not (whole or kind == "ordinal"):
        return variable
    low = math.floor(variable.mean)
    if kind == "auto" and variable.variance < _TWO_VALUED * (variable.mean - low) * (low + 1 - variable.mean):
        return replace(variable, binary=True, mean=float(low), variance=1.0)
    step = 1 / unit(variable)
    return replace(variable, floor=kinds.floor_of(step), ordinal=kind == "ordinal" or step > kinds.ORDINAL_STEP)
