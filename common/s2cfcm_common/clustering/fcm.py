"""Classical fuzzy c-means from start to finish: the fuzzifier, the starts, the descent and prediction."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, TypeAlias, get_args

import numpy as np

from s2cfcm_common.arrays import Floats, Integers
from s2cfcm_common.clustering import classical
from s2cfcm_common.clustering.lattice import lattice_peaks
from s2cfcm_common.clustering.objects import OVERFLOW, Frame, Objects, checked, require, require_variety
from s2cfcm_common.clustering.subtractive import subtractive_peaks
from s2cfcm_common.errors import InputError
from s2cfcm_common.kernels import passes
from s2cfcm_common.kernels.partitions import separation, winners

Start: TypeAlias = Literal["k-means++", "subtractive", "mountain"]

MAX_CLUSTERS = 4096
_STARTS = get_args(Start)
_MIN_SAMPLE = 2048
_SAMPLE_PER_CLUSTER = 128
_MAX_SAMPLE = 1 << 15
_FUZZIFIERS = (2.0, 1.7, 1.5, 1.35, 1.25, 1.15, 1.1, classical.NEARLY_CRISP)
_COLLAPSED = 0.25  # the two nearest centres' distance, as a share of what it is under k-means
_TRIAL_ITERATIONS = 100
_TRIAL_TOLERANCE = 1e-3
_HUDDLE = 0.1
_SINGLE_PRECISION_BITS = 40  # uᵐ is about clusters⁻ᵐ, and the kernel drops what is much smaller than this
_CELLS_AT_ONCE = 1 << 24


@dataclass(frozen=True)
class FCMModel:
    """All that prediction needs."""

    frame: Frame
    framed: Floats  # the centres in the frame, (clusters, features)
    m: float

    @property
    def centres(self) -> Floats:
        return self.frame.outward(self.framed)

    def memberships(self, rows: Floats) -> Floats:
        """Return (objects, clusters) memberships in the rows' precision. Centres that coincide share equally."""
        return passes.memberships(self.frame.tiles(rows), passes.Power(self.framed, self.m))

    def labels(self, rows: Floats) -> Integers:
        """Return each object's cluster, without ever holding all the memberships."""
        stride = _CELLS_AT_ONCE // len(self.framed)
        parts = (rows[start : start + stride] for start in range(0, len(rows), stride))
        return np.concatenate([winners(self.memberships(part)) for part in parts])

    def objective(self, rows: Floats, weights: Floats | None = None) -> float:
        """Return Σ w·uᵐ·|x − v|²."""
        tiles = self.frame.tiles(rows) if weights is None else self.frame.tiles(rows).weighted(weights)
        return passes.sums(tiles, passes.Power(self.framed, self.m)).cost * self.frame.unit * self.frame.unit


@dataclass(frozen=True)
class FCMFit:
    model: FCMModel
    solution: classical.Solution  # over the whole table, from the start that won
    objects: Objects

    def partition(self) -> tuple[Floats, Integers, float]:
        """Return the memberships and labels of the objects that were fitted, and their objective."""
        tiles = self.objects.tiles
        rule = passes.Power(self.model.framed, self.model.m)
        unit = self.model.frame.unit
        memberships = passes.memberships(tiles, rule)
        last = self.solution if self.solution.settled else classical.alternate(tiles, rule.centres, rule.m, 1, 0)
        return memberships, winners(memberships), last.cost * unit * unit * self.objects.heaviest


def fit(
    rows: Floats,
    clusters: int | None,
    *,
    m: float | None = None,
    start: Start | Floats = "k-means++",
    restarts: int = 2,
    contested: bool = False,
    max_iterations: int = 300,
    tolerance: float = 1e-6,
    leap: bool = True,
    weights: Floats | None = None,
    seed: int | np.random.Generator | None = 0,
) -> FCMFit:
    """Minimise Σ w·uᵐ·|x − v|² over (objects, features) rows, in which NaN is a missing cell.

    clusters: None takes as many as the start has: the centres given, or a mountain method's peaks.
    m: None is 2, or lower if the centres would fall together.
    restarts: how many k-means++ starts compete, on a sample of a large table.
    contested: whether they also compete with a start of another kind, which otherwise stands alone.
    tolerance: in standard deviations. leap: see `classical.alternate`.
    """
    rows, weights = checked(rows, weights)
    require(m is None or 1 < m < math.inf, "m", m, "above 1")
    require(restarts >= 1 and max_iterations >= 1, "restarts and iterations", (restarts, max_iterations), "at least 1")
    require(tolerance >= 0, "tolerance", tolerance, "at least 0")
    rng = np.random.default_rng(seed)
    given = _given_centres(rows, weights, clusters, start, rng)
    clusters = len(given) if given is not None else clusters or 0
    if m and (m - 1) * math.log2(max(clusters, 1)) > _SINGLE_PRECISION_BITS:
        rows = rows.astype(np.float64, copy=False)
    objects = prepare(rows, weights, clusters, rng)

    def descend(m: float, first: classical.Solution | None = None) -> FCMFit:
        if given is None or contested:
            centres = _best_start(objects, clusters, m, restarts, first, given, rng)
        else:
            centres = objects.frame.inward(given)
        solution = classical.alternate(objects.tiles, centres, m, max_iterations, objects.tolerance(tolerance), leap)
        if not math.isfinite(solution.cost):
            raise InputError(OVERFLOW)
        return FCMFit(FCMModel(objects.frame, solution.centres, m), solution, objects)

    if m is not None:
        return descend(m)
    seeds = _seeds(objects, clusters, rng)
    for m, trial in _safe_fuzzifiers(objects, seeds):
        # A sound trial proves little: another start may find a lower optimum in which the centres coincide.
        found = descend(m, trial)
        if not _collapsed(found.model.framed, seeds):
            break
        if given is not None and not contested:  # its centres may lie close whatever the fuzzifier
            crisp = _trial(objects, objects.frame.inward(given), classical.NEARLY_CRISP)
            if not _collapsed(found.model.framed, crisp.centres):
                break
    return found


