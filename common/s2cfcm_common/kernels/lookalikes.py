"""Scoring a choice of scales. `codes` is (scales, objects), and `chosen` lists the scales in use."""

import numpy as np

from s2cfcm_common.arrays import Floats, Integers
from s2cfcm_common.kernels.compiler import kernel, step

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_MAX_KEYS = 2**62


@step
def _renumber(keys: Integers) -> int:
    """Replace the keys by 0, 1, 2... in order of first appearance, and return how many there are."""
    bits = 2
    while 1 << bits < 4 * len(keys):
        bits += 1
    slots, seen = np.zeros(1 << bits, np.uint32), np.empty(len(keys) + 1, np.uint64)
    count, one, last = 0, np.uint64(1), np.uint64(len(slots) - 1)
    for n in range(len(keys)):
        slot = (keys[n] * _GOLDEN) >> np.uint64(64 - bits)
        while slots[slot] and seen[slots[slot]] != keys[n]:
            slot = (slot + one) & last
        if not slots[slot]:
            count += 1
            slots[slot], seen[count] = count, keys[n]
        keys[n] = slots[slot] - one
    return count


@kernel
def groups(codes: Integers, sizes: Integers, chosen: Integers) -> tuple[Integers, int]:
    """A number that objects share exactly when they look alike, and a bound on those numbers."""
    objects = codes.shape[1]
    keys, bound = np.zeros(objects, np.uint64), 1
    for scale in chosen:
        # The codes are the digits of one integer, so unlike a hash's, equal keys are no accident.
        if bound > _MAX_KEYS // sizes[scale]:
            bound = _renumber(keys)
            if bound == objects:
                break
        digits, base = codes[scale], np.uint64(sizes[scale])
        for n in range(objects):
            keys[n] = keys[n] * base + digits[n]
        bound *= sizes[scale]
    if bound > 4 * objects:
        bound = _renumber(keys)
    return keys, bound


@kernel
def keeping(codes: Integers, sizes: Integers, chosen: Integers, decisions: Integers, counts: Integers) -> int:
    """The count of the objects whose lookalikes add no label to theirs. `decisions` is bits, (words, objects)."""
    keys, bound = groups(codes, sizes, chosen)
    kept = counts.copy()
    for own in decisions:
        shared = np.zeros(bound, own.dtype)
        for n in range(len(keys)):
            shared[keys[n]] |= own[n]
        for n in range(len(keys)):
            kept[n] *= shared[keys[n]] == own[n]
    return int(kept.sum())


@kernel
def best_classes(codes: Integers, starts: Integers, chosen: Integers, evidence: Floats, prior: Floats) -> Integers:
    """Naive Bayes: `evidence` is (classes, values), with each scale's values from its place in `starts`."""
    objects = codes.shape[1]
    best, highest, score = np.zeros(objects, np.int32), np.full(objects, -np.inf), np.empty(objects)
    for label in range(len(prior)):
        score[:] = prior[label]
        for scale in chosen:
            digits, values = codes[scale], evidence[label, starts[scale] :]
            for n in range(objects):
                score[n] += values[digits[n]]
        for n in range(objects):
            best[n] = label if score[n] > highest[n] else best[n]
            highest[n] = max(score[n], highest[n])
    return best
