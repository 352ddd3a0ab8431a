"""A run's workings, for its statistician: convergence, traffic and constants."""

import json
import re

from s2cfcm.report.blocks import Axis, Bar, Row, Table
from s2cfcm.report.phrases import byte_size, capitalised, number, sentences, shortened, spaced
from s2cfcm.report.records import Run

_MAX_STAGES = 9
_WORD_BREAK = re.compile("(?<=[a-z])(?=[A-Z])")


def stages(run: Run) -> dict[str, list[int]]:
    """The places in the history of each of the last stages' rounds."""
    found: dict[str, list[int]] = {}
    for place, entry in enumerate(run.history):
        found.setdefault(shortened(entry.stage, 24), []).append(place)
    return dict(list(found.items())[-_MAX_STAGES:])


def term_names(run: Run) -> list[str]:
    """The terms of the objective that are not always zero."""
    return list(dict.fromkeys(name for entry in run.history for name, value in entry.terms.items() if value))


def convergence(run: Run) -> Table:
    names = term_names(run)
    rows: list[Row] = []
    for stage, places in stages(run).items():
        first = run.history[places[0]]
        last = run.history[places[-1]]
        seconds = sum(run.history[place].seconds for place in places)
        objectives = number(first.objective, 5), number(last.objective, 5)
        terms = (number(last.terms.get(name), 4) for name in names)
        rows.append([stage, number(len(places)), number(seconds, 2), *objectives, *terms])
    header = ["Stage", "Rounds", "Seconds", "Objective at first", "At the end", *map(spaced, names)]
    note = "The fit lowers an objective, stage by stage. The last columns are its terms at the end."
    return Table("Convergence", header, rows, note)


def traffic(run: Run) -> Table | None:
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
    return Table(
        "What was sent",
        ["Message", "Count", "Size"],
        rows,
        note,
        axis=Axis("Size", 2, filled=True, write=byte_size),
        bars=[Bar(own.up + own.down, series=int(own.up > own.down)) for _, own in kinds],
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


def constants(run: Run) -> Table | None:
    rows = [[capitalised(spaced(key)), _constant(value)] for key, value in (run.model | run.validity).items()]
    return Table("Constants and validity indices", ["Name", "Value"], rows) if rows else None


def _constant(value: object) -> str:
    if value is None or isinstance(value, float):
        return number(value)
    return shortened(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))
