"""A study's scores against a swept key."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from s2cfcm.report.blocks import colour
from s2cfcm.report.charts import NARROW, Plot, frame, label, legend, line, literal, without_tex
from s2cfcm.report.phrases import capitalised, sentences
from s2cfcm.report.records import Estimate, StudyRecord
from s2cfcm.report.scores import SHARES, intervals, score_name

_MAX_TICKS = 6
_MAX_METHODS = 12


@without_tex
def sweep(study: StudyRecord, key: str, panels: Sequence[tuple[str, Sequence[Estimate]]]) -> Plot:
    """Each panel has a title and the means of one score."""
    name = score_name(panels[0][1][0].score)
    across = min(len(panels), 3)
    down = math.ceil(len(panels) / across)
    caption = sentences(f"Mean {name} by {key}.", intervals(study))
    plot = frame(caption, NARROW if across == 1 else 3.6 * across, 3 * down)
    grid = list(plot.subplots(down, across, squeeze=False, sharey=True).flat)
    keys = {}
    for axes, (title, entries) in zip(grid, panels, strict=False):
        places, ordered = _positions(axes, study, key)
        for series, method in enumerate(study.methods[:_MAX_METHODS]):
            if own := sorted((e for e in entries if e.method == method), key=lambda entry: places[entry.setting]):
                x = [places[entry.setting] + 0.03 * (series - len(study.methods) / 2) for entry in own]
                axes.vlines(x, *np.transpose([entry.interval for entry in own]), color=colour(series), linewidth=1)
                keys[method] = line(axes, x, [e.mean for e in own], series, linestyle="-" if ordered else "")
        if entries[0].score in SHARES:
            axes.yaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
        axes.set_title(literal(title), loc="left", fontsize="medium")
        label(axes, key, capitalised(name))
    for axes in grid[len(panels) :]:
        axes.remove()
    if len(keys) > 1:
        legend(plot, list(keys.items()))
    return plot


def _positions(axes: Axes, study: StudyRecord, key: str) -> tuple[list[int], bool]:
    """Each setting's place, with the values evenly spaced, and whether they are numbers."""
    labels = [study.value(setting, key) for setting in range(len(study.settings))]
    values = {text: setting[key] for text, setting in zip(labels, study.settings, strict=True)}
    numeric = all(type(value) in (int, float) for value in values.values())
    order = sorted(values, key=values.__getitem__) if numeric else list(values)
    step = math.ceil(len(order) / _MAX_TICKS)
    ticks = [literal(text, 16) for text in order[::step]]
    axes.set_xticks(range(0, len(order), step), ticks, rotation=90 if max(map(len, ticks)) * len(ticks) > 36 else 0)
    axes.set_xlim(-0.4, len(order) - 0.6)
    return [order.index(text) for text in labels], numeric
