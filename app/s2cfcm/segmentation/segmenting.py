"""Fuzzy c-means on an image's pixels, started from the peaks of its colour histogram."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import ndimage

from s2cfcm_common.arrays import Flags, Floats, Integers
from s2cfcm_common.clustering import fcm
from s2cfcm_common.clustering.objects import drawn, require
from s2cfcm_common.clustering.subtractive import subtractive_peaks
from s2cfcm_common.errors import InputError
from s2cfcm_common.kernels.colours import MAX_BITS, number_colours

HIDDEN = 255  # the label of a pixel that is left out
MAX_SMOOTHING = 25
_MAX_MEMBERSHIPS = 1 << 30
_MAX_FOUND = 12
_HISTOGRAM_PIXELS = 1 << 16
_BINS = 48
_RADIUS = 0.2  # for one band
_REJECT = 0.03  # a background may dwarf other peaks, so few are rejected
_TAIL = 0.001  # the share of pixels at each end that does not stretch a band's range
_TOLERANCE = 1e-4


@dataclass(frozen=True)
class _Colours:
    """Distinct colours with counts, which stand in for the pixels."""

    values: Floats  # (colours, bands)
    counts: Floats | None  # None where there are too many possible colours to tell apart, and each pixel is one
    numbers: Integers  # (height, width): each pixel's colour, or −1 if it is left out

    def spread(self, by_colour: NDArray[Any], hidden: float) -> NDArray[Any]:
        return np.append(by_colour, np.array(hidden, by_colour.dtype))[self.numbers]


@dataclass(frozen=True)
class Segmentation:
    """Clusters are numbered from dark to light."""

    centres: Floats  # (clusters, bands), in the image's own values
    model: fcm.FCMModel  # works on the scaled bands
    smooth: int
    _colours: _Colours

    @cached_property
    def labels(self) -> NDArray[np.uint8]:
        """(height, width): each pixel's cluster, or `HIDDEN`."""
        if not self.smooth:
            return self._colours.spread(self.model.labels(self._colours.values).astype(np.uint8), HIDDEN)
        labels = np.zeros(self._colours.numbers.shape, np.uint8)
        most = np.zeros(self._colours.numbers.shape, "f4")
        for cluster, plane in enumerate(self.memberships()):
            labels[plane > most] = cluster
            np.maximum(most, plane, out=most)
        labels[self._colours.numbers < 0] = HIDDEN
        return labels

    def memberships(self) -> Iterator[Floats]:
        """Yield each cluster's (height, width) memberships in turn; 0 where a pixel is left out."""
        if len(self._colours.values) * len(self.centres) > _MAX_MEMBERSHIPS:
            raise InputError(
                f"The memberships of {len(self._colours.values):,} colours in {len(self.centres)} clusters are too "
                "many to hold. Do without smoothing and membership maps, or use fewer clusters."
            )
        planes = (self._colours.spread(column, 0) for column in self.model.memberships(self._colours.values).T)
        if not self.smooth:
            return planes
        shown = self._colours.numbers >= 0
        width = 2 * self.smooth + 1
        around = ndimage.uniform_filter(shown.astype(np.float32), width)
        factor = np.divide(1, around, out=np.zeros_like(around), where=shown)
        return (np.clip(ndimage.uniform_filter(plane, width) * factor, 0, 1) for plane in planes)


def segment_image(
    image: ArrayLike,
    clusters: int | Literal["auto"] | None = "auto",
    *,
    m: float | None = None,
    smooth: int = 0,
    mask: ArrayLike | None = None,
    scale_bands: bool = False,
    seed: int = 0,
) -> Segmentation:
    """Cluster the pixels of a (height, width) or (height, width, bands) array.

    clusters: "auto" or None takes as many as the colour histogram has peaks.
    m: the fuzzifier; None is 2, or lower if the centres would fall together.
    smooth: for noisy scans, the radius in pixels of a median over each band and a mean over the memberships.
    mask: (height, width), false where a pixel is to be left out. So are pixels that are not finite.
    scale_bands: give each band's range the same weight, for bands in different units.
    """
    bands, shown = _checked(image, mask)
    bands, origin = _narrowed(bands, shown)
    if clusters == "auto":
        clusters = None
    require(clusters is None or 1 <= clusters <= HIDDEN, "clusters", clusters, f"from 1 to {HIDDEN}, or auto")
    require(0 <= smooth <= MAX_SMOOTHING, "smooth", smooth, f"from 0 to {MAX_SMOOTHING} pixels")
    if smooth:
        for axis in (0, 1):
            bands = ndimage.median_filter(bands, 2 * smooth + 1, axes=(axis,))
    colours = _colours(bands, shown)
    rng = np.random.default_rng(seed)
    if (colours.values == colours.values[0]).all():
        when = " after smoothing" if smooth else ""
        raise InputError(f"All pixels are equal{when}, so there is nothing to segment.")
    if clusters and clusters > len(colours.values):
        raise InputError(f"The image has only {len(colours.values)} colours, too few for {clusters} clusters.")

    sample = colours.values[drawn(len(colours.values), colours.counts, _HISTOGRAM_PIXELS, rng)[0]]
    few = len(colours.values) <= _HISTOGRAM_PIXELS and colours.counts is not None
    counts = np.asarray(colours.counts) if few else np.ones(len(sample))
    low, span = _ranges(sample, counts, scale_bands)
    colours = replace(colours, values=(colours.values - low) / span)
    start = _histogram_peaks((sample - low) / span, counts, clusters, rng)
    model = fcm.fit(
        colours.values,
        clusters or (2 if start is None else None),
        m=m,
        start="k-means++" if start is None else start,
        contested=True,  # the shoulder of a large peak can outrank a small one
        tolerance=_TOLERANCE,
        weights=colours.counts,
        seed=rng,
    ).model
    model = replace(model, framed=model.framed[model.framed.sum(1).argsort()])
    return Segmentation(model.centres * span + low + origin, model, smooth, colours)


