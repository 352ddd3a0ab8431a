"""The genetic search for a clustering: its overhead, and its three codings beside plain restarts."""

import argparse
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

import numpy as np
from sklearn.datasets import load_iris, make_blobs
from sklearn.preprocessing import scale

from s2cfcm_common.arrays import Floats
from s2cfcm_common.clustering import classical, fcm
from s2cfcm_common.clustering.chromosomes import CODINGS, Evaluator, Fitness
from s2cfcm_common.clustering.genetic_clustering import SearchSettings, search
from s2cfcm_common.kernels import passes
from s2cfcm_common.kernels.tiles import Tiles
from timing import best_seconds, cores, show

REACHED = 1.001  # within this factor of the best fitness that any run found


def overhead(objects: int, coding: str, passes_each: int) -> list[object]:
    rows, _ = make_blobs(objects, 8, centers=8, random_state=0)
    tiles, rule, size = Tiles.of(rows), passes.Power(rows[:8]), SearchSettings.population
    settings, generations = SearchSettings(8, coding, m=2.0, generations=10, polish=False), []

    def evolve() -> None:
        # Progress is told before each chromosome, so the founders and the finish can be left out.
        times: list[float] = []
        search(rows, settings, progress=lambda share: times.append(time.perf_counter()))
        generations.append((times[10 * size] - times[size]) / 9)

    def bare() -> None:
        for _ in range(size * passes_each):
            passes.sums(tiles, rule)

    kernel = best_seconds({"search": evolve, "bare": bare}, repeats=3)["bare"]
    return [f"{objects:,}", coding, 1e3 * min(generations), 1e3 * kernel, min(generations) / kernel]


def tables(data: Path | None) -> Iterator[tuple[str, Floats, int]]:
    rng = np.random.default_rng(0)
    yield "Iris", load_iris().data, 6
    sizes, spreads = rng.integers(15, 100, 15), rng.uniform(0.3, 1.0, 15)
    yield "uneven blobs", make_blobs(sizes, cluster_std=spreads, random_state=0)[0], 15
    yield "uniform", rng.random((500, 2)), 13
    if data:
        yield "seeds", scale(np.loadtxt(data / "tables/seeds.csv", delimiter=",", skiprows=1, usecols=range(7))), 8


def restarts(rows: Floats, clusters: int, fitness: Fitness, seconds: float, seed: int) -> float:
    """The fittest of as many FCM runs, from the search's own kind of start, as the time allows."""
    deadline, rng = time.perf_counter() + seconds, np.random.default_rng(seed)
    objects = fcm.prepare(rows, None, clusters, rng)
    evaluator, scores = Evaluator(objects, 2.0, fitness), []
    while not scores or time.perf_counter() < deadline:
        seeds = classical.spread_seeds(objects.points, objects.weights, clusters, rng)
        scores.append(
            evaluator.of_centres(classical.alternate(objects.tiles, seeds, 2, 300, objects.tolerance(1e-4)).centres)
        )
    return evaluator.value(min(scores))


def compare(name: str, rows: Floats, clusters: int, fitness: Fitness, seeds: int) -> list[list[object]]:
    runs: dict[str, list[tuple[float, float, int]]] = {coding: [] for coding in (*CODINGS, "restarts")}
    for seed in range(seeds):
        for coding in CODINGS:
            began = time.perf_counter()
            found = search(rows, SearchSettings(clusters, coding, fitness, m=2.0), seed=seed)
            settled = int(np.argmax(np.array(found.history) <= found.history[-1] * REACHED))
            runs[coding].append((found.fitness, time.perf_counter() - began, settled))
        allowed = runs["refresh"][-1][1]
        runs["restarts"].append((restarts(rows, clusters, fitness, allowed, seed), allowed, 0))
    best = min(value for found in runs.values() for value, _, _ in found)
    return [
        [
            f"{name}, {clusters}",
            coding,
            "" if coding == "restarts" else f"{median(run[2] for run in found):g}",
            1e3 * median(run[1] for run in found),
            f"{sum(run[0] <= best * REACHED for run in found)} of {seeds}",
            f"{median(run[0] for run in found) / best:.4f}",
        ]
        for coding, found in runs.items()
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder with tables/seeds.csv, which joins the comparison")
    parser.add_argument("--seeds", type=int, default=10)
    options = parser.parse_args()
    with cores(1):
        show(
            "One generation on 8 features and 8 clusters, one core",
            ["objects", "coding", "ms", "its bare kernel passes", "ratio (goal at most 1.5)"],
            [overhead(n, *coding) for n in (2000, 50_000) for coding in (("refresh", 2), ("centres", 1))],
        )
        search(load_iris().data, SearchSettings(coding="memberships", generations=1))  # loads its kernels
        for fitness in ("objective", "xie_beni"):
            show(
                f"Codings by {fitness}; restarts get the time that refresh took; medians",
                ["table, clusters", "", "generations to settle", "ms", "reached the best", "fitness ÷ best"],
                [row for table in tables(options.data) for row in compare(*table, fitness, options.seeds)],
            )


if __name__ == "__main__":
    main()
