"""What a noisy life table gives: Kaplan–Meier curves, and who was at risk.

A life table is (..., groups, intervals, 3): the censored objects, the events, and the shares of the interval for which
the censored were followed.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from s2cfcm_common.analysis.comparisons import Z95, noise_in
from s2cfcm_common.analysis.context import Context
from s2cfcm_common.analysis.histograms import rising
from s2cfcm_common.analysis.records import SurvivalCurve
from s2cfcm_common.analysis.suppression import min_count
from s2cfcm_common.analysis.table1 import figure
from s2cfcm_common.analysis.tabulation import Subject
from s2cfcm_common.arrays import Floats, Integers

_EXACT_INTERVALS = 5000
_INTERVALS_UNDER_BUDGET = 8
_OBJECTS_AN_INTERVAL = 8  # of a cluster, times the noise's variance
_MAX_POINTS = 400  # on a curve


@dataclass(frozen=True)
class TimeGrid:
    times: Floats  # the ends of the intervals
    instants: bool  # whether each holds one value of the time, and may show a single event

    @classmethod
    def of(cls, context: Context, time: Subject) -> Self:
        """Round times up to the end of follow-up. The less noise, the more of them."""
        if context.exact:
            most = _EXACT_INTERVALS
        elif context.budgeted:
            most = _INTERVALS_UNDER_BUDGET
        else:
            affordable = context.objects / context.clusters / (_OBJECTS_AN_INTERVAL * context.noise**2)
            most = int(np.clip(affordable, 12, 100))
        end = time.largest if time.largest > 0 else 1.0
        power = 10.0 ** math.floor(math.log10(end / most))
        width = max(next(power * factor for factor in (1, 2, 5, 10) if power * factor * most >= end), time.step)
        times = np.array([float(f"{width * count:.12g}") for count in range(1, math.ceil(end / width) + 1)])
        return cls(times, width == time.step and context.exact and context.min_support <= 1)


def entering(table: Floats) -> Floats:
    """(..., groups, intervals): the objects still followed as each interval begins."""
    leaving = table[..., 0] + table[..., 1]
    followed: Floats = leaving[..., ::-1].cumsum(-1)[..., ::-1]
    return followed


def risk_sets(table: Floats) -> tuple[Floats, Floats]:
    """The objects at risk and the events, both (..., intervals, groups). The censored count while followed."""
    at_risk = entering(table) - (table[..., 0] - table[..., 2])
    return at_risk.mT, table[..., 1].mT


def exposures(table: Floats) -> tuple[Floats, Floats]:
    """As `risk_sets`, but an object with an event is at risk only until then, under a constant hazard."""
    at_risk, events = risk_sets(table)
    risks = np.clip(events / np.maximum(at_risk, 1e-9), 1e-9, 0.99)
    return at_risk * risks / -np.log1p(-risks), events


def kaplan_meier(
    context: Context, cluster: int, table: Floats, grid: TimeGrid, noise: float, objects: int | None
) -> SurvivalCurve:
    """From one cluster's table, with Greenwood's variance on the log-log scale. `objects` is its count, as shown."""
    table = table[None]
    at_risk, events = (own[:-1, 0] for own in risk_sets(table))
    logs = _log_survival(table)
    greenwood = np.cumsum(events / np.maximum(at_risk * (at_risk - events), 1e-9))
    variances = context.design_effect * np.maximum(greenwood, 0) + (noise_in(_log_survival, table, noise) ** 2).sum(0)
    logs = np.minimum(-rising(-logs), 0)
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        stretch = np.exp(Z95 * np.sqrt(variances) / -logs)
        bounds = np.exp(logs * stretch), np.exp(logs / stretch)
    survival = np.exp(logs).round(12)
    low, high = (np.where((survival == 0) | (survival == 1), survival, bound) for bound in bounds)

    followed = np.maximum(-rising(-entering(table)[0]), 0)
    shown = np.rint(followed * (objects / max(followed[0], 1e-9) if objects else 1)).astype(np.int64)
    points = _points(context, shown, np.cumsum(table[0, :, 1]), noise)
    points = [place for place in points if shown[place + 1] or events[place] > 0.5]  # within the follow-up
    # Where each interval is one instant, its events are known to have been at risk at that very time.
    at_times = shown[1:] + np.rint(events).astype(np.int64) if grid.instants else shown[1:]
    return SurvivalCurve(
        cluster=cluster,
        time=[0.0, *grid.times[points].tolist()],
        at_risk=[int(count) if objects else None for count in (shown[0], *at_times[points])],
        survival=[1.0, *map(figure, survival[points].tolist())],
        low=[1.0, *map(figure, low[points].tolist())],
        high=[1.0, *map(figure, high[points].tolist())],
    )


def _log_survival(table: Floats) -> Floats:
    """(..., times), of a table with one group."""
    at_risk, events = (own[..., :-1, 0] for own in risk_sets(table))
    hazards = np.where(at_risk > 1e-6, events / np.maximum(at_risk, 1e-6), 0)
    logs: Floats = np.log(np.clip(1 - hazards, 1e-300, 2)).cumsum(-1)
    return logs


def _points(context: Context, followed: Integers, events: Floats, noise: float) -> list[int]:
    """The times that a curve may show. No step between two of them, or after the last, is of a few objects.

    followed: as each interval begins. events: up to each one's end.
    """
    least = context.min_support

    def is_small(*counts: float) -> bool:
        return any(0.5 < count < least - 1e-6 for count in counts)

    points: list[int] = []
    last_followed = followed[0]
    last_events = 0.0
    for place in np.flatnonzero(np.diff(followed)).tolist():
        left = last_followed - followed[place + 1]
        remaining = followed[place + 1]
        if noise:
            end_noise = noise * math.sqrt(2 * (len(events) - place))
            hidden = events[place] < min_count(least, noise) or remaining < min_count(least, end_noise)
        else:
            new = events[place] - last_events
            later = events[-1] - events[place]
            hidden = is_small(new, left - new, later, remaining - later)
        if not (hidden or is_small(left)):
            points.append(place)
            last_followed = remaining
            last_events = events[place]
    stride = max(math.ceil(len(points) / _MAX_POINTS), 1)
    return points[::-stride][::-1]  # counted from the end, so that the last time stays
