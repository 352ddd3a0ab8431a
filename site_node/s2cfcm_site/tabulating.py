"""The exact sums behind Table 1 and outcomes, from a table's cells as they were read."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from s2cfcm_common.analysis.hazards import cox_terms, log_rank_terms
from s2cfcm_common.arrays import Flags, Floats, Integers
from s2cfcm_common.kernels.compiler import in_parallel
from s2cfcm_common.kernels.histograms import tabulate_column
from s2cfcm_common.kernels.scaling import plain_cells
from s2cfcm_common.names import caseless, fold
from s2cfcm_common.queries.describing import DIGIT_KINDS, CoxScores, Endpoint, EventCounts, Tabulate, TabulatedColumn
from s2cfcm_common.scratch import blocks
from s2cfcm_site.subgroups import number_or_nan
from s2cfcm_site.tables import Coded, Table

_MISSING = 2  # beside 0 for no event and 1 for one


@dataclass(frozen=True)
class Grouped:
    """A table's objects in groups. A column that it lacks, or holds as another kind, has only missing cells."""

    table: Table
    groups: Integers  # (objects,)
    weights: Floats
    sample: Integers | None = None  # the objects that stand for a large table
    _follow_ups: dict[Endpoint, "FollowUp"] = field(default_factory=dict, init=False)

    def answer(self, query: Tabulate | EventCounts | CoxScores) -> dict[str, ArrayLike]:
        if isinstance(query, Tabulate):
            return self._tabulate(query)
        return self._count_events(query) if isinstance(query, EventCounts) else self._cox_scores(query)

    @cached_property
    def _columns(self) -> dict[str, Floats | Coded]:
        return {caseless(name): column for name, column in (self.table.columns | self.table.described).items()}

    def _numbers(self, column: TabulatedColumn, rows: slice | Integers) -> Floats:
        cells = self._columns.get(caseless(column.name))
        if cells is None or isinstance(cells, Coded):
            return np.full(len(self.groups[rows]), np.nan)
        cells = cells[rows]
        if column.placeholders:
            return np.where(np.isin(cells, np.array(column.placeholders, cells.dtype)), np.nan, cells)
        return cells

    def _places(self, column: TabulatedColumn, rows: slice | Integers) -> Integers:
        """Each cell's place among the levels, then the others, then the missing."""
        cells = self._columns.get(caseless(column.name))
        other = len(column.levels)
        if isinstance(cells, Coded):
            known = {fold(level): place for place, level in enumerate(column.levels)}
            places = np.array([*(known.get(fold(level), other) for level in cells.levels), other + 1])
            return places[cells.codes[rows]]
        numbers = self._numbers(column, rows)
        places = np.where(np.isnan(numbers), other + 1, other)
        for place, level in enumerate(column.levels):
            places[numbers == number_or_nan(level)] = place
        return places

    def _tabulate(self, query: Tabulate) -> dict[str, ArrayLike]:
        count = query.partition.groups
        grid = query.grid
        edges = np.array(grid.edges, np.float64, order="C")
        scales = np.stack([grid.centres, 1 / grid.spreads], -1)

        def add_up(rows: slice | Integers) -> tuple[Floats, ...]:
            groups = np.array(self.groups[rows], np.intp)
            weights = plain_cells(self.weights[rows])
            bins = np.zeros((len(edges), count, edges.shape[2] - 1))
            sums = np.zeros((len(edges), count, 4))
            digits = np.zeros((len(edges), DIGIT_KINDS if "digits" in query.wanted else 0))
            for column, *arrays in zip(query.numbers, edges, scales, bins, sums, digits, strict=True):
                cells = plain_cells(self._numbers(column, rows))
                tabulate_column(cells, groups, weights, arrays[0], arrays[1], float(query.clip), *arrays[2:])
            levels = [
                _crossed(groups, count, self._places(column, rows), len(column.levels) + 2, weights)
                for column in query.categories
            ]
            return bins, sums, digits, np.hstack([np.empty((count, 0)), *levels])

        parts: list[slice | Integers] = [*blocks(self.table.rows)] or [slice(0)]
        if query.sampled and self.sample is not None:
            parts = [self.sample]
        bins, sums, digits, levels = (np.sum(own, 0) for own in zip(*in_parallel(add_up, parts), strict=True))
        summed = {"cells": sums[..., :2], "first": sums[..., 2], "second": sums[..., 3]}
        own = {f"site_{name}": value for name, value in summed.items()}
        return {**summed, **own, "present": sums[..., 0], "bins": bins, "digits": digits, "levels": levels}

    def _follow_up(self, endpoint: Endpoint, count: int) -> "FollowUp":
        """An object with no time, or a negative one, is missing."""
        if endpoint not in self._follow_ups:
            every = slice(None)
            states = np.array([0, 1, _MISSING] if endpoint.negated else [1, 0, _MISSING], np.int8)
            states = states[self._places(TabulatedColumn(endpoint.column, (endpoint.level,)), every)]
            times = self._numbers(TabulatedColumn(endpoint.time), every) if endpoint.time else np.zeros(len(states))
            states[~(times >= 0)] = _MISSING
            known = states != _MISSING
            cells = _crossed(self.groups, count, states, 3, self.weights)
            objects = times[known].astype(np.float64), states[known] == 1, self.groups[known], self.weights[known]
            self._follow_ups[endpoint] = FollowUp(cells, *objects)
        return self._follow_ups[endpoint]

    def _count_events(self, query: EventCounts) -> dict[str, ArrayLike]:
        followed = self._follow_up(query.endpoint, query.partition.groups)
        values: dict[str, ArrayLike] = {"cells": followed.cells, "site_cells": followed.cells}
        if {"table", "site_table"} & set(query.wanted):
            table = followed.life_table(query.times, query.untimed)
            values |= {"table": table, "site_table": table}
        if {"score", "variance"} & set(query.wanted):
            values["score"], values["variance"] = log_rank_terms(*followed.risk_sets[:2])
        return values

    def _cox_scores(self, query: CoxScores) -> dict[str, ArrayLike]:
        followed = self._follow_up(query.endpoint, query.partition.groups)
        values: dict[str, ArrayLike] = {"events": np.where(query.own_hazards > 0, followed.cells[:, 1], 0)}
        values["score"], values["information"] = followed.cox_terms(query.hazards)
        if query.by_site:
            values["site_score"], values["site_information"] = followed.cox_terms(query.own_hazards)
        return values


