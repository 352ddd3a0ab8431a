"""A run's workings, for its statistician: convergence, traffic and constants."""

import json
import math
import re

import numpy as np

from s2cfcm.report.blocks import Axis, Bar, Cell, ReportTable, Row
from s2cfcm.report.phrases import byte_size, capitalised, number, sentences, shortened, spaced
from s2cfcm.report.records import Run

_MAX_STAGES = 9
_MAX_POINTS = 100
_WORD_BREAK = re.compile("(?<=[a-z])(?=[A-Z])")


def stages(run: Run) -> dict[str, list[int]]:
    """The places in the history of each of the last stages' rounds."""
    found: dict[str, list[int]] = {}
    for place, entry in enumerate(run.history):
        found.setdefault(shortened(entry.stage, 24), []).append(place)
    return dict(list(found.items())[-_MAX_STAGES:])


def convergence(run: Run) -> ReportTable:
    rows: list[Row] = []
    for stage, places in stages(run).items():
        seconds = sum(run.history[place].seconds for place in places)
        ends = (number(run.history[place].objective, 5) for place in (places[0], places[-1]))
        rows.append([Cell(stage, sparklines=_descent(run, places)), number(len(places)), number(seconds, 2), *ends])
    header = ["Stage", "Rounds", "Seconds", "At first", "At the end"]
    return ReportTable(
        "Convergence", header, rows, "The fit lowers an objective, stage by stage. Each line has its own scale."
    )


def _descent(run: Run, places: list[int]) -> list[list[tuple[float, float]]]:
    """The objective by round, in a new line wherever it is not comparable with the round before."""
    values = np.array([run.history[place].objective for place in places])
    down = 100 * (values.max() - values) / (np.ptp(values) or 1)
    across = np.linspace(0, 100, len(places))
    segments = np.cumsum([run.history[place].restarted for place in places])
    lines: dict[int, list[tuple[float, float]]] = {}
    for k in range(0, len(places), math.ceil(len(places) / _MAX_POINTS)):
        lines.setdefault(segments[k], []).append((round(across[k], 1), round(down[k], 1)))
    return list(lines.values())


def traffic(run: Run) -> ReportTable | None:
    if run.alone or not run.traffic:
        return None
    kinds = sorted(run.traffic.items(), key=lambda kind: -kind[1].up - kind[1].down)
    rows: list[Row] = [
        [_WORD_BREAK.sub(" ", name).capitalize(), f"{own.messages:,}", byte_size(own.up + own.down)]
        for name, own in kinds
    ]
    up = sum(own.up for _, own in kinds)
    down = sum(own.down for _, own in kinds)
    note = sentences(
        f"{byte_size(up)} left the sites (orange), and {byte_size(down)} was sent to them.", what_left(run)
    )
    return ReportTable(
        "What was sent",
        ["Message", "Count", "Size"],
        rows,
        note,
        axis=Axis("Size", 2, filled=True, write=byte_size),
        bars=[Bar(own.up + own.down, series=1 if own.up > own.down else 0) for _, own in kinds],
    )


def what_left(run: Run) -> str:
    """Results that state neither the privacy nor the federation's counts are from before sums were masked."""
    if run.federation:
        return (
            "Sites sent pseudonyms, a few totals, and masked labels and evidence, whose sums only the sites that hold "
            "an object could read."
        )
    if run.layout == "columns":
        return "Sites sent their objects' hashed ids, labels and rounded memberships, but no feature values."
    if run.privacy:
        return (
            "Sites sent names, counts and rough scales, masked sums of which only the totals could be read, and a few "
            "statistics of their own."
        )
    return "Sites sent names, counts and statistics of groups of objects, such as the clusters' centres."


def constants(run: Run) -> ReportTable | None:
    rows = [[capitalised(spaced(key)), _constant(value)] for key, value in (run.model | run.validity).items()]
    return ReportTable("Constants and validity indices", ["Name", "Value"], rows) if rows else None


def _constant(value: object) -> str:
    if value is None or isinstance(value, float):
        return number(value)
    return shortened(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))
