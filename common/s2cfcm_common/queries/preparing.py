"""The queries that put the sites' columns on one scale."""

import math
from dataclasses import dataclass
from typing import Annotated

from s2cfcm_common.features import Feature, Variable, width
from s2cfcm_common.protocol.forms import Is
from s2cfcm_common.queries.statistics import Statistic, Statistics

MAX_EXPONENT = 64
MAGNITUDES = 4 * MAX_EXPONENT + 3  # each sign's octaves, and zero


@dataclass(frozen=True)
class Magnitudes:
    """How many of each number's cells lie in each octave, from the most negative to the most positive."""

    names: tuple[str, ...]

    def statistics(self) -> Statistics:
        return {"counts": Statistic((len(self.names), MAGNITUDES), math.sqrt(len(self.names)))}


@dataclass(frozen=True)
class Marginals:
    """For each number, sums of the powers of its standardised and clipped cells. For each category, its count."""

    variables: tuple[Variable, ...]
    clip: Annotated[float, Is(least=1, most=10)]
    detailed: bool  # whether to add the third powers, and each site's own means

    def statistics(self) -> Statistics:
        numbers = sum(variable.is_number for variable in self.variables)
        indicators = sum(map(width, self.variables)) - numbers
        root = math.sqrt(numbers)
        found = {
            "present": Statistic((numbers,), root),
            "whole": Statistic((numbers,), root),
            "first": Statistic((numbers,), root * self.clip),
            "second": Statistic((numbers,), root * self.clip**2, unit=2),
            "counts": Statistic((indicators,), math.sqrt(len(self.variables) - numbers)),
        }
        if self.detailed:
            found["third"] = Statistic((numbers,), root * self.clip**3, unit=4)
            found["site_present"] = Statistic((numbers,), root, summed=False, support="site_present")
            found["site_first"] = Statistic((numbers,), root * self.clip, summed=False, support="site_present")
        return found


@dataclass(frozen=True)
class Encode:
    """From here on an object is a point with these variables, numbers first."""

    variables: tuple[Variable, ...]
    features: tuple[Feature, ...]  # the scale on which results are shown
    sample: Annotated[float, Is(least=0, most=1)]  # the share of the objects on which models are tried

    def statistics(self) -> Statistics:
        return {}