def _checked(image: ArrayLike, mask: ArrayLike | None) -> tuple[NDArray[Any], Flags]:
    bands = np.asarray(image)
    if bands.ndim not in (2, 3) or not bands.size or bands.dtype.kind not in "buif":
        raise InputError(f"An image is (height, width) or (height, width, bands) numbers, not {bands.shape}.")
    bands = np.atleast_3d(bands.view(np.uint8) if bands.dtype == bool else bands)
    shown = np.ones(bands.shape[:2], bool) if mask is None else np.array(mask, bool)
    if shown.shape != bands.shape[:2]:
        raise InputError(f"The mask has shape {shown.shape}; the image needs {bands.shape[:2]}.")
    if bands.dtype.kind == "f":
        shown &= np.isfinite(bands).all(2)
    if not shown.any():
        raise InputError("Every pixel is transparent or missing, so there is nothing to segment.")
    return bands, shown


def _narrowed(bands: NDArray[Any], shown: Flags) -> tuple[NDArray[Any], Floats]:
    """Return bands that float32 can hold, and what was subtracted from each so that its differences survive."""
    origin = np.zeros(bands.shape[2])
    if bands.dtype.kind != "f" and bands.dtype.itemsize <= 2:
        return bands, origin
    if bands.dtype.kind != "f" or bands.dtype.itemsize > 4:
        stride = max(1, np.count_nonzero(shown) // _HISTOGRAM_PIXELS)
        origin = np.median(bands[shown][::stride], axis=0).astype(np.float64)
    with np.errstate(over="ignore"):
        narrow = np.subtract(bands, origin, out=np.empty(bands.shape, np.float32), casting="same_kind")
    return np.nan_to_num(narrow, copy=False), origin


def _colours(bands: NDArray[Any], shown: Flags) -> _Colours:
    pixels = np.ascontiguousarray(bands).reshape(shown.size, -1)
    if pixels.dtype in (np.uint8, np.uint16) and 8 * pixels[0].nbytes <= MAX_BITS:
        pixels = pixels.view()
        pixels.flags.writeable = False  # as Pillow's are, so that one compiled kernel serves all
        numbers, firsts, counts = number_colours(pixels, shown.ravel())
        return _Colours(pixels[firsts].astype(np.float32), counts.astype(np.float64), numbers.reshape(shown.shape))
    numbers = np.where(shown, np.cumsum(shown, dtype=np.int32).reshape(shown.shape) - 1, -1)
    return _Colours((pixels if shown.all() else pixels[shown.ravel()]).astype(np.float32), None, numbers)


def _ranges(sample: Floats, counts: Floats, separate: bool) -> tuple[Floats, Floats]:
    """Return where each band starts and how far it runs, unmoved by a few hot pixels."""
    low, high = np.quantile(sample, [_TAIL, 1 - _TAIL], axis=0, weights=counts, method="inverted_cdf")
    span = np.where(high > low, high - low, np.ptp(sample, axis=0))
    span = span if separate else np.full_like(span, span.max())
    return low.astype(np.float32), np.where(span > 0, span, 1).astype(np.float32)


def _histogram_peaks(sample: Floats, counts: Floats, clusters: int | None, rng: np.random.Generator) -> Floats | None:
    """Return starting centres, or None if the histogram has too few cells to offer them."""
    # Cells are told apart by a random projection, which sorts far faster than their rows would.
    keys = (np.floor(sample * _BINS) * rng.random(sample.shape[1])).sum(1)
    _, cells = np.unique(keys, return_inverse=True)
    mass = np.bincount(cells, counts).astype(np.float64)
    means = np.stack([np.bincount(cells, counts * band) for band in sample.T], axis=1) / mass[:, None]
    if len(mass) < max(clusters or 0, 2):
        return None

    def peaks(count: int | None) -> Floats:
        box = [(0, 1)] * sample.shape[1]
        radius = _RADIUS * math.sqrt(sample.shape[1])
        return subtractive_peaks(
            means, count=count, radius=radius, reject=_REJECT, bounds=box, weights=mass, seed=rng
        ).centres

    found = peaks(clusters)
    if clusters:
        return found
    return found[:_MAX_FOUND] if len(found) > 1 else peaks(2)
