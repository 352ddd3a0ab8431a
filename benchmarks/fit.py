"""Whole fits, start included: python benchmarks/fit.py [--large]"""

import argparse

import numpy as np
import skfuzzy
from fcmeans import FCM
from sklearn.datasets import load_iris, make_blobs

from s2cfcm import S2CFCM, FuzzyCMeans
from timing import best_seconds, show


def objective(rows: np.ndarray, centres: np.ndarray) -> float:
    """FCM's J at m = 2, with the best memberships for these centres."""
    inverse = sum(1 / np.maximum(((rows - centre) ** 2).sum(1), 1e-300) for centre in centres)
    return float((1 / inverse).sum())


def classical(name: str, rows: np.ndarray, clusters: int) -> list[object]:
    centres = {}

    def fuzzy_c_means() -> np.ndarray:
        model = FCM(n_clusters=clusters, random_state=0)
        model.fit(rows)
        return model.centers

    fits = {
        "s2cfcm": lambda: FuzzyCMeans(clusters, m=2.0, random_state=0).fit(rows).cluster_centers_,
        "scikit-fuzzy": lambda: skfuzzy.cmeans(rows.T, clusters, 2, 0.005, 150, seed=0)[0],
        "fuzzy-c-means": fuzzy_c_means,
    }
    if len(rows) > 2 * 10**6:
        del fits["fuzzy-c-means"]  # it holds objects × clusters × features
    fits["s2cfcm"]()
    jobs = {peer: (lambda peer=peer: centres.update({peer: fits[peer]()})) for peer in fits}
    own, *peers = best_seconds(jobs, repeats=1 if len(rows) > 200_000 else 15, budget=1).values()
    ours, *theirs = (objective(rows, found) for found in centres.values())
    return [name, own * 1e3, *(peer / own for peer in peers), *[""] * (2 - len(peers)), f"{ours / min(theirs):.4f}"]


def choosing(name: str, rows: np.ndarray, truth: np.ndarray) -> list[object]:
    """What choosing the model on held-out labels costs, beside a run with all of it fixed."""
    labels = np.where(np.random.default_rng(0).random(len(truth)) < 0.05, truth, -1)
    sites = np.array_split(rows, 4), np.array_split(labels, 4)
    plain = S2CFCM(prototypes=1, supervision=20, shrinkage=0.02, metric="mahalanobis")
    default = S2CFCM()
    seconds = best_seconds({"plain": lambda: plain.fit(*sites), "default": lambda: default.fit(*sites)}, repeats=3)
    return [
        name,
        seconds["default"] * 1e3,
        default.summary_["model"]["prototypes"],
        seconds["default"] / seconds["plain"],
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--large", action="store_true", help="add 10⁶ and 10⁷ objects; the peers take minutes")
    shapes = [(1_003, 5, 4), (10_007, 8, 6), (100_003, 7, 5), (100_003, 16, 10)]
    shapes += [(1_000_003, 16, 10), (10_000_019, 8, 6)] * parser.parse_args().large
    rows = [classical("Iris", load_iris().data, 3)]
    for objects, features, clusters in shapes:
        blobs = make_blobs(objects, features, centers=clusters, cluster_std=2, random_state=0)[0]
        rows.append(classical(f"{objects:,} × {features} × {clusters}", blobs, clusters))
    show("FuzzyCMeans.fit, float64", ["data", "ms", "× scikit-fuzzy", "× fuzzy-c-means", "J ÷ their best"], rows)

    rows = []
    for objects, parts in ((3_000, 1), (3_000, 4), (400_000, 1), (400_000, 4)):
        blobs, part = make_blobs(objects, 16, centers=10 * parts, cluster_std=4, random_state=0)
        rows.append(choosing(f"{objects:,} × 16, 10 classes of {parts}", blobs, part % 10))
    show("S2CFCM.fit on four sites", ["data (blobs a class)", "ms", "prototypes a class", "plain runs"], rows)


if __name__ == "__main__":
    main()
