"""What the clusters are: their sizes, what sets them apart, and Table 1."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from s2cfcm.report.blocks import Axis, Bar, Cell, ReportTable, Row
from s2cfcm.report.phrases import MISSING, compact, decimal, number, percent, sentences, shortened
from s2cfcm.report.records import Run
from s2cfcm_common.analysis.records import Table1Row
from s2cfcm_site.overview import Profiles

MAX_ACROSS = 24  # clusters, as a table's columns

_NOTABLE = 0.25  # a standardised difference
_FULL_SHADE = 2.0
_BERNOULLI = 0.7  # of the variance of a yes/no column, which no other column between 0 and 1 comes near


@dataclass(frozen=True)
class Trait:
    """A number, or one level of a category, in each cluster."""

    column: str
    level: str | None
    values: Sequence[float | None]  # means, or shares of the level
    overall: float | None
    contrasts: Sequence[float]  # standardised differences
    spread: float | None = None

    @property
    def name(self) -> str:
        return _label(self.column, self.level)

    def write(self, value: float | None) -> str:
        return compact(value, self.spread) if self.level is None else percent(value, 0)

    def phrase(self, cluster: int) -> str:
        """`higher mass (5,100 vs 4,400)`, or `sex = male less often (2% vs 50%)`."""
        if self.level is None:
            words = f"{'higher' if self.contrasts[cluster] > 0 else 'lower'} {self.name}"
        else:
            words = f"{self.name} {'more' if self.contrasts[cluster] > 0 else 'less'} often"
        value = self.values[cluster]
        return words if value is None else f"{words} ({self.write(value)} vs {self.write(self.overall)})"


def largest(sizes: Sequence[int], most: int = MAX_ACROSS) -> list[int]:
    """The largest clusters, in their own order."""
    return sorted(sorted(range(len(sizes)), key=lambda cluster: -sizes[cluster])[:most])


def traits_of(run: Run) -> list[Trait]:
    """The features, from the most telling. They are as observed, unless the results have no Table 1."""
    if not run.table1:
        return centres_of(run.shared_profiles)
    found = []
    for overall, *rows in _lines(run.table1):
        if overall.role == "feature":
            values = [row.mean if row.level is None else row.share for row in (overall, *rows)]
            contrasts = [row.smd or 0.0 for row in rows]
            found.append(Trait(overall.variable, overall.level, values[1:], values[0], contrasts, _precision(overall)))
    return sorted(found, key=lambda trait: -np.dot(run.totals, np.square(trait.contrasts)))


def centres_of(profiles: Profiles) -> list[Trait]:
    """The model's centres, from the most telling feature."""
    centres = np.array(profiles.centres).T
    overall = profiles.overall().tolist()
    contrasts = profiles.contrasts().T.tolist()
    found = []
    for k in profiles.ranking().tolist():
        spread = profiles.units[k]
        level = None
        if profiles.is_category(k):
            level = profiles.features[k].partition(" = ")[2]
        elif abs(centres[k] - 0.5).max() < 0.51 and _BERNOULLI < overall[k] * (1 - overall[k]) / spread**2 < 1.3:
            level = "1"
        values = centres[k] if level is None else centres[k].clip(0, 1)
        found.append(Trait(profiles.column(k), level, values.tolist(), overall[k], contrasts[k], spread))
    return found


def set_apart(traits: Sequence[Trait], cluster: int, most: int = 3) -> str:
    # Of two levels that tell as much, the one that the cluster has reads better than the one that it lacks.
    ranked = sorted(traits, key=lambda trait: -abs(trait.contrasts[cluster]) - 1e-3 * trait.contrasts[cluster])
    first: dict[str, Trait] = {}
    for trait in ranked:
        if abs(trait.contrasts[cluster]) >= _NOTABLE and len(first) < most:
            first.setdefault(trait.column, trait)
    return ", ".join(trait.phrase(cluster) for trait in first.values()) or "nothing stands out"


def sizes(run: Run, counts: Sequence[int], traits: Sequence[Trait], title: str = "Clusters") -> ReportTable:
    total = max(sum(counts), 1)
    # Results are numbered in memberships.csv, so a name keeps its number.
    names = [name if re.search(rf"\b{k}\)?$", name) else f"{name} (#{k})" for k, name in enumerate(run.names)]
    columns: dict[str, Row] = {"Cluster": names}
    note = "Each object counts in the cluster where its membership is highest."
    if traits and len(counts) > 1:
        columns["What sets it apart"] = [set_apart(traits, cluster) for cluster in range(len(counts))]
        note += " Brackets compare the cluster with all objects."
    text_columns = len(columns)
    columns["Objects"] = [f"{count:,}" for count in counts]
    columns["Share"] = [percent(count / total, 0) for count in counts]
    return ReportTable.of_columns(
        title,
        columns,
        note,
        text_columns=text_columns,
        axis=Axis("Objects", text_columns, filled=True),
        bars=[Bar(count, series=cluster) for cluster, count in enumerate(counts)],
    )


