"""What only a site can show: its own objects."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from s2cfcm.report.blocks import Card, Cell, ReportTable, Row, Scatter
from s2cfcm.report.phrases import capitalised, counted, in_words, percent, sentences, shortened
from s2cfcm_site.overview import CLEAR, Overview

_MAX_GROUPS = 21
_RINGED = 10
_MARGIN = 3  # per cent


def group_names(overview: Overview, cluster_names: Sequence[str] = ()) -> list[str]:
    if overview.kind == "class":
        return [shortened(name, 40) for name in overview.groups]
    return list(cluster_names or map(capitalised, overview.groups))


def confidence(overview: Overview) -> Card | None:
    if not overview.unlabelled or len(overview.groups) < 2:
        return None
    least = in_words([doubt.id for doubt in overview.doubts[:3]])
    detail = sentences(
        f"It gives them at least {CLEAR:.0%} membership of one {overview.kind}.",
        "That is its own confidence, and no measure of how often it is right.",
        f"The least certain, by {'row' if overview.by_row else 'id'}: {least}." if least else None,
    )
    share = 100 * overview.clear // overview.unlabelled
    verdict = f"Confident of {share}% of {counted(overview.unlabelled, 'unlabelled object')}"
    return Card("How confident is the model?", verdict, detail)


def projection(overview: Overview, names: Sequence[str]) -> Scatter:
    points = overview.points
    doubts = overview.doubts[:_RINGED]
    plane = np.array([*zip(points.x, points.y, strict=True), *((doubt.x, doubt.y) for doubt in doubts)]) * [1, -1]
    plane = _MARGIN + (100 - 2 * _MARGIN) * (plane - plane.min(0)) / np.maximum(np.ptp(plane, axis=0), 1e-9)
    places = [(x, y) for x, y in plane.round(1).tolist()]
    groups = [*points.groups, *(doubt.groups[0] for doubt in doubts)]
    commonest = {group for group, _ in Counter(groups).most_common(_MAX_GROUPS)}
    # A group keeps its place, and so its colour in the tables, unless there are too many to name.
    series: dict[int, list[tuple[float, float]]] = {
        group: [] for group in range(len(names)) if group in commonest or len(names) <= _MAX_GROUPS
    }
    for group, place in zip(groups, places, strict=True):
        series.setdefault(group if group in commonest else -1, []).append(place)
    count = len(points.x)
    several = len(overview.profiles.sizes) > 1
    caption = sentences(
        f"A sample of {count:,} of the {overview.objects:,}" if count < overview.objects else "The",
        "objects, seen from the direction that",
        "best separates the clusters, which flatters them." if several else "shows the most spread.",
        "Height only spreads them out." if overview.flat else None,
        f"Rings mark the {len(doubts)} least certain." if len(doubts) > 1 else None,
    )
    named = [(names[group] if group >= 0 else "others", own) for group, own in series.items()]
    return Scatter(named, places[count:], caption)


def to_label(overview: Overview, names: Sequence[str]) -> ReportTable | None:
    if not overview.doubts:
        return None
    rows: list[Row] = [
        [
            Cell(doubt.id, verbatim=True),
            *(f"{names[k]} ({percent(share, 0)})" for k, share in zip(doubt.groups, doubt.memberships, strict=True)),
        ]
        for doubt in overview.doubts
    ]
    note = sentences(
        "These unlabelled objects are the most evenly split between two groups, so their labels would teach the most.",
        "Rows count from 1, below the header." if overview.by_row else None,
    )
    header = ["Row" if overview.by_row else "Id", "Most likely", "Or else"]
    return ReportTable("The least certain objects", header, rows, note, text_columns=3, first=_RINGED)
