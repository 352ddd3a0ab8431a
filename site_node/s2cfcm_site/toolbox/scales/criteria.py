"""What a choice of scales must achieve."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from s2cfcm_common.arrays import Integers
from s2cfcm_common.errors import InputError
from s2cfcm_common.kernels import lookalikes
from s2cfcm_site.toolbox.labelled import stratified_folds
from s2cfcm_site.toolbox.scales.ladders import Ladders

MAX_LOG_LIKELIHOODS = 10**8  # folds × classes × the values of all scales


@dataclass(frozen=True)
class Criterion:
    score: Callable[[Integers], float]  # of a choice's levels
    required: float  # the finest scales always reach it
    monotone: bool  # whether a coarser choice never scores higher


def decisions_kept(ladders: Ladders, share: float) -> Criterion:
    """Return the criterion that this share of the objects keep the generalised decision of the finest scales."""
    keys, _ = lookalikes.groups(ladders.codes, ladders.sizes, ladders.chosen(ladders.heights))
    # Objects that look alike on the finest scales always will, so one stands for them all.
    _, first, group, counts = np.unique(keys, return_index=True, return_inverse=True, return_counts=True)
    codes = np.ascontiguousarray(ladders.codes[:, first])
    # A generalised decision is a set of labels, held as one bit for each.
    words, bits = np.divmod(ladders.labels, 32)
    decisions = np.zeros((words.max() + 1, len(first)), np.uint32)
    np.bitwise_or.at(decisions, (words, group), np.uint32(1) << bits.astype(np.uint32))

    def score(levels: Integers) -> float:
        return lookalikes.keeping(codes, ladders.sizes, ladders.chosen(levels), decisions, counts) / len(keys)

    return Criterion(score, share, monotone=True)


def accuracy_kept(ladders: Ladders, accuracy: Callable[[Integers], float]) -> Criterion:
    """Return the criterion that accuracy is no lower than on the finest scales."""
    # The allowance is for a mean over folds, which rounds differently as the errors move between them.
    return Criterion(accuracy, accuracy(ladders.heights) - 1e-12, monotone=False)


def bayes_accuracy(ladders: Ladders, folds: int, rng: np.random.Generator) -> Callable[[Integers], float]:
    """Return the cross-validated accuracy of naive Bayes. Its counts add up by feature, so it is trained only once."""
    labels = ladders.labels
    sizes = ladders.sizes
    classes = int(labels.max()) + 1
    if folds * classes * int(sizes.sum()) > MAX_LOG_LIKELIHOODS:
        raise InputError(
            f"{classes:,} classes, {sizes.sum():,} values on all scales and {folds} folds are too many for "
            "the accuracy criterion. Lower bins or folds, or use the satisfactory criterion."
        )
    fold_of = stratified_folds(labels, folds, rng)
    starts = np.cumsum(sizes) - sizes
    tests = []
    for fold in np.unique(fold_of):
        held = fold_of == fold
        training_labels = labels[~held]
        totals = np.bincount(training_labels, minlength=classes)[:, None]
        counts = (
            np.bincount(training_labels * size + codes[~held], minlength=classes * size).reshape(classes, size)
            for codes, size in zip(ladders.codes, sizes, strict=True)
        )
        log_likelihoods = np.hstack([np.log((count + 1) / (totals + count.shape[1])) for count in counts])
        prior = np.log(totals[:, 0], where=totals[:, 0] > 0, out=np.full(classes, -np.inf))
        tests.append((np.ascontiguousarray(ladders.codes[:, held]), log_likelihoods, prior, labels[held]))

    def accuracy(levels: Integers) -> float:
        chosen = ladders.chosen(levels)
        right = (
            np.count_nonzero(lookalikes.best_classes(codes, starts, chosen, log_likelihoods, prior) == truth)
            for codes, log_likelihoods, prior, truth in tests
        )
        return float(sum(right) / len(labels))

    return accuracy
