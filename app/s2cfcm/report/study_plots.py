"""The plots of a study: means, paired differences and sweeps, each with its intervals."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from s2cfcm.report.axes import Box, Scale, grid, ladder, panel
from s2cfcm.report.canvas import INK, SOFT, Canvas, Plot, route, style
from s2cfcm.report.phrases import byte_size, number, percent, points, signed, spaced
from s2cfcm.report.records import Estimate, Study

SHARES = ("accuracy", "macro_f1")

_NAMES = {
    "macro_f1": "macro F1",
    "ari": "adjusted Rand index",
    "nmi": "normalised mutual information",
    "faulty_beta": "β given to a faulty site",
}
_MOST_RUNGS = 36
_MOST_PANELS = 12
_MOST_POINTS = 40


def score_name(score: str) -> str:
    return _NAMES.get(score) or spaced(score.removeprefix("validity_"))


def written(score: str, value: float | None) -> str:
    if score == "bytes" and value is not None:
        return byte_size(max(value, 0))
    if score in ("ari", "nmi", "faulty_beta") and value is not None:
        return f"{value:z.3f}".replace("-", "−")
    return percent(value) if score in SHARES else number(value)


def written_difference(score: str, value: float | None) -> str:
    return points(value) if score in SHARES else signed(value, 2)


def _intervals(study: Study) -> str:
    return f", with {study.confidence:.0%} intervals over {study.repeats:,} repeats" * (study.repeats > 1)


def _forest(study: Study, entries: Sequence[Estimate], paired: bool, x_title: str, caption: str) -> Plot | None:
    if not entries:
        return None
    score = entries[0].score
    ordered = sorted(entries, key=lambda e: (not paired and e.setting, study.methods.index(e.method), e.setting))
    shown = ordered[:_MOST_RUNGS]
    canvas = Canvas(800)
    names = [" · ".join(filter(None, (study.describe(e.setting), "vs " * paired + e.method))) for e in shown]
    factor = 100 if paired and score in SHARES else 1
    ends = [factor * end for entry in shown for end in entry.interval] + [0] * paired
    x, y = ladder(canvas, names, Scale.around(ends, percent=score in SHARES and not paired), 4, x_title, 70)
    if paired:
        canvas.line([x.at(0)] * 2, [y.start, y.end], SOFT, 1.3)
    for row, entry in enumerate(shown):
        look = style(study.methods.index(entry.method))
        canvas.line(x.each(factor * end for end in entry.interval), [y.at(row)] * 2, look.colour, 2.2)
        canvas.marks([x.at(factor * entry.mean)], [y.at(row)], replace(look, hollow=paired and not entry.sign), 4.5)
        words = (written_difference if paired else written)(score, entry.mean)
        canvas.text(canvas.width - 2, y.at(row), words, "end", colour=INK)
    cut = f" These are the first {len(shown)} of {len(ordered):,}." * (len(shown) < len(ordered))
    return canvas.plot(y.end + 42, caption + cut)


def comparison(study: Study, score: str) -> Plot | None:
    entries = [entry for entry in study.means if entry.score == score]
    name = score_name(score)
    return _forest(study, entries, False, name, f"Each method's mean {name}{_intervals(study)}.")


def differences(study: Study, score: str) -> Plot | None:
    entries = [entry for entry in study.differences if entry.score == score]
    name = score_name(score)
    return _forest(
        study,
        entries,
        True,
        f"{study.method} minus the other, in {'points of ' * (score in SHARES)}{name}",
        f"Differences on the same splits{_intervals(study)}. A hollow mark is one that may be chance.",
    )


def main_key(study: Study) -> str:
    """The swept key with the most values."""
    return max(study.swept, key=lambda key: len({study.value(k, key) for k in range(len(study.settings))}))


def _positions(study: Study, key: str) -> tuple[list[float], Scale, bool]:
    """Each setting's place on the axis, its scale, and whether the values are numbers."""
    values = [setting[key] for setting in study.settings]
    labels = [study.value(setting, key) for setting in range(len(values))]
    numeric = all(isinstance(value, int | float) and not isinstance(value, bool) for value in values)
    distinct = dict(zip(labels, values, strict=True))
    order = sorted(distinct, key=distinct.__getitem__) if numeric else list(distinct)
    places = {label: float(place) for place, label in enumerate(order)}
    # Evenly spaced numbers need no care. Others keep their distances, or their ratios, unless that crowds them.
    for transform in (float, math.log) if numeric else ():
        if transform is float or min(values) > 0:
            spread = [transform(distinct[label]) for label in order]
            if all(b - a > (spread[-1] - spread[0]) / (2.5 * len(spread)) for a, b in pairwise(spread)):
                places = dict(zip(order, spread, strict=True))
                break
    ticks = [(places[label], label) for label in order[:: math.ceil(len(order) / 7)]]
    scale = replace(Scale.around(places.values(), pad=0.07 if numeric else 0.5 / max(len(order) - 1, 1)), ticks=ticks)
    return [places[label] for label in labels], scale, numeric


def sweep(study: Study, scores: Sequence[str], key: str) -> Plot | None:
    """A panel for each score and each combination of the other swept keys."""
    places, across, numeric = _positions(study, key)
    panels: dict[tuple[str, str], list[Estimate]] = {}
    for entry in sorted((e for e in study.means if e.score in scores), key=lambda e: scores.index(e.score)):
        panels.setdefault((entry.score, study.describe(entry.setting, without=key)), []).append(entry)
    if not panels:
        return None
    shown = list(panels.items())[:_MOST_PANELS]
    canvas = Canvas(720) if len(panels) == 1 else Canvas()
    top = canvas.legend([(method, style(k)) for k, method in enumerate(study.methods)]) + 4
    boxes = [Box(0, top, canvas.width, 340)] if len(shown) == 1 else grid(canvas, len(shown), top, 250)
    for box, ((score, rest), entries) in zip(boxes, shown, strict=True):
        ends = (end for (other, _), held in shown if other == score for entry in held for end in entry.interval)
        title = " · ".join(filter(None, (score_name(score), rest)))
        x, y = panel(canvas, box, across, Scale.around(ends, percent=score in SHARES), title, key)
        for k, method in reversed(list(enumerate(study.methods))):
            own = sorted((entry for entry in entries if entry.method == method), key=lambda e: places[e.setting])
            own = own[:: math.ceil(len(own) / _MOST_POINTS) or 1]
            nudge = (k - (len(study.methods) - 1) / 2) * min(4 if numeric else 9, 40 / len(study.methods))
            at = [x.at(places[entry.setting]) + nudge for entry in own]
            means = y.each(entry.mean for entry in own)
            bars = (route([a, a], y.each(entry.interval)) for a, entry in zip(at, own, strict=True))
            canvas.stroke("".join(bars), style(k).colour, 1.3)
            if numeric and own:
                canvas.line(at, means, style(k).colour, 2.4 if method == study.method else 1.4)
            canvas.marks(at, means, style(k))
    cut = f" These are the first {len(shown)} of {len(panels):,} panels." * (len(shown) < len(panels))
    return canvas.plot(boxes[-1].bottom, f"Means by {key}{_intervals(study)}.{cut}")
