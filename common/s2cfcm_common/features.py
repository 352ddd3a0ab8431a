"""A column on a scale: as users see it, and as the mixture models it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from s2cfcm_common.arrays import Floats, Integers
from s2cfcm_common.protocol.forms import Is


@dataclass(frozen=True)
class Feature:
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

    @property
    def is_number(self) -> bool:
        return not (self.categorical or self.binary)


def width(feature: Feature) -> int:
    """How many coordinates a feature takes: one for a number, and one for each category."""
    if isinstance(feature, Variable) and feature.binary:
        return 2
    return len(feature.categories) if feature.categorical else 1


def unit(feature: Feature) -> float:
    return math.sqrt(feature.variance) or 1.0


def coordinate_names(features: Sequence[Feature]) -> list[str]:
    return [
        name
        for feature in features
        for name in ([f"{feature.name} = {c}" for c in feature.categories] if feature.categorical else [feature.name])
    ]


def means_and_units(features: Sequence[Feature]) -> tuple[Floats, Floats]:
    """For each coordinate: value = mean + unit × coordinate."""
    widths = np.array([width(feature) for feature in features], np.int64)
    return np.repeat([f.mean for f in features], widths), np.repeat([unit(f) for f in features], widths)


def indicator_columns(variables: Sequence[Variable]) -> Integers:
    """For each indicator, its column's place among those that are not numbers."""
    widths = np.array([width(variable) for variable in variables if not variable.is_number], np.int64)
    return np.repeat(np.arange(len(widths)), widths)


def profiles(
    features: Sequence[Feature], variables: Sequence[Variable], prototypes: Floats, variances: Floats
) -> Floats:
    """The clusters' means on the features' scale, from their means and variances on the variables'.

    A feature that the mixture left out has its overall mean in every cluster.
    """
    starts = np.cumsum([0, *map(width, variables)]).tolist()
    modelled = {variable.name: (variable, start) for variable, start in zip(variables, starts, strict=False)}
    columns = []
    for feature in features:
        if feature.name not in modelled:
            columns.append(np.full((len(prototypes), width(feature)), 1.0 if feature.categorical else 0.0))
            continue
        variable, start = modelled[feature.name]
        if feature.categorical:
            columns.append(prototypes[:, start : start + width(feature)])
            continue
        means = variable.mean + unit(variable) * prototypes[:, start + width(variable) - 1]
        if variable.logarithmic:
            means = np.exp(means + variable.variance * variances[:, start] / 2) - variable.shift
        columns.append((means[:, None] - feature.mean) / unit(feature))
    return np.hstack(columns)
