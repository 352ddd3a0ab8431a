"""The queries that describe clusters, and compare their outcomes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from s2cfcm_common.arrays import Floats
from s2cfcm_common.mixture.predictor import Predictor
from s2cfcm_common.protocol.forms import Is, MalformedError
from s2cfcm_common.queries.classes import HoldOut
from s2cfcm_common.queries.statistics import UNBOUNDED, Statistic, Statistics
from s2cfcm_common.settings.method import MAX_CLUSTERS

MAX_DECIMALS = 3
DIGIT_KINDS = 5 + MAX_DECIMALS  # 0, 1, 2, another whole number, one with each count of decimals, and any other
UNTYPICAL = 0.95
_USUAL_CLIP = 6


@dataclass(frozen=True)
class Partition:
    """Each object is in the cluster of its largest membership."""

    predictors: tuple[Predictor, ...] = ()  # one, or none for a single group
    pull: Annotated[float, Is(least=0, most=1e4)] = 0.0
    groups: Annotated[int, Is(least=1, most=MAX_CLUSTERS)] = 1
    hold_outs: tuple[HoldOut, ...] = ()  # one at a suspect site, which uses its own model if this test favours that


@dataclass(frozen=True)
class TabulatedColumn:
    name: str
    levels: tuple[str, ...] = ()
    placeholders: tuple[float, ...] = ()  # numbers that count as missing


@dataclass(frozen=True)
class Grid:
    """For each number and group: the bins of its histogram, and the scale of its moments."""

    edges: Annotated[Floats, Is("numbers groups edges", -1e300, 1e300)]
    centres: Annotated[Floats, Is("numbers groups", -1e300, 1e300)]
    spreads: Annotated[Floats, Is("numbers groups", 1e-300, 1e300)]


@dataclass(frozen=True)
class Tabulate:
    """Sums of observed cells, by group.

    `cells`: each number's present and missing ones. `first`, `second`: powers of those, standardised and clipped.
    `digits`: how many are of each of the `DIGIT_KINDS`. `levels`: each category's levels, any others, and the missing.
    """

    partition: Partition
    numbers: tuple[TabulatedColumn, ...]
    categories: tuple[TabulatedColumn, ...]
    grid: Grid
    clip: Annotated[float, Is(least=1, most=1e4)]
    wanted: tuple[str, ...]
    sampled: bool = False

    def statistics(self) -> Statistics:
        shape = len(self.numbers), self.partition.groups
        if self.grid.centres.shape != shape or self.grid.edges.shape[2] < 2:
            raise MalformedError("a grid does not fit its numbers and groups")
        root, clip = math.sqrt(len(self.numbers)), self.clip
        # A tight clip is a budget's, where each statistic should cost about as much as a count.
        first_unit, second_unit = (1.0, 3.0) if clip >= _USUAL_CLIP else (clip / 2, clip**2 / 2)
        levels = sum(len(column.levels) + 2 for column in self.categories)
        offered = {
            "cells": Statistic((*shape, 2), root),
            "bins": Statistic((*shape, self.grid.edges.shape[2] - 1), root),
            "digits": Statistic((shape[0], DIGIT_KINDS), root),
            "first": Statistic(shape, root * clip, first_unit),
            "second": Statistic(shape, root * clip**2, second_unit),
            "levels": Statistic((shape[1], levels), math.sqrt(len(self.categories))),
            "site_cells": Statistic((*shape, 2), root, summed=False, support="cells"),
            "site_first": Statistic(shape, root * clip, first_unit, summed=False, support="present"),
            "site_second": Statistic(shape, root * clip**2, second_unit, summed=False, support="present"),
        }
        return _chosen(offered, self.wanted)


@dataclass(frozen=True)
class Endpoint:
    """An object has the event if its cell is the `level` or, if `negated`, any other value."""

    column: str
    time: str = ""
    level: str = ""
    negated: bool = False


@dataclass(frozen=True)
class EventCounts:
    """`cells`: each group's objects without the event, with it, and with a missing cell.

    `table`: a life table with an interval up to each of the `times`, and one beyond. It holds the censored objects,
    the events, and the shares of the interval for which the censored were followed.
    `score`, `variance`: the terms of a log-rank test within the site, at the exact times.
    """

    partition: Partition
    endpoint: Endpoint
    times: Annotated[Floats, Is("times", 1e-300, 1e300, rising=True)]
    wanted: tuple[str, ...]
    untimed: tuple[int, ...] = ()  # groups with so few events that the table puts them all beyond the times

    def statistics(self) -> Statistics:
        groups = self.partition.groups
        table = groups, len(self.times) + 1, 3
        offered = {
            "cells": Statistic((groups, 3), 1),
            "table": Statistic(table, math.sqrt(2)),
            "score": Statistic((groups,), UNBOUNDED),
            "variance": Statistic((groups, groups), UNBOUNDED, unit=0.25),
            "site_cells": Statistic((groups, 3), 1, summed=False, support="cells"),
            "site_table": Statistic(table, math.sqrt(2), summed=False, support="table"),
        }
        return _chosen(offered, self.wanted)


@dataclass(frozen=True)
class CoxScores:
    """The gradient and information of the site's partial likelihood at these hazards, of which 0 leaves a group out."""

    partition: Partition
    endpoint: Endpoint
    hazards: Annotated[Floats, Is("groups", 0, 1e15)]
    own_hazards: Annotated[Floats, Is("groups", 0, 1e15)]
    by_site: bool  # whether to add the same at its own hazards

    def statistics(self) -> Statistics:
        groups = self.partition.groups
        if len(self.hazards) != groups:
            raise MalformedError("the hazards do not fit the groups")
        found = {
            "score": Statistic((groups,), UNBOUNDED),
            "information": Statistic((groups, groups), UNBOUNDED, unit=0.25),
        }
        if self.by_site:
            found["site_score"] = Statistic((groups,), UNBOUNDED, summed=False, support="events")
            found["site_information"] = Statistic((groups, groups), UNBOUNDED, 0.25, summed=False, support="events")
        return found


@dataclass(frozen=True)
class Typicality:
    """`fit`: of the sample, its objects, their largest memberships, and those past the `UNTYPICAL` percentile."""

    predictor: Predictor

    def statistics(self) -> Statistics:
        return {"fit": Statistic((3,), math.sqrt(3))}


@dataclass(frozen=True)
class Commission:
    """What to report, by the names in the settings."""

    table1: bool = False
    describe: tuple[str, ...] = ()
    outcomes: tuple[Endpoint, ...] = ()


def _chosen(offered: Statistics, wanted: Sequence[str]) -> Statistics:
    if unknown := set(wanted) - offered.keys():
        raise MalformedError(f"a query has no statistic {min(unknown)[:40]!r}")
    return {name: offered[name] for name in wanted}
