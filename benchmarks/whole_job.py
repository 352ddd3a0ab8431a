"""Whole jobs and EM iterations beside scikit-learn, on one core: python benchmarks/whole_job.py [--rscript PATH]

PATH is an Rscript that has mclust. StepMix is timed if it is installed.
"""

import argparse
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture

from s2cfcm import S2CFCM
from s2cfcm_common.kernels.tiles import Tiles
from s2cfcm_common.mixture import em, priors
from timing import best_seconds, cores, show

JOBS = [(1_500, 9, 4), (12_000, 12, 4), (150_000, 19, 5), (4_000, 260, 5)]  # objects, features and groups
TABLES = 3  # of each shape
MAX_CELLS_FOR_SLOW_PEERS = 200_000  # StepMix and mclust take many minutes on more
COUNTS = range(1, 10)
SITES = 4
FORMS = {"tied": "mahalanobis", "diag": "cluster_diagonal", "full": "cluster_mahalanobis"}
MCLUST = """
suppressMessages(library(mclust))
x <- read.csv(commandArgs(TRUE)[1], header = FALSE)
seconds <- system.time(fit <- Mclust(x, verbose = FALSE))[["elapsed"]]
cat(seconds, fit$classification)
"""
WIDE = """
import pathlib, sys, numpy as np, s2cfcm
table = np.random.default_rng(0).normal(size=(60, int(sys.argv[1])))
s2cfcm.S2CFCM().fit(np.array_split(table, 4))
print(int(pathlib.Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) >> 10)
"""


def groups(objects: int, features: int, count: int, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Gaussian groups whose centres lie about six deviations apart."""
    rng = np.random.default_rng(seed)
    truth = rng.integers(count, size=objects)
    centres = rng.normal(size=(count, features)) * 4.5 / features**0.5
    return centres[truth] + rng.normal(size=(objects, features)), truth


def federated(rows: np.ndarray) -> np.ndarray:
    return np.concatenate(S2CFCM().fit(np.array_split(rows, SITES)).labels_)


def scikit_learn(rows: np.ndarray) -> np.ndarray:
    fits = [GaussianMixture(count, covariance_type="tied", random_state=0).fit(rows) for count in COUNTS]
    return min(fits, key=lambda fit: fit.bic(rows)).predict(rows)


def step_mix(rows: np.ndarray) -> np.ndarray:
    from stepmix import StepMix

    fits = [StepMix(count, measurement="continuous", random_state=0, progress_bar=0).fit(rows) for count in COUNTS]
    return min(fits, key=lambda fit: fit.bic(rows)).predict(rows)


def mclust(rscript: str, rows: np.ndarray) -> tuple[float, list[str]]:
    """R's own timing, so that its start counts for nothing."""
    with tempfile.TemporaryDirectory() as folder:
        np.savetxt(Path(folder) / "rows.csv", rows, delimiter=",")
        printed = subprocess.check_output([rscript, "-e", MCLUST, Path(folder) / "rows.csv"], text=True).split()
    return float(printed[0]), printed[1:]


def trial(shape: tuple[int, int, int], seed: int, rscript: str | None) -> dict[str, tuple[float, float]]:
    """Each method's seconds and adjusted Rand index on one table."""
    rows, truth = groups(*shape, seed)
    methods = {"s2cfcm": federated, "scikit-learn": scikit_learn}
    is_small = rows.size <= MAX_CELLS_FOR_SLOW_PEERS
    if is_small and find_spec("stepmix"):
        methods["StepMix"] = step_mix
    found = {}
    jobs = {name: (lambda name=name: found.update({name: methods[name](rows)})) for name in methods}
    seconds = best_seconds(jobs, repeats=5 if is_small else 1, budget=1)
    if is_small and rscript:
        seconds["mclust"], found["mclust"] = mclust(rscript, rows)
    return {method: (own, adjusted_rand_score(truth, found[method])) for method, own in seconds.items()}


def whole_job(shape: tuple[int, int, int], rscript: str | None) -> list[list[object]]:
    """Means over tables, since the number of rounds varies from one to the next."""
    trials = [trial(shape, seed, rscript) for seed in range(TABLES)]
    means = {method: np.mean([own[method] for own in trials], 0).tolist() for method in trials[0]}
    name = "{:,} × {}".format(*shape)
    return [[name, method, seconds, seconds / means["s2cfcm"][0], rand] for method, (seconds, rand) in means.items()]


def mixture_iteration(rows: np.ndarray, form: str) -> Callable[[], object]:
    """An E-step and an M-step for ten clusters."""
    tiles, features = Tiles.of(rows), rows.shape[1]
    start = priors.spherical(rows[:10].astype(np.float64), np.ones(features), 1.0)
    mixture, prior = priors.with_form(start, np.eye(features)[None], priors.Form(FORMS[form], 0), len(rows))
    prior = priors.without_labels(prior, replace(start, log_rates=start.log_rates[:1]), ())
    return lambda: em.m_step(mixture, em.e_step(tiles, mixture), prior)


def iteration(form: str, precision: str) -> list[object]:
    """scikit-learn's is the difference between a long fit and a short one."""
    rows = groups(1 << 20, 16, 10)[0].astype(precision)

    def theirs(steps: int) -> None:
        GaussianMixture(10, covariance_type=form, init_params="random_from_data", max_iter=steps, tol=0).fit(rows)

    jobs = {"ours": mixture_iteration(rows, form)}
    seconds = best_seconds(jobs) | best_seconds({"short": lambda: theirs(1), "long": lambda: theirs(4)}, repeats=2)
    return [form, precision, seconds["ours"] * 1e3, (seconds["long"] - seconds["short"]) / 3 / seconds["ours"]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rscript", metavar="PATH")
    rscript = parser.parse_args().rscript
    with cores(1), warnings.catch_warnings(action="ignore"):
        federated(groups(*JOBS[0])[0])
        rows = [row for shape in JOBS for row in whole_job(shape, rscript)]
        show("The count not given", ["table", "method", "seconds", "÷ s2cfcm's", "adjusted Rand"], rows)
        rows = [iteration(form, precision) for form in FORMS for precision in ("float64", "float32")]
        show("An EM iteration at 2²⁰ × 16 × 10", ["covariance", "precision", "ms", "× scikit-learn"], rows)
    peaks = [[width, int(subprocess.check_output([sys.executable, "-c", WIDE, str(width)]))] for width in (1500, 4000)]
    show("Peak memory for 60 objects", ["features", "MB"], peaks)


if __name__ == "__main__":
    main()
