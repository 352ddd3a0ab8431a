"""What each heuristic of the rows layout is worth: the change in quality when it alone is turned off.

    python benchmarks/heuristics.py --data FOLDER [--seeds 3] [--only WORD ...]

FOLDER is as for quality.py. Each heuristic is tried where it is meant to help, on the same federations.
"""

import argparse
import math
import tempfile
from collections import ChainMap
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from itertools import combinations
from pathlib import Path
from unittest.mock import patch

import numpy as np
import polars as pl

import quality_labelled
import quality_unlabelled
from quality_tables import Choice, name_of
from s2cfcm import S2CFCM
from s2cfcm_common import kinds
from s2cfcm_common.mixture import priors
from s2cfcm_common.queries.algorithms import finished
from s2cfcm_coordinator.rows import (
    algorithm,
    calibration,
    candidates,
    cells,
    cohort,
    collaborating,
    differences,
    labelled,
    pooling,
    unlabelled,
)
from timing import show

LARGE = 12_000  # objects


@dataclass(frozen=True)
class Clinics:
    """Real clinics whose examiners differ. The score is how far the clusters are from being the clinics."""

    paths: tuple[Path, ...]
    seed: int

    def measure(self) -> dict[str, float]:
        tables = [pl.read_csv(path, infer_schema_length=None).select("^BL.*$") for path in self.paths]
        return {"s2cfcm": 1 - S2CFCM(random_state=self.seed, stability=0).fit(tables).summary_["site_nmi"]}


Case = quality_labelled.Case | quality_unlabelled.Case | Clinics


@dataclass(frozen=True)
class Heuristic:
    trial: str
    owner: object
    name: str
    off: object


def _returning(value: object) -> Callable[..., object]:
    return lambda *_, **__: value


def _pooled_shares(own: cohort.Cohort, labels: priors.LabelSums) -> np.ndarray:
    return np.tile(labels.shares, (own.sites, 1))


HEURISTICS = {
    "the discriminant": Heuristic("even", calibration, "_MIN_WEIGHT", 2),
    "softening the memberships": Heuristic("one prototype", calibration, "_SHARPNESSES", np.ones(1)),
    "a prior against the discriminant": Heuristic("mislabelled", calibration, "_BLEND_PENALTY", 0),
    "the design with stronger labels": Heuristic("even", labelled, "_DESIGNS", labelled._DESIGNS[::2]),
    "the first design's margin": Heuristic("even", labelled, "_MARGIN", 0),
    "unlabelled objects' say in held-out labels": Heuristic("even", priors, "_INDEPENDENT", 0),
    "the design with own covariances": Heuristic("spreads", labelled, "_DESIGNS", labelled._DESIGNS[:2]),
    "sites' class shares from their labels": Heuristic("uneven", labelled, "site_shares", _pooled_shares),
    "sites' offsets and shares": Heuristic("offsets", differences, "_MAX_SCATTER", math.inf),
    "families": Heuristic("families", collaborating, "find_families", _returning([])),
    "screening by fit": Heuristic("mislabelled", labelled, "screen", lambda *_: finished([])),
    "damping a handful of labels": Heuristic("mislabelled", priors, "_DAMPING", 0),
    "the start from the cells' groups": Heuristic("mislabelled", labelled, "_from_cells", lambda *given: given[-1]),
    "screening by means": Heuristic("scrambled", algorithm, "far_sites", _returning([])),
    "merging the leader's clusters": Heuristic("count", candidates, "mergers", _returning([])),
    "several finalists": Heuristic("count", unlabelled, "MIN_RUNNING", 1),
    "tying clusters' covariances": Heuristic("count", priors, "OWN_COVARIANCE", 0),
    "categories' say in the cells": Heuristic("flags", cells, "_MIN_VARIANCE", 0),
    "no credit for clusters that are the sites": Heuristic("sites", pooling, "HIGH_NMI", math.inf),
    "logarithms": Heuristic("skewed", kinds, "_SKEWED", math.inf),
    "the slope heuristic": Heuristic("large", unlabelled, "_SLOPES", 0),
    "the charge for clusters with no valley": Heuristic("one", pooling, "_BIMODAL", 0),
    "floors for stepped scales": Heuristic("scales", kinds, "_MAX_STEP", 0),
}