def prepare(rows: Floats, weights: Floats | None, clusters: int, rng: np.random.Generator) -> Objects:
    """Return checked rows as `Objects`, if they can hold this many clusters."""
    require(1 <= clusters <= MAX_CLUSTERS, "The number of clusters", clusters, f"from 1 to {MAX_CLUSTERS}")
    if len(rows) < clusters:
        raise InputError(f"{clusters} clusters are more than the objects (n_samples={len(rows)}). Ask for fewer.")
    objects = Objects.of(rows, weights, min(max(_MIN_SAMPLE, _SAMPLE_PER_CLUSTER * clusters), _MAX_SAMPLE), rng)
    if clusters > 1 and not objects.spread:
        require_variety(rows, weights)
    return objects


def safe_fuzzifier(objects: Objects, clusters: int, rng: np.random.Generator) -> float:
    """Return the largest fuzzifier up to 2 at which a trial from k-means++ seeds keeps its centres apart."""
    m, _ = next(_safe_fuzzifiers(objects, _seeds(objects, clusters, rng)))
    return m


def _safe_fuzzifiers(objects: Objects, seeds: Floats) -> Iterator[tuple[float, classical.Solution]]:
    """Yield each fuzzifier from 2 downwards at which the seeds stay apart, and the lowest, each with its trial."""
    for m in _FUZZIFIERS:
        trial = _trial(objects, seeds, m)
        if m == _FUZZIFIERS[-1] or not _collapsed(trial.centres, seeds):
            yield m, trial


def _collapsed(centres: Floats, crisp: Floats) -> bool:
    """Return whether two centres have fallen together, judging by those of a crisp clustering."""
    return separation(centres) < _COLLAPSED**2 * separation(crisp)


def _best_start(
    objects: Objects,
    clusters: int,
    m: float,
    restarts: int,
    first: classical.Solution | None,
    given: Floats | None,
    rng: np.random.Generator,
) -> Floats:
    """Return the centres of the trial with the lowest objective. `first` is a k-means++ trial, already run."""
    trials = [first] if first else []
    # Odd starts are huddled round the mean and unfold from there, which finds other optima.
    trials += [_trial(objects, _seeds(objects, clusters, rng, k % 2 == 1), m) for k in range(len(trials), restarts)]
    if given is not None:
        trials.insert(0, _trial(objects, objects.frame.inward(given), m))
    least = min(trial.cost for trial in trials)
    return next((trial for trial in trials if trial.cost <= least * (1 + 1e-5)), trials[0]).centres


def _seeds(objects: Objects, clusters: int, rng: np.random.Generator, huddled: bool = False) -> Floats:
    """Return k-means++ seeds, moved to the means of their groups or, if `huddled`, drawn in towards the mean of all."""
    seeds = classical.spread_seeds(objects.points, objects.weights, clusters, rng, mend=not huddled)
    if len(seeds) < clusters:  # too few distinct objects, so some centres coincide
        seeds = np.resize(seeds, (clusters, seeds.shape[1]))
    return seeds * _HUDDLE if huddled else seeds


def _trial(objects: Objects, seeds: Floats, m: float) -> classical.Solution:
    return classical.alternate(objects.sample, seeds, m, _TRIAL_ITERATIONS, _TRIAL_TOLERANCE * objects.spread, True)


def _given_centres(
    rows: Floats, weights: Floats | None, clusters: int | None, start: Start | Floats, rng: np.random.Generator
) -> Floats | None:
    if isinstance(start, str):
        require(start in _STARTS, "The start", start, f"{', '.join(_STARTS)} or an array of centres")
        if start == "k-means++" and clusters is not None:
            return None
        find = lattice_peaks if start == "mountain" else subtractive_peaks
        return find(rows, count=clusters, weights=weights, seed=rng).centres
    shape = (len(start) if clusters is None else clusters, rows.shape[1])
    if start.shape != shape or not np.isfinite(start).all():
        raise InputError(f"The starting centres have shape {start.shape}. Give finite ones of shape {shape}.")
    return start
