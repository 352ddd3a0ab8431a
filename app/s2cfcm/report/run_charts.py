"""The charts of a run that are not tables: survival curves, and what changed by round."""

import math
from bisect import bisect_right
from collections.abc import Sequence

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from s2cfcm.report import technical
from s2cfcm.report.blocks import colour
from s2cfcm.report.charts import GREY, Plot, frame, label, legend, line, literal, without_tex
from s2cfcm.report.clusters import largest
from s2cfcm.report.phrases import MISSING, number, sentences, shortened, spaced
from s2cfcm.report.records import Run
from s2cfcm_common.analysis.records import OutcomeResult, SurvivalCurve

_MAX_CURVES = 7
_MAX_TIMES = 5
_MAX_NAMED_SITES = 6
_MAX_SITES = 100
_DASHES = ("-", "--", "-.", ":")


@without_tex
def survival(run: Run, outcome: OutcomeResult) -> Plot:
    shown = largest(run.totals, _MAX_CURVES)
    curves = [curve for curve in outcome.curves if curve.cluster in shown]
    caption = sentences(
        f"Kaplan–Meier curves for “{shortened(outcome.outcome)}”, with 95% intervals.",
        "To protect individuals they step only at some times, so a number at risk may be a bound.",
        f"These are the {len(shown)} largest clusters." if len(shown) < len(run.totals) else None,
    )
    heights = [2.8, 0.2 * max(len(curves), 1)]
    plot = frame(caption, height=sum(heights) + 0.8)
    axes, below = plot.subplots(2, sharex=True, height_ratios=heights)
    end = max((curve.time[-1] for curve in curves), default=0) or 1
    ticks = [time for time in MaxNLocator(_MAX_TIMES, steps=[1, 2, 3, 5, 6, 10]).tick_values(0, end) if time <= end]
    keys = []
    for row, curve in enumerate(curves):
        share, low, high = (np.array(values, float) for values in (curve.survival, curve.low, curve.high))
        axes.fill_between(curve.time, low, high, step="post", color=colour(curve.cluster), alpha=0.15, linewidth=0)
        dashes = _DASHES[row % len(_DASHES)]
        drawn = line(axes, curve.time, share, curve.cluster, drawstyle="steps-post", marker="", linestyle=dashes)
        keys.append((run.names[curve.cluster], drawn))
        for time in ticks:
            below.text(time, row, _at_risk(curve, time), ha="center", va="center", fontsize="small")
    axes.set_xticks(ticks, list(map(number, ticks)))
    axes.tick_params(labelbottom=True)
    axes.margins(x=0.08)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    label(axes, shortened(outcome.time or "", 20), "Share without the event")
    below.set_title("Number at risk", loc="left", fontsize="small", fontweight="bold")
    below.set_yticks(range(len(curves)), [literal(name, 14) for name, _ in keys], fontsize="small")
    below.set_ylim(max(len(curves), 1) - 0.5, -0.5)
    below.tick_params(length=0, labelbottom=False)
    below.spines[:].set_visible(False)
    legend(plot, keys)
    return plot


def _at_risk(curve: SurvivalCurve, time: float) -> str:
    place = bisect_right(curve.time, time * (1 + 1e-9)) - 1
    if time > curve.time[-1] or curve.at_risk[place] is None:
        return MISSING
    return f"{'' if math.isclose(curve.time[place], time) else '≤'}{curve.at_risk[place]:,}"


@without_tex
def objective(run: Run) -> Plot:
    plot = frame("The objective by round. The line breaks where it is not comparable.")
    axes = plot.subplots()
    keys = [
        (stage, _trace(axes, run, places, [run.history[place].objective for place in places], series))
        for series, (stage, places) in enumerate(technical.stages(run).items())
    ]
    _by_round(axes, "Objective")
    legend(plot, keys)
    return plot


@without_tex
def terms(run: Run) -> Plot:
    plot = frame("How far each term of the objective has moved since the first round of its stage.")
    axes = plot.subplots()
    keys = {}
    names = dict.fromkeys(name for entry in run.history for name, value in entry.terms.items() if value)
    for series, name in enumerate(names):
        for places in technical.stages(run).values():
            values = np.array([run.history[place].terms.get(name, 0) for place in places])
            keys[spaced(name)] = _trace(axes, run, places, (values - values[0]).tolist(), series)
    _by_round(axes, "Change in the term")
    legend(plot, list(keys.items()))
    return plot


@without_tex
def influence(run: Run) -> Plot:
    rounds = [place + 1 for place, entry in enumerate(run.history) if entry.influence]
    weights = np.array([entry.influence for entry in run.history if entry.influence])
    order = run.by_weight()[:_MAX_SITES]
    named = sorted(order) if len(order) <= _MAX_NAMED_SITES else order[:3]
    others = order[len(named) :]
    which = "The three with the least weight are in colour." if others else None
    plot = frame(sentences("The mean weight, β, that each site gets from its peers.", which))
    axes = plot.subplots()
    for site in others:
        axes.plot(rounds, weights[:, site], color=GREY, linewidth=0.5)
    legend(plot, [(run.sites[site], line(axes, rounds, weights[:, site], k)) for k, site in enumerate(named)])
    _by_round(axes, "Mean β from peers")
    return plot


def _trace(axes: Axes, run: Run, places: Sequence[int], values: Sequence[float], series: int) -> Artist:
    restarts = [k for k, place in enumerate(places) if k and run.history[place].restarted]
    rounds, broken = np.insert(np.array([np.add(places, 1), values], float), restarts, np.nan, axis=1)
    return line(axes, rounds, broken, series)


def _by_round(axes: Axes, title: str) -> None:
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    axes.yaxis.set_major_locator(MaxNLocator(4))
    label(axes, "Round", title)
