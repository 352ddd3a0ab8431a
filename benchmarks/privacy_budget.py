"""Accuracy against ε and size, without labels: python benchmarks/privacy_budget.py [--diffprivlib PYTHON]"""

import argparse
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from sklearn.metrics import adjusted_rand_score

from s2cfcm import S2CFCM
from s2cfcm_common.errors import S2CFCMError
from timing import cores, show

SITES, DELTA = 4, 1e-6
EPSILONS = 0.1, 0.3, 1, 3, 10
KINDS = "round", "correlated", "mixed"


def made_up(kind: str, objects: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Rows and their groups.

    round: 5 equal groups in 8 numbers. correlated: 4 unequal groups in 12 correlated numbers, in unlike units.
    mixed: 3 equal groups in 4 numbers and 6 yes/no columns.
    """
    rng = np.random.default_rng([KINDS.index(kind), seed])
    shares, numbers = {"round": ([1] * 5, 8), "correlated": ([4, 3, 2, 1], 12), "mixed": ([1] * 3, 4)}[kind]
    gap = 2.5 if kind == "mixed" else 3.5
    centres = gap * np.linalg.qr(rng.normal(size=(numbers, len(shares))))[0].T
    mixing = (np.eye(numbers) + 0.2 * rng.normal(size=(numbers, numbers))) * 10 ** rng.uniform(-1, 2, numbers)
    rates = rng.uniform(0.1, 0.9, (len(shares), 6))
    groups = rng.choice(len(shares), objects, p=np.divide(shares, sum(shares)))
    rows = centres[groups] + rng.normal(size=(objects, numbers))
    if kind == "correlated":
        return rows @ mixing, groups
    if kind == "mixed":
        return np.hstack([rows, rng.random((objects, 6)) < rates[groups]]), groups
    return rows, groups


def ours(rows: np.ndarray, groups: np.ndarray, epsilon: float | None, seed: int) -> float:
    """NaN if the run stops, as it may when the noise hides everything."""
    federation = S2CFCM(n_clusters=int(groups.max()) + 1, epsilon=epsilon, delta=DELTA, random_state=seed)
    try:
        federation.fit(np.split(rows, SITES))
    except S2CFCMError:
        return np.nan
    return adjusted_rand_score(groups, np.concatenate(federation.labels_))


def theirs(python: str, rows: np.ndarray, groups: np.ndarray, seed: int) -> list[float]:
    """At each ε, on the pooled rows. They are standardised for nothing, though that is private too."""
    with tempfile.TemporaryDirectory() as folder:
        given, found = Path(folder, "rows.npz"), Path(folder, "labels.npy")
        standard = (rows - rows.mean(0)) / rows.std(0)
        np.savez(given, rows=standard, clusters=groups.max() + 1, epsilons=EPSILONS, seed=seed)
        subprocess.run([python, Path(__file__).with_name("private_k_means.py"), given, found], check=True)
        return [adjusted_rand_score(groups, labels) for labels in np.load(found)]


def measure(kind: str, size: int, seeds: int, python: str | None) -> list[str]:
    own, peers = [], []
    for seed in range(seeds):
        rows, groups = made_up(kind, SITES * size, seed)
        own.append([ours(rows, groups, epsilon, seed) for epsilon in (None, *EPSILONS)])
        if python:
            peers.append(theirs(python, rows, groups, seed))
    marks = np.where(np.isnan(own).any(0), "†", "")
    cells = [f"{max(score, 0):.2f}{mark}" for score, mark in zip(np.nan_to_num(own).mean(0), marks, strict=True)]
    for place, score in enumerate(np.mean(peers, 0) if peers else (), 1):
        cells[place] += f" ({max(score, 0):.2f})"
    return [kind, f"{size:,}", *cells]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--diffprivlib", metavar="PYTHON", help="an interpreter with it and scikit-learn 1.5")
    parser.add_argument("--sizes", type=int, nargs="+", default=[300, 3000, 10_000, 30_000], help="rows at each site")
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=KINDS)
    parser.add_argument("--seeds", type=int, default=2)
    arguments = parser.parse_args()
    python = arguments.diffprivlib or (sys.executable if find_spec("diffprivlib") else None)
    with cores(1):
        rows = [measure(kind, size, arguments.seeds, python) for kind in arguments.kinds for size in arguments.sizes]
    title = f"Adjusted Rand of {SITES} sites at δ = {DELTA:g}. † A run stopped, and counts as 0"
    title += ". In brackets, diffprivlib's k-means on the pooled rows" if python else ""
    show(title, ["Table", "Rows a site", "No budget", *(f"ε = {epsilon:g}" for epsilon in EPSILONS)], rows)


if __name__ == "__main__":
    main()
