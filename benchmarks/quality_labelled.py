"""With few labels: accuracy on the unlabelled objects of mixed tables, and how honest the probabilities are.

Overconfidence is the mean of the largest probability, less the accuracy.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from statistics import fmean
from typing import Any, TypeAlias

import numpy as np
import polars as pl
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression

from quality_tables import (
    Choice,
    Known,
    dealt,
    in_table_order,
    measurements,
    name_of,
    pooled,
    standardised,
    uneven_sites,
    with_offsets,
)
from s2cfcm import S2CFCM
from s2cfcm_common.arrays import Flags, Floats, Integers
from s2cfcm_common.errors import S2CFCMError
from timing import show

SCENARIOS = ("even", "offsets", "families")
FAULTS = ("mislabelled", "scrambled")  # at the first site, which is not scored; heuristics.py uses these and `uneven`
SITES = 6
SEEDS = 3
MAX_OBJECTS = 3000
LABELLED = 0.05
MIN_LABELS = 4  # of a class
FORMATS = {"accuracy, %": ".1f", "Brier score": ".3f", "overconfidence, points": "+.1f"}

Scores: TypeAlias = dict[str, dict[str, float]]  # by method, then by score


@dataclass(frozen=True)
class Federation:
    table: pl.DataFrame
    sites: Integers  # each row's, as are the next two
    classes: Integers
    labels: Integers  # −1 where the class is hidden


@dataclass(frozen=True)
class Case:
    scenario: str
    path: Path
    seed: int
    peers: bool
    prototypes: int | None = None

    def federation(self) -> Federation:
        rng = np.random.default_rng(self.seed)
        known = Known.sample(self.path, MAX_OBJECTS, rng)
        table = known.features
        sites = rng.permutation(table.height) % SITES
        if self.scenario == "offsets":
            table = with_offsets(table, sites, rng)
        if self.scenario == "families":
            table = _rotated(table, sites >= SITES // 2, standardised)
        labels = _few_labels(known.classes)
        if self.scenario == "uneven":
            sites = uneven_sites(known.classes, SITES, rng)
        if self.scenario == "mislabelled":
            labels = np.where((sites == 0) & (labels >= 0), (labels + 1) % (labels.max() + 1), labels)
        if self.scenario == "scrambled":
            table = _rotated(table, sites == 0, pl.col)
        return Federation(table, sites, known.classes, labels)

    def measure(self) -> Scores:
        """A refusal scores as an even guess."""
        federation = self.federation()
        try:
            found = {"s2cfcm": federated(federation, self.prototypes)}
        except S2CFCMError as error:
            print(f"s2cfcm failed on {name_of(self.path)}, {self.scenario}, seed {self.seed}: {error}")
            count = federation.classes.max() + 1
            found = {"s2cfcm": np.full((federation.table.height, count), 1 / count)}
        if self.peers:
            found["pooled logistic"] = on_pooled(federation, LogisticRegression(max_iter=300))
            found["pooled forest"] = on_pooled(federation, RandomForestClassifier(random_state=0))
        hidden = federation.labels < 0
        if self.scenario in FAULTS:
            hidden &= federation.sites != 0
        return {name: scored(own[hidden], federation.classes[hidden]) for name, own in found.items()}


def _few_labels(classes: Integers) -> Integers:
    """The first of each class, whose order is already random."""
    labels = np.full_like(classes, -1)
    for code, size in enumerate(np.bincount(classes).tolist()):
        labels[np.flatnonzero(classes == code)[: max(round(LABELLED * size), MIN_LABELS)]] = code
    return labels


def _rotated(table: pl.DataFrame, moved: Flags, values: Callable[[str], pl.Expr]) -> pl.DataFrame:
    """In the `moved` rows, each measurement's values stand in the next one's column."""
    names = measurements(table)
    return table.with_columns(
        pl.when(pl.Series(moved)).then(values(names[place - 1])).otherwise(values(name)).alias(name)
        for place, name in enumerate(names)
    )


def federated(federation: Federation, prototypes: int | None) -> Floats:
    """Each class's probability under its site's own model, then that of any group that nobody labelled."""
    sites = federation.sites
    tables = dealt(federation.table, sites)
    fitted = S2CFCM(prototypes=prototypes, stability=0).fit(
        tables, [federation.labels[sites == site] for site in range(SITES)]
    )
    found = in_table_order([fitted.predict_proba(table, site) for site, table in enumerate(tables)], sites)
    named = len(fitted.classes_)
    probabilities = np.zeros((len(found), federation.classes.max() + 1))  # a class may be too rare to be named
    probabilities[:, fitted.classes_.astype(np.int64)] = found[:, :named]
    return np.hstack([probabilities, found[:, named:]])


def on_pooled(federation: Federation, classifier: Any) -> Floats:
    points, shown = pooled(federation.table), federation.labels >= 0
    probabilities: Floats = classifier.fit(points[shown], federation.labels[shown]).predict_proba(points)
    return probabilities


def scored(probabilities: Floats, classes: Integers) -> dict[str, float]:
    accuracy = np.mean(probabilities.argmax(1) == classes)
    errors = probabilities - (classes[:, None] == np.arange(probabilities.shape[1]))
    values = 100 * accuracy, np.vecdot(errors, errors).mean(), 100 * (probabilities.max(1).mean() - accuracy)
    return dict(zip(FORMATS, map(float, values), strict=True))


def _means(rows: Sequence[Scores]) -> list[list[str]]:
    """A line for each score, with a cell for each method."""
    return [
        [score, *(format(fmean(row[method][score] for row in rows), style) for method in rows[0])]
        for score, style in FORMATS.items()
    ]


def run(choice: Choice) -> None:
    paths = choice.paths("mixed/*")
    cases = [
        Case(scenario, path, seed, choice.peers)
        for scenario, path, seed in product(choice.among(SCENARIOS), paths, range(choice.seeds or SEEDS))
    ]
    if not cases:
        return
    scores = choice.each(Case.measure, cases)
    by_scenario = defaultdict[str, list[Scores]](list)
    by_table = defaultdict[tuple[str, str], list[Scores]](list)
    for case, own in zip(cases, scores, strict=True):
        by_scenario[case.scenario].append(own)
        by_table[case.scenario, name_of(case.path)].append(own)
    lines = [[scenario, *line] for scenario, rows in by_scenario.items() for line in _means(rows)]
    show(f"With few labels, on {len(paths)} of the tables", ["scenario", "score", *scores[0]], lines)
    if choice.every_table:
        lines = [[*key, *line] for key, rows in by_table.items() for line in _means(rows)]
        show("With few labels: every table", ["scenario", "table", "score", *scores[0]], lines)
