"""Decoys: copies of a few objects with other classes and levels, at small secret weights of either sign.

The noise of many answers averages out, and the objects' own weights do not blur a sum that one object has to itself.
Decoys put noise that lasts as long as the table into the sum of every class and level, and add nothing on average.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from s2cfcm_common.arrays import Integers
from s2cfcm_common.features import Variable, width
from s2cfcm_common.kernels.tiles import TILE, Tiles
from s2cfcm_common.privacy.streams import Stream, subkey

DECOYS = TILE
DEVIATION = 0.4  # in a class's or a level's sum, in objects for each unit of noise
_MAX_LEVELS = 4  # that each get as much; more share it, or one wide column would blur all the others


def decoys(sources: Tiles, variables: Sequence[Variable], classes: int, noise: float, key: bytes) -> Tiles | None:
    """From `DECOYS` objects. None if there is no class or level to hide."""
    columns = [variable for variable in variables if not variable.is_number]
    widths = [width(column) for column in columns]
    kinds = max(classes, min(max(widths, default=0), _MAX_LEVELS))
    if kinds < 2:
        return None
    values, start = sources.values.copy(), sources.features - sum(widths)
    missing = None if sources.missing is None else sources.missing.copy()
    if missing is not None:
        missing[:, start:] = False
    for column, levels in zip(columns, widths, strict=True):
        dealt = _dealt(key, f"column {column.name}", levels)
        values[0, start : start + levels] = np.arange(levels)[:, None] == dealt
        start += levels
    weights = Stream(subkey(key, b"weights")).normal(DECOYS) * DEVIATION * noise * math.sqrt(kinds / DECOYS)
    tiles = replace(sources, values=values, missing=missing).weighted(weights)
    return tiles.labelled(_dealt(key, "classes", classes)) if classes else tiles


def joined(objects: Tiles, decoys: Tiles) -> Tiles:
    """The decoys first, since they fill a tile."""
    missing = None
    if decoys.missing is not None and objects.missing is not None:
        missing = np.concatenate([decoys.missing, objects.missing])
    return Tiles(
        decoys.objects + objects.objects,
        np.concatenate([decoys.values, objects.values]),
        np.concatenate([decoys.weights, objects.weights]),
        np.concatenate([decoys.labels, objects.labels]),
        missing=missing,
    )


def _dealt(key: bytes, purpose: str, kinds: int) -> Integers:
    """A kind for each decoy, in even shares."""
    order: Integers = Stream(subkey(key, purpose.encode())).uniform(DECOYS).argsort()
    return order % max(kinds, 1)
