"""Subtractive clustering beside blocked NumPy, and on a million objects beside one FCM fit."""

import argparse
import tracemalloc
from pathlib import Path

import numpy as np
from sklearn.datasets import make_blobs

from s2cfcm.estimators.classical import FuzzyCMeans
from s2cfcm.estimators.mountain import SubtractiveClustering
from s2cfcm_common.arrays import Floats
from timing import best_seconds, cores, show

RADIUS = 0.5
BLOCK = 64  # rows at a time, so that a block stays in the cache


def blocked_numpy(rows: Floats) -> list[int]:
    """Chiu's method with BLAS distances and no temporary arrays."""
    points = (rows - rows.min(0)) / np.ptp(rows, axis=0) * (2 / RADIUS)
    norms, height = (points**2).sum(1), np.empty(len(points))
    for start in range(0, len(points), BLOCK):
        exponent = 2 * points[start : start + BLOCK] @ points.T
        exponent -= norms
        exponent -= norms[start : start + BLOCK, None]
        height[start : start + BLOCK] = np.exp(exponent, out=exponent).sum(1)
    found: list[int] = []
    first = height.max()
    while (ratio := height[top := int(height.argmax())] / first) >= 0.15:
        if ratio > 0.5 or np.linalg.norm(points[found] - points[top], axis=1).min() / 2 + ratio >= 1:
            found.append(top)
            height = np.maximum(height - height[top] * np.exp(-((points - points[top]) ** 2).sum(1) / 1.25**2), 0)
        height[top] = 0
    return found


def subtractive(rows: Floats) -> list[int]:
    return list(SubtractiveClustering(radius=RADIUS).fit(rows).center_indices_)


def blobs(objects: int) -> Floats:
    return make_blobs(objects, 8, centers=6, cluster_std=1.5, random_state=0)[0]


def peak_megabytes(rows: Floats) -> float:
    tracemalloc.start()
    subtractive(rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder with chiu_trip.csv, whose peaks are then checked")
    parser.add_argument("--scale", type=float, default=1.0, help="shrinks the tables")
    options = parser.parse_args()
    small, large = blobs(int(20_000 * options.scale)), blobs(int(10**6 * options.scale))
    with cores(1):
        same = subtractive(small) == blocked_numpy(small)
        exact = best_seconds({"ours": lambda: subtractive(small), "numpy": lambda: blocked_numpy(small)})
        fcm = FuzzyCMeans(6, m=2.0, random_state=0)
        sampled = best_seconds({"ours": lambda: subtractive(large), "fcm": lambda: fcm.fit(large)})
        memory = [peak_megabytes(part) for part in (small[: len(small) // 2], small)]
    show(
        f"Subtractive clustering of {len(small):,} × 8, one core",
        ["seconds", "blocked NumPy", "times as fast (goal 10)", "same peaks", "MB at half the objects", "MB"],
        [[exact["ours"], exact["numpy"], exact["numpy"] / exact["ours"], same, *memory]],
    )
    show(
        f"Subtractive clustering of {len(large):,} × 8, one core",
        ["seconds", "one FCM fit", "in FCM fits (goal at most 10)", "peaks, of 6 blobs"],
        [[sampled["ours"], sampled["fcm"], sampled["ours"] / sampled["fcm"], len(subtractive(large))]],
    )
    if options.data:
        found = subtractive(np.loadtxt(options.data / "chiu_trip.csv", delimiter=","))
        show("Chiu's trip data", ["rows", "expected"], [[", ".join(map(str, found)), "20, 33, 16"]])


if __name__ == "__main__":
    main()