@dataclass(frozen=True)
class FollowUp:
    """The objects of which it is known whether they had an event, and when."""

    cells: Floats  # (groups, 3): without the event, with it, and missing
    times: Floats
    happened: Flags
    groups: Integers
    weights: Floats

    @property
    def count(self) -> int:
        return len(self.cells)

    def life_table(self, ends: Floats, untimed: tuple[int, ...]) -> Floats:
        """An event at an interval's end is within it. An object censored then has lived through it."""
        happened = self.happened
        times = np.where(happened & np.isin(self.groups, untimed), ends.max(initial=0) * 2 + 1, self.times)
        intervals = np.where(happened, np.searchsorted(ends, times), np.searchsorted(ends, times, "right"))
        starts = np.append(0, ends)[intervals]
        widths = np.append(np.diff(ends, prepend=0), np.inf)[intervals]
        followed = np.where(intervals < len(ends), np.clip((times - starts) / widths, 0, 1), 0.5)
        censored = np.where(happened, 0, self.weights)
        parts = censored, np.where(happened, self.weights, 0), censored * followed
        return np.dstack([_crossed(self.groups, self.count, intervals, len(ends) + 1, own) for own in parts])

    @cached_property
    def risk_sets(self) -> tuple[Floats, ...]:
        """(times of events, groups): the objects at risk, the events, and the events without their weights."""
        distinct, places = np.unique(self.times, return_inverse=True)
        weighings = self.weights, np.where(self.happened, self.weights, 0), self.happened.astype(np.float64)
        leaving, events, ties = (_crossed(places, len(distinct), self.groups, self.count, own) for own in weighings)
        eventful = ties.any(1)
        return leaving[::-1].cumsum(0)[::-1][eventful], events[eventful], ties[eventful]

    def cox_terms(self, hazards: Floats) -> tuple[Floats, Floats]:
        """Cox's score and information. Tied events leave the risk set by equal parts, after Efron (1977)."""
        at_risk, events, ties = self.risk_sets
        counts = (ties @ (hazards > 0)).astype(np.intp)
        parts = np.repeat(events / np.maximum(counts, 1)[:, None], counts, 0)
        before = np.arange(len(parts)) - np.repeat(np.cumsum(counts) - counts, counts)
        return cox_terms(np.repeat(at_risk, counts, 0) - before[:, None] * parts, parts, hazards)


def _crossed(rows: Integers, height: int, columns: Integers, width: int, weights: Floats) -> Floats:
    cells = np.bincount(rows.astype(np.intp) * width + columns, weights, height * width)
    return cells.reshape(height, width).astype(np.float64)
