"""The kind of variable that models a column, from the sites' schemas and from the shapes that they describe."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from s2cfcm_common.arrays import Floats
from s2cfcm_common.errors import InputError
from s2cfcm_common.features import Feature, Variable, unit
from s2cfcm_common.names import caseless
from s2cfcm_common.protocol.messages import Description, Shape
from s2cfcm_common.settings.schema import Kind

MIN_FLOOR = 1e-4  # of a variance, so that collinear columns do not make the likelihood unbounded
_TIES_PER_STEP = 0.25  # a Gaussian rounded to steps of h has ties h / 2√π, and its floor should be (h / 2)²
_ORDINAL_TIES = 0.1  # as of ten even steps
ORDINAL_STEP = _ORDINAL_TIES / _TIES_PER_STEP
_MAX_STEP = 1 / _TIES_PER_STEP  # as of a column that is all ties
_MIN_ZEROS = 0.02  # of the cells; fewer cannot form a cluster
_MIN_CONSTANT = 10  # cells; fewer may be equal by chance
_FAR_OUT = 2.5  # standard deviations; a site's only value that lies further out is not a step of a scale
_SKEWED = 1.0  # the usual limit of moderate skewness
SHIFT = 0.25  # of a number's mean, added before its logarithm is taken
_STEP_BELOW_MEAN = 0.25  # deviations; at 0 small counts make clusters, and at 1 their floor hides groups
_JITTER = 0.25  # a typical variance within a cluster, as a share of the whole


@dataclass(frozen=True)
class Choice:
    """What the sites' schemas say of a column."""

    kind: Kind = "auto"
    weight: float = 1.0
    by_row: bool = False

    def __str__(self) -> str:
        words = ["left to be judged" if self.kind == "auto" else self.kind, f"of weight {self.weight:g}"]
        return ", ".join([*words, "standardised by row"] if self.by_row else words)


@dataclass(frozen=True)
class Described:
    """A numeric column at one site."""

    site: str
    shape: Shape
    feature: Feature


def agreed_choices(
    sites: Sequence[str], features: Sequence[Feature], replies: Sequence[Description]
) -> dict[str, Choice]:
    """Return what the schemas say of each feature, by its name. All sites must agree."""
    by_site = [{caseless(s.name): Choice(s.kind, s.weight, s.by_row) for s in own.shapes} for own in replies]
    agreed = {}
    for feature in features:
        first, *others = (own.get(caseless(feature.name), Choice()) for own in by_site)
        for site, other in zip(sites[1:], others, strict=True):
            if other != first:
                raise InputError(
                    f"The sites' schemas disagree on column {feature.name!r}: at {sites[0]!r} it is {first}, but at "
                    f"{site!r} it is {other}. Give every site the same schema.plain, logarithmic, ordinal, "
                    "feature_weights and standardise_rows."
                )
        agreed[feature.name] = first
    return agreed


def described_columns(sites: Sequence[str], replies: Sequence[Description]) -> dict[str, list[Described]]:
    """Return each numeric column's descriptions, by caseless name, from the sites that have enough cells in it."""
    columns: dict[str, list[Described]] = {}
    for site, own in zip(sites, replies, strict=True):
        features = {caseless(feature.name): feature for feature in own.features}
        for shape in own.shapes:
            if (feature := features.get(caseless(shape.name))) and feature.support:
                columns.setdefault(caseless(shape.name), []).append(Described(site, shape, feature))
    return columns


def typed(feature: Feature, described: Sequence[Described], kind: Kind) -> tuple[Variable, ...]:
    """Return a column's variable, before any logarithm. A zero-inflated one has a second, to mark its zeros."""
    variable = Variable(**vars(feature))
    if feature.categorical or not described:
        return (variable,)
    if kind == "plain":
        return (replace(variable, floor=MIN_FLOOR),)
    values = sorted({value for own in described for value in own.shape.values})
    if kind == "auto" and all(own.shape.two_valued for own in described) and len(values) in (1, 2):
        # If the other value is too rare at every site to be named, the usual codes are 0 and 1.
        if len(values) == 1:
            values = [0, 1] if values[0] in (0, 1) else [values[0], values[0] + 1]
        low, high = values
        return (replace(variable, binary=True, mean=float(low), variance=float(high - low) ** 2),)

    varying = [own for own in described if own.feature.variance]
    if not varying:  # it can only tell the sites apart
        return (replace(variable, variance=0.0),)
    ties, zeros, other_ties, with_gap, mean, deviation = _averages(varying)
    inflated = kind != "ordinal" and zeros > _MIN_ZEROS and with_gap > 0.5  # one small site may show a gap by chance
    constants = {own.feature.mean for own in constant_sites(described)}
    # A site's only value is a placeholder, unless it may be a step of a scale that the other sites use too.
    stepped = kind == "ordinal" or (ties >= _ORDINAL_TIES and not inflated)
    special = {value for value in constants if not stepped or abs(value - mean) > _FAR_OUT * deviation}
    if inflated:
        special.add(0.0)
        ties = other_ties
    if special:  # a first guess, which the sums correct
        variable = replace(variable, mean=mean, variance=deviation**2, special=tuple(sorted(special)))
    step = ties / _TIES_PER_STEP * deviation / unit(variable)
    number = replace(variable, floor=floor_of(step), ordinal=kind == "ordinal" or ties >= _ORDINAL_TIES)
    if inflated and 0 not in constants:
        return number, Variable(feature.name, variance=1.0, binary=True, special=(0.0,))
    return (number,)


