"""The names of classes that enough objects hold in the whole federation, though at no one site."""

import numpy as np

from s2cfcm_common.arrays import Integers
from s2cfcm_common.objective.scale import union
from s2cfcm_common.queries.classes import ClassCounts, ClassNames, unsealed
from s2cfcm_coordinator.aggregation import Steps, ask


def count_classes(named: tuple[str, ...], min_support: float) -> Steps[tuple[Integers, bool]]:
    """The sketch's buckets that hold `min_support` labels, and whether any holds fewer."""
    counts = (yield from ask(ClassCounts(named), share=0))["counts"].ravel()
    return np.flatnonzero(counts >= min_support), bool(((counts > 0) & (counts < min_support)).any())


def name_classes(named: tuple[str, ...], full: Integers) -> Steps[tuple[str, ...]]:
    """All the classes."""
    if not len(full):
        return named
    slots = (yield from ask(ClassNames(named, full), share=0))["slots"]
    used = slots[slots[..., 0] > 0]
    contents = np.rint(used[:, 1:] / used[:, :1]).clip(0, 255).astype(np.uint8)
    found = {unsealed(content.tobytes()) for content in contents}
    return union([*named, *sorted(filter(None, found))])