def made_up(folder: Path) -> dict[str, list[Path]]:
    """Classes that differ in spread alone, and groups with flags, idle scales or other shapes than Gaussian."""
    rng = np.random.default_rng(0)
    groups = rng.integers(3, size=LARGE)
    centres = rng.normal(0, 3, (3, 6))[groups]
    scale = rng.integers(3, size=LARGE)
    tables = {
        "spreads": {"spreads": rng.normal(size=centres.shape) * 2.0 ** groups[:, None] + centres / 6},
        "flags": {"flags": np.column_stack([rng.normal(size=LARGE) + 5 * (groups == 0), *[groups == 1] * 3])},
        "scales": {"scales": np.column_stack([rng.normal(size=LARGE) + 5 * groups, scale])},
        "large": {
            "gamma": centres + rng.gamma(4, 0.5, centres.shape),
            "uniform": centres + rng.uniform(-1.7, 1.7, centres.shape),
        },
    }
    for name, values in ChainMap(*tables.values()).items():
        pl.DataFrame(values, orient="row").with_columns(label=groups).write_csv(folder / f"{name}.csv")
    return {trial: [folder / f"{name}.csv" for name in own] for trial, own in tables.items()}


def trials(choice: Choice, folder: Path) -> dict[str, list[Case]]:
    seeds = range(choice.seeds or 1)
    eight = choice.paths("tables/*")
    real = choice.paths(*(f"{name}.*" for name in quality_unlabelled.REAL))
    made = made_up(folder)

    def with_labels(scenario: str, paths: list[Path]) -> list[Case]:
        return [quality_labelled.Case(scenario, path, seed, False) for path in paths for seed in seeds]

    def without_labels(scenario: str, paths: list[Path]) -> list[quality_unlabelled.Case]:
        return [
            quality_unlabelled.Case("", scenario, name_of(path), path, seed, False) for path in paths for seed in seeds
        ]

    def one_population(kind: str, seed: int) -> Case:
        return quality_unlabelled.Case("", "one", kind, None, seed, False, LARGE // 3)

    populations = quality_unlabelled.POPULATIONS
    return {
        "even": with_labels("even", eight + choice.paths("mixed/*")),
        "one prototype": [replace(case, prototypes=1) for case in with_labels("even", choice.paths("mixed/*"))],
        "spreads": with_labels("even", made["spreads"]),
        **{name: with_labels(name, eight) for name in ("uneven", "offsets", "families", *quality_labelled.FAULTS)},
        **{name: list(without_labels(name, real)) for name in ("count", "skewed")},
        "flags": list(without_labels("count", made["flags"])),
        "large": [replace(case, objects=LARGE) for case in without_labels("count", made["large"])],
        "sites": [Clinics(tuple(own), seed) for own in combinations(choice.paths("opt/*"), 3) for seed in seeds],
        "scales": list(without_labels("count", made["scales"])),
        "one": [one_population(kind, seed) for kind in populations for seed in seeds],
    }


def scores(job: tuple[Case, str | None]) -> list[float]:
    """In points, and higher is better: accuracy and minus the Brier score, or the adjusted Rand index alone."""
    case, name = job
    heuristic = HEURISTICS[name] if name else None
    if heuristic:
        with patch.object(heuristic.owner, heuristic.name, heuristic.off):
            return scores((case, None))
    found = case.measure()["s2cfcm"]
    return [found["accuracy, %"], -100 * found["Brier score"]] if isinstance(found, dict) else [100 * found]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--only", nargs="+", default=[""], metavar="WORD", help="heuristics with these in their names")
    parser.add_argument("--workers", type=int, default=1)
    options = parser.parse_args()
    choice = Choice(options.data, None, None, (), options.seeds, False, False, options.workers)
    with tempfile.TemporaryDirectory() as folder:
        cases = trials(choice, Path(folder))

        @cache
        def measured(trial: str, without: str | None) -> np.ndarray:
            return np.array(choice.each(scores, [(case, without) for case in cases[trial]]))

        rows = []
        for name, heuristic in HEURISTICS.items():
            if any(word in name for word in options.only):
                gains = measured(heuristic.trial, None) - measured(heuristic.trial, name)
                errors = gains.std(0) / math.sqrt(max(len(gains) - 1, 1))
                cells = [f"{gain:+.1f} ± {error:.1f}" for gain, error in zip(gains.mean(0), errors, strict=True)]
                rows.append([name, heuristic.trial, *cells, ""][:4])
    show("Points that each heuristic gains", ["heuristic", "trial", "accuracy or adjusted Rand", "Brier score"], rows)


if __name__ == "__main__":
    from heuristics import main as imported_main  # so that workers can find `scores` by name

    imported_main()
