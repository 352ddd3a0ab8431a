"""The plots of a run, drawn from what left the sites."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np

from s2cfcm.report.axes import Box, Scale, grid, ladder, panel
from s2cfcm.report.canvas import FAINT, INK, SOFT, Canvas, Plot, Style, route, style, widest
from s2cfcm.report.heat_map import MOST_SIDE, Shading, heat_map
from s2cfcm.report.phrases import byte_size, compact, counted, number, percent, points, spaced
from s2cfcm.report.records import Run
from s2cfcm_site.overview import Profiles

FEW_SITES = 12  # up to this many keep their own order

_MOST_STAGES = 9
_MOST_POINTS = 300
_MOST_COLOURED = 6
_MOST_RUNGS = 24
_MOST_PROFILED = 24


def stages(run: Run) -> dict[str, list[int]]:
    """The places in the history of each of the last stages' rounds."""
    found: dict[str, list[int]] = {}
    for place, entry in enumerate(run.history):
        found.setdefault(entry.stage, []).append(place)
    return dict(list(found.items())[-_MOST_STAGES:])


def term_names(run: Run) -> list[str]:
    """The terms of J that are not always zero."""
    return list(dict.fromkeys(name for entry in run.history for name, value in entry.terms.items() if value))


def cluster_names(classes: Sequence[str | None]) -> list[str]:
    return [f"#{k}" if name is None else f"#{k} · {name}" for k, name in enumerate(classes)]


def _thinned(places: Sequence[int], most: int = _MOST_POINTS) -> list[int]:
    return [places[k] for k in np.linspace(0, len(places) - 1, min(most, len(places))).round().astype(int)]


def _trace(canvas: Canvas, run: Run, x: Scale, y: Scale, values: dict[int, float], look: Style) -> None:
    """Values by round, joined only where they are comparable."""
    restarts = np.cumsum([entry.restarted for entry in run.history])
    spells = [list(spell) for _, spell in groupby(_thinned(list(values)), restarts.__getitem__)]
    lines = (route(x.each(k + 1 for k in spell), y.each(values[k] for k in spell)) for spell in spells)
    canvas.stroke("".join(lines), look.colour, 2)
    marked = list(values) if len(values) <= 30 else {k for spell in spells for k in (spell[0], spell[-1])}
    canvas.marks(x.each(k + 1 for k in sorted(marked)), y.each(values[k] for k in sorted(marked)), look, 2.8)


def _rounds(places: Sequence[int]) -> Scale:
    return Scale.around([places[0] + 1, places[-1] + 1], whole=True, pad=0.04)


def _stage_canvas(run: Run) -> Canvas:
    return Canvas(464) if len(stages(run)) == 1 else Canvas()


def objective(run: Run) -> Plot:
    canvas = _stage_canvas(run)
    found = stages(run)
    boxes = grid(canvas, len(found), 0, 220)
    for box, (name, places) in zip(boxes, found.items(), strict=True):
        values = {k: run.history[k].objective for k in places}
        x, y = panel(canvas, box, _rounds(places), Scale.around(values.values(), 4), f"J in {name}", "round")
        _trace(canvas, run, x, y, values, style(0))
    caption = "The objective J by round, each stage on its own scale. The line breaks where J is not comparable."
    return canvas.plot(boxes[-1].bottom, caption)


def terms(run: Run) -> Plot:
    canvas = _stage_canvas(run)
    found = stages(run)
    names = term_names(run)
    top = canvas.legend([(spaced(name), style(k)) for k, name in enumerate(names)])
    boxes = grid(canvas, len(found), top + 4, 220)
    for box, (stage, places) in zip(boxes, found.items(), strict=True):
        changes = {}
        for name in names:
            if values := {k: run.history[k].terms[name] for k in places if name in run.history[k].terms}:
                changes[name] = {k: value - values[min(values)] for k, value in values.items()}
        scale = Scale.around((value for change in changes.values() for value in change.values()), 4)
        x, y = panel(canvas, box, _rounds(places), scale, f"Terms in {stage}", "round")
        for name, change in changes.items():
            _trace(canvas, run, x, y, change, style(names.index(name)))
    return canvas.plot(boxes[-1].bottom, "How far each term of J has moved since the first round of its stage.")


def _site_order(run: Run) -> tuple[list[int], str]:
    """The sites that a heat map shows, and a sentence to say which."""
    if len(run.sites) <= FEW_SITES:
        return list(range(len(run.sites))), ""
    if len(run.sites) <= MOST_SIDE:
        return run.least_heard(), " Sites are in order from the least heard."
    return run.least_heard()[:MOST_SIDE], f" These are the {MOST_SIDE} least heard of {len(run.sites):,} sites."


