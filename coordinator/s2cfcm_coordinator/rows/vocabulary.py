"""The names of classes that enough objects hold in the whole federation, though at no one site."""

import numpy as np

from s2cfcm_common.arrays import Integers
from s2cfcm_common.names import union
from s2cfcm_common.queries.algorithms import Steps, ask
from s2cfcm_common.queries.classes import ClassCounts, ClassNames, unsealed

_COMMON = 1 / 10  # of the labels


def count_classes(named: tuple[str, ...], min_support: float, labelled: int) -> Steps[tuple[Integers, bool]]:
    """The sketch's buckets that hold enough labels to be named, and whether any holds too few.

    Among very few labels, a class that many objects hold may well have only two. So one label less than `min_support`
    is enough, though never one alone, if that is a tenth of them all. `labelled` counts those that sites declared.
    """
    counts = (yield from ask(ClassCounts(named), share=0))["counts"]
    labels = max(labelled, counts[0].sum() + min_support * len(named))
    enough = min(min_support, max(min_support - 1, 2, _COMMON * labels))
    return np.flatnonzero(counts >= enough), bool(((counts > 0) & (counts < enough)).any())


def name_classes(named: tuple[str, ...], full: Integers) -> Steps[tuple[str, ...]]:
    """All the classes."""
    if not len(full):
        return named
    slots = (yield from ask(ClassNames(named, full), share=0))["slots"]
    used = slots[slots[..., 0] > 0]
    contents = np.rint(used[:, 1:] / used[:, :1]).clip(0, 255).astype(np.uint8)
    found = {unsealed(content.tobytes()) for content in contents}
    return union([*named, *sorted(filter(None, found))])
