"""Table 1: each column's observed cells, by cluster."""

import math
from collections.abc import Iterator

import numpy as np

from s2cfcm_common.analysis.context import Context
from s2cfcm_common.analysis.histograms import Histograms
from s2cfcm_common.analysis.records import Group, Table1Row
from s2cfcm_common.analysis.suppression import Counts, min_count
from s2cfcm_common.analysis.tabulation import SampleMoments, Subject, Surveyed
from s2cfcm_common.arrays import Floats, Integers
from s2cfcm_common.queries.algorithms import Result

WANTED = "cells", "bins", "first", "second", "levels"
RARER_LEVELS = "(rarer levels)"
_MAX_MEAN_NOISE = 0.25  # of the spread, and likewise of the objects for a quartile's rank
_MAX_VARIANCE_NOISE = 0.5  # of the variance


def table1(context: Context, surveyed: Surveyed, result: Result, sizes: Integers) -> dict[str, list[Table1Row]]:
    """Each column's rows. `sizes` are the clusters', to which the counts add up."""
    rows = dict(_of_numbers(context, surveyed, result, sizes)) if surveyed.numbers else {}
    start = 0
    for subject in surveyed.categories:
        cells = result["levels"][:, start : start + len(subject.levels) + 2]
        start += cells.shape[1]
        counts = Counts.of(cells[:, :-1], cells[:, -1], sizes, result.noise["levels"], context.min_support)
        rows[subject.name] = list(_of_levels(subject, counts))
    return rows


def in_order(clusters: int) -> list[tuple[int, Group]]:
    """All objects first, then the clusters: each with its row in `Counts`."""
    return [(clusters, "all"), *((cluster, cluster) for cluster in range(clusters))]


def figure(value: float) -> float | None:
    return value if math.isfinite(value) else None


def _of_numbers(
    context: Context, surveyed: Surveyed, result: Result, sizes: Integers
) -> Iterator[tuple[str, list[Table1Row]]]:
    clusters = context.clusters
    cells = result["cells"]
    noise = result.noise["cells"]
    moments = SampleMoments.of(result, surveyed.grid)
    # A cluster with too few cells is left out of every union, or subtraction would give its mean.
    kept = (moments.n >= min_count(context.min_support, noise)) & (sizes > 0)
    groups = moments.pooled(np.where(kept[:, None], np.vstack([np.eye(clusters), np.ones(clusters)]), 0))
    others = moments.pooled(np.where(kept[:, None], 1 - np.eye(clusters), 0))

    clear = (groups.n > 0) & (groups.n * _MAX_MEAN_NOISE >= result.noise["first"])
    means = np.where(clear, groups.mean, np.nan)
    varied = clear & (groups.n > 1) & (groups.variance * _MAX_VARIANCE_NOISE >= groups.variance_noise)
    deviations = np.sqrt(np.where(varied, groups.variance, np.nan))
    variances = np.maximum(groups.variance, groups.variance_noise)[:, :-1]
    other_variances = np.where(others.n > 1, np.maximum(others.variance, others.variance_noise), np.nan)
    differences = _standardised(means[:, :-1] - others.mean, variances, other_variances)

    histograms = Histograms.of(surveyed.grid.edges, result["bins"], moments.n)
    steps = np.array([subject.step for subject in surveyed.numbers])
    quartiles = np.hstack([histograms.quartiles(steps), histograms.merged(kept).quartiles(steps)])
    bins = (np.diff(surveyed.grid.edges) > 0).sum(2)
    rank_noise = result.noise["bins"] * np.sqrt(np.column_stack([bins, bins.sum(1)])) / 2
    quartiles[(groups.n == 0) | (groups.n * _MAX_MEAN_NOISE < 2 * rank_noise)] = np.nan

    figures = np.dstack([means, deviations, quartiles, differences]).tolist()
    names = "mean", "sd", "q1", "median", "q3", "smd"
    counted = Counts.of_each(cells[..., :1], cells[..., 1], sizes, noise, context.min_support)
    for subject, counts, own_figures in zip(surveyed.numbers, counted, figures, strict=True):
        rows = [
            Table1Row.model_validate(
                _counted(subject, counts, row, cluster) | dict(zip(names, map(figure, own_figures[row]), strict=True))
            )
            for row, cluster in in_order(clusters)
        ]
        yield subject.name, rows


def _of_levels(subject: Subject, counts: Counts) -> Iterator[Table1Row]:
    observed = counts.observed[:, None]
    clusters = len(counts.observed) - 1
    shares = counts.levels / np.where(observed > 0, observed, np.nan)
    rest = observed[-1] - observed[:-1]
    other_shares = (counts.levels[-1] - counts.levels[:-1]) / np.where(rest > 0, rest, np.nan)
    gaps = np.where(counts.levels_hidden[-1], np.nan, shares[:-1] - other_shares)
    variances = shares[:-1] * (1 - shares[:-1])
    other_variances = other_shares * (1 - other_shares)
    # A level that parts a cluster perfectly would be infinitely far, so it counts as if one object had differed.
    variances = np.where(variances + other_variances > 0, variances, 1 / np.maximum(observed[:-1], 1))
    differences = _standardised(gaps.T, variances.T, other_variances.T)

    has_others = counts.levels[-1, -1] > 0
    for level, name in enumerate((*subject.levels, RARER_LEVELS) if has_others else subject.levels):
        for row, cluster in in_order(clusters):
            figures = _counted(subject, counts, row, cluster) | {"level": name, "smd": figure(differences[level, row])}
            if counts.shows(row, level):
                figures |= {"share": shares[row, level], "count": counts.count(row, level)}
            if subject.values and counts.observed[row] and not counts.levels_hidden[row].any():
                figures |= _two_valued(subject.values, *counts.levels[row, :2].tolist())
            yield Table1Row.model_validate(figures)


def _two_valued(values: tuple[float, ...], lower: int, upper: int) -> dict[str, float | None]:
    """A number with two values still has a mean and quartiles."""
    n = lower + upper
    gap = values[1] - values[0]
    if n < 2:
        return {}
    places = (n - 1) * np.array([0.25, 0.5, 0.75])
    q1, median, q3 = np.interp(places, [lower - 1, lower], values).tolist()
    deviation = gap * math.sqrt(lower * upper / n / (n - 1))
    return {"mean": values[0] + gap * upper / n, "sd": deviation, "q1": q1, "median": median, "q3": q3}


def _counted(subject: Subject, counts: Counts, row: int, cluster: Group) -> dict[str, object]:
    return {
        "variable": subject.name,
        "cluster": cluster,
        "n": counts.n(row),
        "missing": counts.n_missing(row),
        "role": subject.role,
    }


def _standardised(gaps: Floats, variances: Floats, other_variances: Floats) -> Floats:
    """(any, clusters + 1): each cluster's standardised difference from the others, then the largest in size."""
    pooled = (variances + other_variances) / 2
    differences = gaps / np.sqrt(np.where(pooled > 0, pooled, np.nan))
    return np.column_stack([differences, np.fmax.reduce(np.abs(differences), 1)])