def beta(run: Run) -> Plot:
    order, which = _site_order(run)
    shown = np.array([run.beta[site] for site in order])[:, order]
    names = [run.sites[site] for site in order]
    most = float(shown.max()) or 1.0
    np.fill_diagonal(shown, np.nan)
    return heat_map(
        shown,
        Shading(0, most, "β = 0", number(most, 2)),
        names,
        names,
        lambda row, column: f"{shown[row, column]:.2f}",
        ("This site", "listens to"),
        f"β at the end. A pale column is a site that its peers hardly hear.{which}",
    )


def influence(run: Run) -> Plot | None:
    known = [place for place, entry in enumerate(run.history) if entry.influence]
    if not known:
        return None
    places = _thinned(known, 120)
    order = run.least_heard()
    heard = np.array([run.history[place].influence for place in places])
    named = sorted(order) if len(order) <= _MOST_COLOURED else order[:3]
    others = _thinned(order[len(named) :], MOST_SIDE)
    canvas = Canvas(464) if len(order) <= _MOST_COLOURED else Canvas()
    keys = [(run.sites[site], style(k)) for k, site in enumerate(named)]
    top = canvas.legend(keys + [("other sites", Style(FAINT))] * bool(others))
    box = Box(0, top, canvas.width, 220 if canvas.width < 600 else 280)
    x, y = panel(canvas, box, _rounds(places), Scale.around([0, heard.max()], 4), "", "round")
    rounds = x.each(place + 1 for place in places)
    free = [0.0, 0.0]  # where each of two rows of names ends
    for name, held in stages(run).items():
        start = max(x.at(held[0] + 0.5), x.start)
        row = int(start < free[0])
        room = min(widest([name], 11, 120), canvas.width - start - 4)
        if start >= free[row] and held[-1] - held[0] < len(held):
            canvas.line([start, start], [y.start, y.end - 11 - 13 * row], FAINT, dashed=True)
            canvas.text(start + 4, y.end - 6 - 13 * row, name, size=11, room=room)
            free[row] = start + room + 4
    canvas.stroke("".join(route(rounds, y.each(heard[:, site])) for site in others), FAINT, 0.7)
    for k, site in enumerate(named):
        line = y.each(heard[:, site])
        canvas.line(rounds, line, style(k).colour, 2)
        step = max(len(rounds) // 5, 1)  # each site's marks fall on other rounds, so that equal lines all show
        canvas.marks(rounds[k % step :: step], line[k % step :: step], style(k))
    which = " The three least heard are in colour." if others else ""
    return canvas.plot(box.bottom, f"The mean β that each site gets from its peers, by round.{which}")


def gains(run: Run) -> Plot | None:
    judged = [
        (name, standing.accuracy_alone, standing.accuracy_kept)
        for name, standing in zip(run.sites, run.standings, strict=True)
        if standing.accuracy_alone is not None and standing.accuracy_kept is not None
    ]
    if not judged:
        return None
    names, alone, together = zip(*judged, strict=True)
    scale = Scale.around(alone + together, percent=True)
    canvas = Canvas(640)
    if len(names) > _MOST_RUNGS:
        x, y = panel(canvas, Box(0, 0, 640, 400), scale, scale, "Accuracy together", "accuracy alone")
        canvas.line([x.start, x.end], [y.start, y.end], SOFT, dashed=True)
        canvas.marks(x.each(alone), y.each(together), style(0), opacity=0.7)
        return canvas.plot(400, "Accuracy on held-out labels. Each dot is a site, and those above the line gained.")
    before = Style(SOFT, hollow=True)
    top = canvas.legend([("alone", before), ("together", style(0))], widest(names, most=230) + 12)
    x, y = ladder(canvas, names, scale, top, "accuracy on held-out labels", 84)
    for row, (first, last) in enumerate(zip(alone, together, strict=True)):
        canvas.line(x.each([first, last]), [y.at(row)] * 2, style(0 if last >= first else 1).colour, 2.5)
        canvas.text(x.end + 10, y.at(row), f"{points(last - first)} points", colour=INK)
    canvas.marks(x.each(alone), y.each(range(len(names))), before, 5)
    canvas.marks(x.each(together), y.each(range(len(names))), style(0), 5)
    return canvas.plot(y.end + 42, "Each site's accuracy by itself, and with the model that it ends with.")


def largest(sizes: Sequence[int], most: int) -> list[int]:
    """The largest clusters, in their own order."""
    return sorted(sorted(range(len(sizes)), key=lambda cluster: -sizes[cluster])[:most])


def centre_text(found: Profiles, feature: int, value: float) -> str:
    return percent(abs(value), 0) if found.is_category(feature) else compact(value, found.units[feature])


def profiles(found: Profiles, most_features: int = 16) -> Plot | None:
    if not found.features:
        return None
    features = found.ranking()[:most_features]
    clusters = largest(found.sizes, _MOST_PROFILED)
    values = np.vstack([np.array(found.centres)[clusters], found.overall()])[:, features].T
    contrasts = np.vstack([found.contrasts()[clusters], np.zeros(len(found.features))])[:, features].T
    reach = float(np.clip(np.ceil(2 * abs(contrasts).max()) / 2, 0.5, 2))
    count = len(found.features) + found.left_out
    names = cluster_names(found.classes)
    which = f" These are the {len(features)} of {count:,} features that differ most." * (len(features) < count)
    which += f" The {len(clusters)} largest of {len(names):,} clusters are shown." * (len(clusters) < len(names))
    return heat_map(
        contrasts,
        Shading(-reach, reach, "lower", f"higher, by {reach:g} standard deviation{'s' * (reach != 1)}"),
        [found.features[k] for k in features],
        [*(names[k] for k in clusters), "all"],
        lambda row, column: centre_text(found, features[row], values[row, column]),
        ("Feature", "Cluster"),
        f"Each cluster's centre in the features' own units, coloured by its distance from the mean of all.{which}",
    )


def evidence(run: Run) -> Plot | None:
    if len(run.evidence) < 2:
        return None
    entries = sorted(run.evidence, key=lambda entry: entry.clusters)
    counts = [entry.clusters for entry in entries]
    best = min(entry.bic for entry in entries)
    excess = [entry.bic - best for entry in entries]
    canvas = Canvas(640)
    box = Box(0, 0, canvas.width, 240)
    across = Scale.around(counts, 10, whole=True, pad=0.04)
    x, y = panel(canvas, box, across, Scale.around(excess, 4), "BIC above the lowest", "clusters")
    canvas.line(x.each(counts), y.each(excess), style(0).colour, 2)
    canvas.marks(x.each(counts), y.each(excess), style(0), 3)
    caption = "The evidence for each number of clusters. Lower is better, and a difference of 10 is strong."
    if (used := len(run.cluster_classes)) in counts:
        canvas.marks([x.at(used)], [y.at(excess[counts.index(used)])], style(1), 6)
        caption += f" The large mark is this result, with {used:,}."
    return canvas.plot(box.bottom, caption)


def sizes(run: Run) -> Plot:
    names = cluster_names(run.cluster_classes)
    clusters = largest(run.totals, _MOST_RUNGS if len(run.sites) == 1 else 40)
    which = f" The {len(clusters)} largest of {len(names):,} clusters are shown." * (len(clusters) < len(names))
    names = [names[k] for k in clusters]
    if len(run.sites) == 1:
        counts = [run.totals[k] for k in clusters]
        canvas = Canvas(640)
        x, y = ladder(canvas, names, Scale.around([0, max(*counts, 1)], whole=True, pad=0), 0, "objects", 90)
        for row, count in enumerate(counts):
            canvas.box(x.start, y.at(row) - 8, x.at(count) - x.start, 16, style(0).colour)
            canvas.text(x.at(count) + 6, y.at(row), f"{count:,}", colour=INK)
        return canvas.plot(y.end + 42, f"The objects in each cluster.{which}")
    order, sites = _site_order(run)
    held = np.array([run.sizes[site] for site in order])
    shares = (held / np.maximum(held.sum(1, keepdims=True), 1))[:, clusters]
    held = held[:, clusters]
    most = float(shares.max())
    rows = [run.sites[site] for site in order]
    columns = names
    corner = ("Site", "Cluster")
    if len(order) > max(len(clusters), FEW_SITES) or len(clusters) > _MOST_PROFILED:
        held, shares, rows, columns, corner = held.T, shares.T, columns, rows, corner[::-1]
    return heat_map(
        shares,
        Shading(0, most, "0%", f"{percent(most, 0)} of the site's objects"),
        rows,
        columns,
        lambda row, column: compact(float(held[row, column])),
        corner,
        f"The objects that each site has in each cluster.{which}{sites}",
    )


def traffic(run: Run) -> Plot | None:
    kinds = sorted(run.traffic.items(), key=lambda kind: -kind[1].up - kind[1].down)[:_MOST_RUNGS]
    if not kinds:
        return None
    canvas = Canvas(640)
    names = [name for name, _ in kinds]
    up, down = Style(style(1).colour, 1), Style(style(0).colour, 1, hollow=True)
    top = canvas.legend([("left the sites", up), ("sent to the sites", down)], widest(names, most=230) + 12)
    x, y = ladder(canvas, names, Scale(0, max(1, kinds[0][1].up + kinds[0][1].down)), top, "", 200)
    for row, (_, kind) in enumerate(kinds):
        middle = x.at(kind.up)
        end = x.at(kind.up + kind.down)
        if kind.up:
            canvas.box(x.start, y.at(row) - 7.5, max(middle - x.start, 1), 15, up.colour)
        if kind.down:
            canvas.stroke(f"M{middle:.1f} {y.at(row) - 7:.1f}H{end:.1f}v14H{middle:.1f}z", down.colour, 1.3)
        canvas.text(end + 8, y.at(row), f"{byte_size(kind.up + kind.down)} in {counted(kind.messages, 'message')}")
    return canvas.plot(y.end + 4, "The size of each kind of message, summed over the sites and the run.")