def profiles(
    names: Sequence[str], counts: Sequence[int], traits: Sequence[Trait], observed: bool = False
) -> ReportTable:
    shown = largest(counts)
    rows: list[Row] = [
        [
            trait.name,
            trait.write(trait.overall),
            *(Cell(trait.write(trait.values[k]), shade=_shade(trait.contrasts[k])) for k in shown),
        ]
        for trait in traits
    ]
    note = sentences(
        "Observed means and shares." if observed else "The model's centres, which also rest on imputed values.",
        "The features that differ most come first. Orange is higher than in the other clusters, and blue lower.",
        _only_largest(len(counts)),
    )
    return ReportTable("Profiles", ["Feature", "All", *(names[k] for k in shown)], rows, note)


def table1(
    run: Run, entries: Sequence[Table1Row], title: str = "Characteristics by cluster (Table 1)", folded: bool = False
) -> ReportTable | None:
    if not entries:
        return None
    shown = largest(run.totals) if len(run.totals) > 1 else []
    lines = _lines(entries)
    last_levels = {line[0].variable: line[0].level for line in lines}
    rows: list[Row] = []
    if entries is run.table1 and shown:
        rows.append(["Objects", f"{sum(run.totals):,}", *(f"{run.totals[k]:,}" for k in shown), ""])
    for overall, *clusters in lines:
        with_missing = overall.missing != 0 and overall.level == last_levels[overall.variable]
        cells = [_described(row, _precision(overall), with_missing) for row in (overall, *(clusters[k] for k in shown))]
        about = [overall.site, None if overall.role == "feature" else "not clustered on"]
        name = Cell(_label(overall.variable, overall.level), list(filter(None, about)))
        rows.append([name, *cells, decimal(overall.smd and abs(overall.smd))] if shown else [name, *cells])
    header = ["Variable", "All", *(run.names[k] for k in shown), "SMD"] if shown else ["Variable", "All"]
    note = sentences(
        "Mean (SD) above median [quartiles], or count (share), of the observed values.",
        "SMD is the largest standardised difference between one cluster and the rest." if shown else None,
        "A dash marks a figure that rests on too few objects to be shown.",
        _only_largest(len(run.totals)),
    )
    return ReportTable(title, header, rows, note, first=40, folded=folded)


def by_site(run: Run, order: Sequence[int]) -> ReportTable | None:
    if run.alone or len(run.totals) == 1:
        return None
    shown = largest(run.totals)
    rows: list[Row] = []
    for site in order:
        counts = run.sizes[site]
        shares = np.divide(counts, max(sum(counts), 1))
        cells = (Cell(f"{counts[k]:,}", [percent(shares[k], 0)], -float(shares[k])) for k in shown)
        rows.append([shortened(run.sites[site]), *cells])
    note = sentences(
        "Each site's objects in each cluster, and their share of the site.", _only_largest(len(run.totals))
    )
    return ReportTable("Clusters by site", ["Site", *(run.names[k] for k in shown)], rows, note)


def _lines(entries: Sequence[Table1Row]) -> list[list[Table1Row]]:
    """For each number or level, its row for all objects and then each cluster's. Two levels need only the last."""
    found = []
    for _, own in groupby(entries, lambda row: (row.site, row.variable)):
        levels = [list(rows) for _, rows in groupby(own, lambda row: row.level)]
        found += levels[1:] if len(levels) == 2 else levels
    return found


def _precision(overall: Table1Row) -> float | None:
    """The spread that gives a mean three figures, or more if they are needed to tell clusters apart."""
    return overall.sd and min(overall.sd, max(abs(overall.mean or 0), overall.sd) / 5)


def _described(row: Table1Row, spread: float | None, with_missing: bool) -> Cell:
    details = []
    if row.level is not None:
        text = MISSING if row.share is None else f"{number(row.count)} ({percent(row.share, 0)})"
    else:
        mean, sd, low, median, high = (compact(x, spread) for x in (row.mean, row.sd, row.q1, row.median, row.q3))
        text = MISSING if row.mean is None else f"{mean} ({sd})"
        details.append(MISSING if row.median is None else f"{median} [{low}, {high}]")
    if with_missing:
        details.append(f"missing: {number(row.missing)}")
    return Cell(text, details, 0 if row.cluster == "all" else _shade(row.smd or 0))


def _label(column: str, level: str | None) -> str:
    return shortened(column) if level is None else f"{shortened(column)} = {shortened(level, 40)}"


def _shade(contrast: float) -> float:
    return max(-1, min(contrast / _FULL_SHADE, 1)) if abs(contrast) >= _NOTABLE else 0


def _only_largest(count: int) -> str | None:
    return f"These are the {MAX_ACROSS} largest of {count:,} clusters." if count > MAX_ACROSS else None
