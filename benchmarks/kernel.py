"""One pass beside its peers, and in each of its forms: python benchmarks/kernel.py"""

import argparse
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import skfuzzy
from sklearn.cluster import KMeans

from s2cfcm import FuzzyCMeans
from s2cfcm_common.kernels import estep, passes
from s2cfcm_common.kernels.tiles import Tiles
from s2cfcm_common.kernels.vectors import REGISTER_BYTES
from s2cfcm_common.mixture import em, priors
from timing import best_seconds, cores, show

SHAPES = [(1 << 20, 16, 10), (1_000_003, 17, 9), (100_003, 128, 32), (1_000_003, 3, 5)]
FEW, MANY = 2, 22


def overlapping(objects: int, features: int, clusters: int) -> tuple[np.ndarray, np.ndarray]:
    """Rows on which k-means is still moving after MANY iterations, and a start."""
    rng = np.random.default_rng(0)
    centres = rng.normal(size=(clusters, features)) * (1 / features) ** 0.5
    rows = (centres[rng.integers(clusters, size=objects)] + rng.normal(size=(objects, features))).astype(np.float32)
    return rows, rows[:clusters].copy()


def site_pass(
    tiles: Tiles, centres: np.ndarray, metric: str = "mahalanobis", goal: int = estep.SECOND
) -> Callable[[], object]:
    """A site's E-step in the rows layout."""
    start = priors.spherical(centres.astype(np.float64), np.ones(tiles.features), 1.0)
    mixture, _ = priors.with_form(start, np.eye(tiles.features)[None], priors.Form(metric, 0), tiles.objects)
    return lambda: em.e_step(tiles, mixture, 7.0, goal)


def iteration(objects: int, features: int, clusters: int) -> list[object]:
    """An iteration's cost is the difference between a long fit and a short one, so set-up counts for nobody."""
    rows, start = overlapping(objects, features, clusters)
    first = np.random.default_rng(0).dirichlet(np.ones(clusters), objects).T.copy()

    def ours(count: int) -> None:
        assert FuzzyCMeans(clusters, m=2.0, init=start, max_iter=count, tol=0).fit(rows).n_iter_ == count

    def k_means(count: int) -> None:
        assert KMeans(clusters, init=start, n_init=1, max_iter=count, tol=0).fit(rows).n_iter_ == count

    def scikit_fuzzy(count: int) -> None:
        assert skfuzzy.cmeans(rows.T, clusters, 2, 0, count, init=first)[5] == count

    fits = {ours: (FEW, MANY), k_means: (FEW, MANY), scikit_fuzzy: (1, 3)}
    jobs = {(fit, n): (lambda fit=fit, n=n: fit(n)) for fit, counts in fits.items() for n in counts}
    seconds = best_seconds(jobs | {"pass": site_pass(Tiles.of(rows), start), "read": rows.max}, budget=3)
    own, kmeans, fuzzy = ((seconds[fit, b] - seconds[fit, a]) / (b - a) for fit, (a, b) in fits.items())
    shape = f"{objects:,} × {features} × {clusters}"
    return [shape, own * 1e3, fuzzy / own, kmeans / own, own / seconds["read"], seconds["pass"] / own]


def forms(objects: int, features: int, clusters: int) -> list[list[object]]:
    (rows, start), rng = overlapping(objects, features, clusters), np.random.default_rng(1)
    tiles, double = Tiles.of(rows), Tiles.of(rows.astype(np.float64))
    gappy = Tiles.of(np.where(rng.random(rows.shape) < 0.1, np.nan, rows))
    labelled = tiles.labelled(np.where(rng.random(objects) < 0.05, rng.integers(clusters, size=objects), -1))
    holed = replace(tiles, values=np.nan_to_num(gappy.values), missing=np.isnan(gappy.values))
    targets = passes.memberships(tiles, passes.Power(start))
    jobs = {
        "FCM, float32, m = 2": lambda: passes.sums(tiles, passes.Power(start)),
        "FCM, float64": lambda: passes.sums(double, passes.Power(start)),
        "FCM, m = 1.5": lambda: passes.sums(tiles, passes.Power(start, 1.5)),
        "FCM, 10% of cells missing": lambda: passes.sums(gappy, passes.Power(start)),
        "joint": site_pass(tiles, start),
        "joint, with labels": site_pass(labelled, start),
        "joint, float64": site_pass(double, start),
        "joint, no second moments": site_pass(tiles, start, goal=estep.FIRST),
        "joint, diagonal": site_pass(tiles, start, "diagonal"),
        "joint, a covariance for each cluster": site_pass(tiles, start, "cluster_mahalanobis"),
        "joint, 10% of cells missing": site_pass(holed, start),
        "sums of given targets": lambda: passes.given_sums(tiles, targets),
        "writing memberships": lambda: passes.memberships(tiles, passes.Softmax(start, np.zeros(clusters))),
    }
    with cores(1):
        one = best_seconds(jobs, repeats=15)
    with cores(2):
        two = best_seconds(jobs, repeats=15)
    return [[name, one[name] * 1e3, one[name] / next(iter(one.values())), one[name] / two[name]] for name in jobs]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--forms-only", action="store_true", help="leave the peers out")
    if not parser.parse_args().forms_only:
        with cores(1):
            rows = [iteration(*shape) for shape in SHAPES]
        header = [
            "objects × features × clusters",
            "ms",
            "× scikit-fuzzy",
            "× KMeans",
            "reads of the data",
            "joint pass ÷ it",
        ]
        show(f"An iteration of FuzzyCMeans.fit: one core, float32, {8 * REGISTER_BYTES}-bit vectors", header, rows)
    show("Forms of the pass, 2²⁰ × 16 × 10", ["form", "ms, one core", "÷ the first", "two cores, ×"], forms(*SHAPES[0]))


if __name__ == "__main__":
    main()
