"""A column on a scale: as users see it, and as the mixture models it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np

from s2cfcm_common.arrays import Floats, Integers
from s2cfcm_common.protocol.forms import Is


@dataclass(frozen=True)
class Feature:
    """A column's categories, or its mean and variance over `support` cells."""

    name: str
    categorical: bool = False
    categories: tuple[str, ...] = ()
    support: int = 0
    mean: float = 0.0
    variance: Annotated[float, Is(least=0, most=1e300)] = 0.0


@dataclass(frozen=True)
class Variable(Feature):
    """A feature as the mixture models it."""

    binary: bool = False  # a number that is either `mean` or one unit more: two categories
    logarithmic: bool = False  # a number whose mean and variance are those of ln(x + shift)
    shift: Annotated[float, Is(least=0)] = 0.0
    floor: Annotated[float, Is(least=0)] = 0.0  # of its variance within a cluster, in squared units
    ordinal: bool = False  # a number with so few values that its floor matters
    # Values that count as missing in a number. A binary variable that has any says whether a cell is none of them.
    special: tuple[float, ...] = ()
    # Relative to the heaviest feature. It is a number's variance on the scale, and the value of a category's indicator.
    weight: Annotated[float, Is(least=1e-6, most=1)] = 1.0
    by_row: bool = False  # whether the sites standardised it within each object

    @property
    def is_number(self) -> bool:
        return not (self.categorical or self.binary)

    @property
    def marks_zeros(self) -> bool:
        """Whether this is the binary half of a zero-inflated column."""
        return self.binary and bool(self.special)

    @property
    def kind(self) -> str:
        kinds = ("categorical", "binary", "logarithmic", "ordinal")
        return next((kind for kind in kinds if getattr(self, kind)), "plain")


def width(feature: Feature) -> int:
    """Return how many coordinates a feature takes: one for a number, and one for each category."""
    if isinstance(feature, Variable) and feature.binary:
        return 2
    return len(feature.categories) if feature.categorical else 1


def unit(feature: Feature) -> float:
    """Return the feature's standard deviation, or 1 if it has none."""
    return math.sqrt(feature.variance) or 1.0


def coordinate_names(features: Sequence[Feature]) -> list[str]:
    """Return a name for each coordinate: a number's own, or `column = category`."""
    names = []
    for feature in features:
        if feature.categorical:
            names += [f"{feature.name} = {category}" for category in feature.categories]
        else:
            names.append(feature.name)
    return names


def means_and_units(features: Sequence[Feature]) -> tuple[Floats, Floats]:
    """Return two (coordinates,) arrays, such that value = mean + unit × coordinate."""
    widths = np.array([width(feature) for feature in features], np.int64)
    return np.repeat([f.mean for f in features], widths), np.repeat([unit(f) for f in features], widths)


def indicator_columns(variables: Sequence[Variable]) -> Integers:
    """Return, for each indicator, its column's place among those that are not numbers."""
    widths = np.array([width(variable) for variable in variables if not variable.is_number], np.int64)
    return np.repeat(np.arange(len(widths)), widths)


def column_models(features: Sequence[Feature], variables: Sequence[Variable]) -> list[dict[str, Any]]:
    """Return how each feature was modelled, for the summary."""
    # A zero-inflated column has two variables. The first is its number, and gives its kind.
    modelled = {variable.name: variable for variable in reversed(variables)}
    zero_inflated = {variable.name for variable in variables if variable.marks_zeros}
    entries = []
    for feature in features:
        variable = modelled.get(feature.name)
        known = variable or Variable(feature.name)
        entries.append(
            {
                "name": feature.name,
                "kind": variable.kind if variable else "unused",
                "zero_inflated": feature.name in zero_inflated,
                "placeholders": [] if feature.name in zero_inflated else list(known.special),
                "weight": known.weight,
                "by_row": known.by_row,
            }
        )
    return entries


def profiles(
    features: Sequence[Feature], variables: Sequence[Variable], prototypes: Floats, variances: Floats
) -> Floats:
    """Return the clusters' means on the features' scale, from their means and variances on the variables'.

    A feature that the mixture left out has its overall mean in every cluster.
    """
    starts = np.cumsum([0, *map(width, variables)]).tolist()
    placed = list(zip(variables, starts, strict=False))
    modelled = {variable.name: (variable, start) for variable, start in reversed(placed)}
    zero_inflated = {variable.name: (variable, start) for variable, start in placed if variable.marks_zeros}

    def rates(variable: Variable, start: int) -> Floats:
        means = prototypes[:, start : start + width(variable)]
        if variable.weight == 1:
            return means
        # The induced method's prototypes are means of weighted indicators, so they do not add up to 1.
        shares: Floats = means / np.maximum(means.sum(1, keepdims=True), 1e-12)
        return shares

    columns = []
    for feature in features:
        if feature.name not in modelled:
            columns.append(np.full((len(prototypes), width(feature)), 1.0 if feature.categorical else 0.0))
            continue
        variable, start = modelled[feature.name]
        if feature.categorical:
            columns.append(rates(variable, start))
            continue
        scaled = rates(variable, start)[:, 1] if variable.binary else prototypes[:, start]
        means = variable.mean + unit(variable) * scaled
        if variable.logarithmic:
            means = np.exp(means + variable.variance * variances[:, start] / 2) - variable.shift
        if feature.name in zero_inflated:
            means = means * rates(*zero_inflated[feature.name])[:, 1]
        columns.append((means[:, None] - feature.mean) / unit(feature))
    return np.hstack(columns)
