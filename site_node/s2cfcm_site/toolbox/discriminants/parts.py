"""The piecewise-linear scheme: each class is clustered into convex parts, and every part gets a function."""

import numpy as np

from s2cfcm_common.arrays import Floats, Integers
from s2cfcm_common.clustering import classical
from s2cfcm_common.clustering.objects import Progress
from s2cfcm_common.kernels.tiles import Tiles
from s2cfcm_site.toolbox.discriminants.model import class_scores
from s2cfcm_site.toolbox.discriminants.solvers import minimise, softmax_loss
from s2cfcm_site.toolbox.labelled import stage, stratified_folds

CANDIDATES = (1, 2, 4, 8)
_MAX_CLUSTERED = 5000  # of each class
_MAX_TRIED = 10_000
_MIN_TO_HOLD_OUT = 10  # for each class
_STARTING_STEPS = 30


def fit_parts(
    rows: Floats, shares: Floats, parts: int, penalty: float, rng: np.random.Generator, progress: Progress
) -> tuple[Floats, Integers]:
    """Return the functions of up to `parts` parts a class, and the class of each."""
    classes = shares.argmax(1)
    split = []
    for label, share in enumerate(shares.T):
        progress(0.0)
        centres = _centres(rows[rng.permutation(np.flatnonzero(classes == label))[:_MAX_CLUSTERED], 1:], parts, rng)
        nearest = (2 * rows[:, 1:] @ centres.T - (centres**2).sum(1)).argmax(1)
        split.append(np.where(nearest[:, None] == np.arange(len(centres)), share[:, None], 0))
    owners = np.repeat(np.arange(len(split)), [block.shape[1] for block in split])
    # The parts are first fitted as classes; then only the class counts, so that their borders can move.
    as_classes = softmax_loss(np.hstack(split), np.arange(len(owners)))
    zeros = np.zeros((len(owners), rows.shape[1]))
    start = minimise(rows, as_classes, zeros, penalty, stage(progress, 0, 0.2), _STARTING_STEPS)
    return minimise(rows, softmax_loss(shares, owners), start, penalty, stage(progress, 0.2, 1)), owners


def choose_parts(rows: Floats, shares: Floats, penalty: float, rng: np.random.Generator, progress: Progress) -> int:
    """Return the fewest parts whose error on a held-out quarter is within a standard error of the least."""
    tried = rng.permutation(len(rows))[:_MAX_TRIED]
    classes = shares[tried].argmax(1)
    hold_out = len(tried) >= _MIN_TO_HOLD_OUT * len(np.unique(classes))
    if hold_out:
        folds = stratified_folds(classes, 4, rng)
        training = tried[folds > 0]
        testing = tried[folds == 0]
    else:  # a truth table has no objects to spare, so its training error is used
        training = tried
        testing = tried
    errors: list[float] = []
    for number, parts in enumerate(CANDIDATES):
        report = stage(progress, number / len(CANDIDATES), (number + 1) / len(CANDIDATES))
        weights, owners = fit_parts(rows[training], shares[training], parts, penalty, rng, report)
        found = class_scores("piecewise", weights @ rows[testing].T, owners, shares.shape[1]).argmax(0)
        errors.append(float(np.mean(found != shares[testing].argmax(1))))
        if not errors[-1]:
            break
    least = min(errors)
    allowed = least + np.sqrt(least * (1 - least) / len(testing)) if hold_out else least
    return next(parts for parts, error in zip(CANDIDATES, errors, strict=False) if error <= allowed)


def _centres(members: Floats, parts: int, rng: np.random.Generator) -> Floats:
    if parts == 1 or not len(members):
        return np.zeros((1, members.shape[1]))
    seeds = classical.spread_seeds(members, np.ones(len(members)), parts, rng)
    return classical.descend(Tiles.of(members), seeds, classical.NEARLY_CRISP, 30, 1e-3).centres