def _averages(described: Sequence[Described]) -> list[float]:
    """Average the sites' ties, excess zeros, other ties, gaps at zero, means and deviations, weighted by cells."""
    figures = []
    for site in described:
        shape = site.shape
        has_gap = shape.zeros > 0
        figures.append((shape.ties, shape.zeros, shape.other_ties, has_gap, site.feature.mean, unit(site.feature)))
    supports = np.array([site.feature.support for site in described])
    averages: list[float] = (supports @ figures / supports.sum()).tolist()
    return averages


def constant_sites(described: Sequence[Described]) -> list[Described]:
    """Return the descriptions of the sites that fill the column with one value, unless that is a true zero.

    Zero is a true value, such as no dose, if it also ends the range at the sites that hold most of the varying cells.
    """
    constant = [own for own in described if not own.feature.variance and own.feature.support >= _MIN_CONSTANT]
    varying = [own for own in described if own.feature.variance]
    cells = sum(own.feature.support for own in varying)
    from_zero = sum(own.feature.support for own in varying if own.shape.sign == 0)
    return [own for own in constant if own.feature.mean or from_zero <= cells / 2]


def floor_of(step: float) -> float:
    """Return the variance floor of a number that is rounded to steps of this many standard deviations."""
    return MIN_FLOOR + (min(step, _MAX_STEP) / 2) ** 2


def logarithmic(variable: Variable, shift: float) -> Variable:
    """Return the variable as log(x + shift), with the mean and variance that a log-normal x would give."""
    mean = max(variable.mean + shift, unit(variable) / 1e3)  # noise can make it negative
    variance = math.log1p(variable.variance / mean**2)
    return replace(variable, logarithmic=True, shift=shift, mean=math.log(mean) - variance / 2, variance=variance)


def logarithms(variable: Variable, described: Sequence[Described], kind: Kind) -> list[Variable]:
    """Return the logarithms worth trying. A shift allows zeros, and suits a skew milder than a log-normal's."""
    sign = min(own.shape.sign for own in described if own.feature.variance)
    if kind in ("plain", "ordinal") or sign < 0 or variable.mean <= 0:
        return []
    shifts = [0.0] if sign > 0 or 0 in variable.special else []
    if kind == "auto" or not shifts:
        shifts.append(SHIFT * variable.mean)
    candidates = [logarithmic(variable, shift) for shift in shifts]
    return [candidate for candidate in candidates if candidate.variance]


def least_skewed(skews: Floats, kind: Kind) -> int:
    """Return which transform to keep, from the skewness of the plain column and then of each of its logarithms."""
    helps = (skews[0] > _SKEWED) & (np.abs(skews[1:]) < skews[0] / 2)
    if len(skews) > 1 and (helps.any() or kind == "logarithmic"):
        return 1 + int(np.abs(skews[1:]).argmin())
    return 0


def with_stretched_step(logged: Variable, raw: Variable) -> Variable:
    """Return `logged` with the floor of a step below its mean, as a logarithm widens steps between small counts."""
    step = 2 * math.sqrt(max(raw.floor - MIN_FLOOR, 0)) * unit(raw)
    low = max(math.exp(logged.mean - _STEP_BELOW_MEAN * unit(logged)), logged.shift or step)
    return replace(logged, floor=floor_of(math.log1p(step / low) / unit(logged)), ordinal=False)


def weighted(variables: Sequence[Variable], choices: dict[str, Choice]) -> tuple[Variable, ...]:
    """Return the variables with the schemas' weights, as shares of the heaviest.

    A number shrinks as in weighted k-means. A learned covariance would undo that, so jitter replaces what is lost.
    """
    heaviest = max((choices[variable.name].weight for variable in variables), default=1.0)
    found = []
    for variable in variables:
        weight = max(choices[variable.name].weight / heaviest, 1e-6)
        scaled = replace(variable, weight=weight, by_row=choices[variable.name].by_row)
        if variable.is_number:
            floor = weight * variable.floor + (1 - weight) * _JITTER
            scaled = replace(scaled, variance=variable.variance / weight, floor=floor)
        found.append(scaled)
    return tuple(found)
