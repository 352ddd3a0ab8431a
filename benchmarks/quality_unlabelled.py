"""Without labels: the adjusted Rand index with known groups, and how often one population is found to be one."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from statistics import fmean

import numpy as np
import polars as pl
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score, pairwise_distances, silhouette_score
from sklearn.mixture import GaussianMixture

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
from s2cfcm_common.arrays import Floats, Integers
from s2cfcm_common.errors import S2CFCMError
from timing import show

# Only `count` withholds the number of groups.
ON_TABLES = ("count", "given", "uneven", "offsets", "both", "coins", "skewed")
SCENARIOS = (*ON_TABLES, "one")
REAL = (
    "tables/iris",
    "tables/wine",
    "tables/seeds",
    "tables/wdbc",
    "mixed/olive",
    "mixed/athletes",
    "groups/ecoli",
    "groups/zoo",
)
SITES = 4
SEEDS = 2
MAX_OBJECTS = 1200
COINS = 3
MAX_CLUSTERS = 41  # that the peers try
PATIENCE = 6  # counts in a row that do not lower the BIC
FEATURES = 8  # of one population


def _with_flags(normal: Floats, rng: np.random.Generator) -> Floats:
    return np.hstack([normal, rng.binomial(1, 0.3, (len(normal), 4))])


def _with_scores(normal: Floats, _: np.random.Generator) -> Floats:
    """Half of the columns become scales from 1 to 5."""
    measured, scored = np.hsplit(normal, 2)
    return np.hstack([measured, 3 + np.rint(scored).clip(-2, 2)])


POPULATIONS: dict[str, Callable[[Floats, np.random.Generator], Floats]] = {
    "normal": lambda normal, _: normal,
    "correlated": lambda normal, rng: normal @ rng.standard_normal((normal.shape[1],) * 2),
    "log-normal": lambda normal, _: np.exp(normal),
    "skewed": lambda normal, _: (normal + 5) ** 2,
    "heavy-tailed": lambda normal, rng: normal / np.sqrt(rng.chisquare(4, (len(normal), 1)) / 4),
    "flags": _with_flags,
    "scores": _with_scores,
    "offsets": lambda normal, _: normal,  # which its sites then shift
    "spreads": lambda normal, _: normal * (1 + np.arange(len(normal)) % SITES)[:, None],  # and these too
}


@dataclass(frozen=True)
class Federation:
    table: pl.DataFrame
    sites: Integers  # each row's
    groups: Integers  # likewise
    count: int | None  # of clusters, if it is given


@dataclass(frozen=True)
class Case:
    family: str
    scenario: str
    name: str
    path: Path | None  # None for one population
    seed: int
    peers: bool
    objects: int = MAX_OBJECTS

    def federation(self) -> Federation:
        rng = np.random.default_rng(self.seed)
        return (
            _from_table(self.path, self.scenario, self.objects, rng)
            if self.path
            else _one_population(self.name, self.objects, rng)
        )

    def measure(self) -> dict[str, float]:
        """A refusal scores 0."""
        federation, scores = self.federation(), {}
        for name, method in (OURS | PEERS if self.peers else OURS).items():
            try:
                found = method(federation)
            except S2CFCMError as error:
                print(f"{name} failed on {self.name}, {self.scenario}, seed {self.seed}: {error}")
                scores[name] = 0.0
                continue
            scores[name] = adjusted_rand_score(federation.groups, found) if self.path else float(np.ptp(found) == 0)
        return scores


def _from_table(path: Path, scenario: str, objects: int, rng: np.random.Generator) -> Federation:
    known = Known.sample(path, objects, rng)
    table, groups = known.features, known.classes
    sites = uneven_sites(groups, SITES, rng) if scenario in ("uneven", "both") else np.arange(table.height) % SITES
    if scenario in ("offsets", "both"):
        table = with_offsets(table, sites, rng)
    if scenario == "coins":
        table = table.with_columns(pl.Series(f"toss_{k}", rng.binomial(1, 0.5, table.height)) for k in range(COINS))
    if scenario == "skewed":
        table = table.with_columns(standardised(name).exp() for name in measurements(table)[::2])
    return Federation(table, sites, groups, None if scenario == "count" else len(np.unique(groups)))


def _one_population(kind: str, objects: int, rng: np.random.Generator) -> Federation:
    table = pl.DataFrame(POPULATIONS[kind](rng.standard_normal((objects, FEATURES)), rng), orient="row")
    sites = np.arange(table.height) % SITES
    for _ in range({"offsets": 1, "spreads": 4}.get(kind, 0)):
        table = with_offsets(table, sites, rng)
    return Federation(table, sites, np.zeros_like(sites), None)


def federated(federation: Federation) -> Integers:
    fitted = S2CFCM(n_clusters=federation.count or "auto", stability=0).fit(dealt(federation.table, federation.sites))
    return in_table_order(fitted.labels_, federation.sites).astype(np.int64)


def k_means(federation: Federation) -> Integers:
    """Any count is chosen by the silhouette, which cannot choose one."""
    points = pooled(federation.table)
    distances = pairwise_distances(points)
    counts = [federation.count] if federation.count else range(2, min(MAX_CLUSTERS + 1, len(points)))
    partitions: list[Integers] = [KMeans(count, n_init=5, random_state=0).fit_predict(points) for count in counts]
    return max(partitions, key=lambda labels: silhouette_score(distances, labels, metric="precomputed"))


def gaussian_mixture(federation: Federation) -> Integers:
    """The form of the covariance, and any count, are chosen by the BIC."""
    points = pooled(federation.table)
    counts = [federation.count] if federation.count else range(1, min(MAX_CLUSTERS + 1, len(points)))
    fits = []
    for form in ("spherical", "diag", "tied", "full"):
        scores = []
        for count in counts:
            fits.append(GaussianMixture(count, covariance_type=form, random_state=0).fit(points))
            scores.append(fits[-1].bic(points))
            if len(scores) - np.argmin(scores) > PATIENCE:
                break
    labels: Integers = min(fits, key=lambda fit: fit.bic(points)).predict(points)
    return labels


OURS = {"s2cfcm": federated}
PEERS = {"pooled k-means": k_means, "pooled Gaussian mixture": gaussian_mixture}


def _cases(choice: Choice) -> Iterator[Case]:
    real = choice.paths(*(f"{name}.*" for name in REAL))
    drawn = [path for path in choice.paths("groups/*") if path not in real]
    for family, paths, scenarios, seeds in (
        ("drawn", drawn, ("count", "given"), 1),
        ("real" if choice.data else "other", real, ON_TABLES, SEEDS),
    ):
        for scenario, path, seed in product(choice.among(scenarios), paths, range(choice.seeds or seeds)):
            yield Case(family, scenario, name_of(path), path, seed, choice.peers)
    if choice.data and "one" in choice.scenarios:
        for kind, seed in product(filter(choice.wants, POPULATIONS), range(choice.seeds or SEEDS)):
            yield Case("kinds of one population", "share found to be one", kind, None, seed, choice.peers)


def run(choice: Choice) -> None:
    cases = list(_cases(choice))
    if not cases:
        return
    scores = choice.each(Case.measure, cases)
    by_scenario = defaultdict[tuple[str, str], dict[str, list[dict[str, float]]]](dict)
    for case, own in zip(cases, scores, strict=True):
        by_scenario[case.family, case.scenario].setdefault(case.name, []).append(own)
    methods = list(scores[0])

    def means(rows: list[dict[str, float]]) -> list[str]:
        return [f"{fmean(row[method] for row in rows):.2f}" for method in methods]

    summary, details = [], []
    for (family, scenario), tables in by_scenario.items():
        summary.append([f"{len(tables)} {family}", scenario, *means([row for own in tables.values() for row in own])])
        details += [[name, scenario, *means(own)] for name, own in tables.items()]
    show("Without labels: adjusted Rand index", ["tables", "scenario", *methods], summary)
    if choice.every_table:
        show("Without labels: every table", ["table", "scenario", *methods], details)
