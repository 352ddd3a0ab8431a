"""Columns by cluster, in two rounds: a survey finds where each cluster's values lie, and then they are summed there.

Noise is in units of a cluster's own spread, so a tight cluster is not drowned by a wide one.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from s2cfcm_common.analysis.context import Context
from s2cfcm_common.analysis.histograms import Histograms, first_grid, octaves
from s2cfcm_common.analysis.records import Role
from s2cfcm_common.arrays import Floats, Integers
from s2cfcm_common.features import Feature
from s2cfcm_common.queries.algorithms import Result, Steps
from s2cfcm_common.queries.describing import MAX_DECIMALS, Grid, Partition, Tabulate, TabulatedColumn

_EXACT_BINS = 256
_MAX_CELLS = 1 << 16  # of the histograms in one answer
_BINS_UNDER_BUDGET = 12
_OBJECTS_A_BIN = 8  # times the noise's variance; the noise then adds an eighth to a median's variance
_SIGNIFICANT = 3.5  # standard deviations of noise
_CERTAIN = 5.5  # likewise, where a false alarm would cost an outcome
_CLIP = 6.0  # spreads
_CLIP_UNDER_BUDGET = 4.0
_EXACT_CLIP = 1e4


@dataclass(frozen=True)
class Subject:
    """A column to be summarised, with as much as is known of it."""

    feature: Feature  # with its levels, or else a rough mean and variance if it has either support or variance
    role: Role = "described"
    placeholders: tuple[float, ...] = ()
    values: tuple[float, ...] = ()  # of a number that has only these two
    event_code: str = ""  # "1" or "2", unless it certainly holds more than 0 and 1, or than 1 and 2
    step: float = 0.0  # of a number's last digit, if it has few
    largest: float = 0.0  # that more than a few of its objects reach

    @property
    def name(self) -> str:
        return self.feature.name

    @property
    def has_levels(self) -> bool:
        return self.feature.categorical or bool(self.values)

    @property
    def levels(self) -> tuple[str, ...]:
        return tuple(f"{value:.12g}" for value in self.values) or self.feature.categories

    @property
    def column(self) -> TabulatedColumn:
        return TabulatedColumn(self.name, self.levels, self.placeholders)


@dataclass(frozen=True)
class Surveyed:
    subjects: tuple[Subject, ...]
    grid: Grid  # of those that have no levels

    @property
    def numbers(self) -> list[Subject]:
        return [subject for subject in self.subjects if not subject.has_levels]

    @property
    def categories(self) -> list[Subject]:
        return [subject for subject in self.subjects if subject.has_levels]

    def only(self, names: Sequence[str]) -> "Surveyed":
        kept = [subject.name in names for subject in self.numbers]
        grid = Grid(*(array[kept] for array in vars(self.grid).values()))
        return Surveyed(tuple(subject for subject in self.subjects if subject.name in names), grid)


@dataclass(frozen=True)
class SampleMoments:
    """The count, mean and variance of a number in each group, in the number's own units."""

    n: Floats
    mean: Floats
    variance: Floats
    mean_noise: Floats  # the standard deviations that noise gives those two
    variance_noise: Floats

    @classmethod
    def of(cls, result: Result, grid: Grid, prefix: str = "") -> "SampleMoments":
        """Of all the numbers at once, (numbers, groups); with the `prefix` site_, (sites, numbers, groups)."""
        cells, first, second = (f"{prefix}{name}" for name in ("cells", "first", "second"))
        n = np.maximum(result[cells][..., 0], 0)
        divisor = np.maximum(n, 1e-9)
        mean = result[first] / divisor
        square = result[second] / divisor
        variance = (square - mean**2) * n / np.maximum(n - 1, 1e-9)
        mean_noise = np.hypot(result.noise[first], mean * result.noise[cells]) / divisor
        variance_noise = np.hypot(result.noise[second] / divisor, 2 * mean * mean_noise)
        spreads = grid.spreads
        variance = np.where(variance > 1e-6 / divisor, variance, 0)  # less is the sums' rounding
        return cls(
            n, grid.centres + spreads * mean, spreads**2 * variance, spreads * mean_noise, spreads**2 * variance_noise
        )

    def __getitem__(self, index: int | tuple[slice, int]) -> "SampleMoments":
        return SampleMoments(*(array[index] for array in vars(self).values()))

    def pooled(self, members: Floats) -> "SampleMoments":
        """Of unions of the groups. members: (..., unions, groups), 1 for a group that is in a union."""
        weights = members * self.n[..., None, :]
        n = weights.sum(-1)
        shares = weights / np.maximum(n, 1e-9)[..., None]
        mean = np.vecdot(shares, self.mean[..., None, :])
        within = np.vecdot(members, (np.maximum(self.n - 1, 0) * self.variance)[..., None, :])
        between = np.vecdot(weights, (self.mean[..., None, :] - mean[..., None]) ** 2)
        noises = (np.hypot.reduce(shares * own[..., None, :], -1) for own in (self.mean_noise, self.variance_noise))
        return SampleMoments(n, mean, (within + between) / np.maximum(n - 1, 1e-9), *noises)


def survey(context: Context, subjects: Sequence[Subject], share: float, min_spread: float) -> Steps[Surveyed]:
    """No cluster's scale is taken to be below `min_spread` of all the objects'. With no `share`, nothing is asked."""
    numbers = [subject for subject in subjects if not subject.has_levels]
    numbers = yield from _with_scales(context, numbers, share / 2)
    cells = max(len(numbers), 1) * context.clusters
    grid = first_grid([own.feature for own in numbers], context.clusters, _first_bins(context, cells), context.exact)
    if not (numbers and share):
        return Surveyed(tuple(subjects), grid)

    columns = tuple(own.column for own in numbers)
    query = Tabulate(Partition(), columns, (), grid, _CLIP, ("bins", "digits"), sampled=True)
    result = yield from context.ask(query, share / 2)
    noise = result.noise["bins"]
    found = Histograms.of_survey(grid, result["bins"], noise)
    overall = found.merged()
    trimmed = context.min_support + noise * math.sqrt(grid.edges.shape[2]) if noise else 0.0
    largest = overall.quantiles(1 - trimmed / np.maximum(overall.totals, 1)[..., None]).ravel().tolist()
    numbers = [
        replace(_by_digits(own, digits, result.noise["digits"]), largest=top)
        for own, digits, top in zip(numbers, result["digits"], largest, strict=True)
    ]

    edges = found.even_edges(_bins(found.totals, noise, cells), np.array([own.step for own in numbers]))
    if not noise:  # the survey's own edges keep each bin narrow where objects are sparse
        edges = np.sort(np.concatenate([edges, grid.edges], -1))
    centres, spreads = found.scales(trimmed)
    overall_centres, overall_spreads = overall.scales(trimmed)
    spreads = np.maximum(spreads, min_spread * np.maximum(overall_spreads, grid.spreads))
    seen = found.totals > 2 * trimmed
    centres = np.where(seen, centres, np.where(overall.totals > 2 * trimmed, overall_centres, grid.centres))
    spreads = np.where(seen, spreads, grid.spreads)
    kept = [not own.has_levels for own in numbers]
    surveyed = {own.name: own for own in numbers}
    return Surveyed(
        tuple(surveyed.get(own.name, own) for own in subjects), Grid(edges[kept], centres[kept], spreads[kept])
    )


def tabulate(context: Context, surveyed: Surveyed, wanted: tuple[str, ...], share: float) -> Steps[Result | None]:
    if not surveyed.subjects:
        return None
    numbers = tuple(subject.column for subject in surveyed.numbers)
    categories = tuple(subject.column for subject in surveyed.categories)
    grid = surveyed.grid if "bins" in wanted else replace(surveyed.grid, edges=surveyed.grid.edges[..., :2])
    clip = _CLIP
    if context.exact:
        clip = _EXACT_CLIP
    elif context.budgeted:
        clip = _CLIP_UNDER_BUDGET
    return (yield from context.ask(Tabulate(Partition(), numbers, categories, grid, clip, wanted), share))


def _with_scales(context: Context, numbers: Sequence[Subject], share: float) -> Steps[list[Subject]]:
    """Where no site could give a number's mean and variance, they are found from its octaves."""
    unknown = [own for own in numbers if not (own.feature.support or own.feature.variance)]
    if not (unknown and share):
        return list(numbers)
    grid = octaves(len(unknown))
    query = Tabulate(Partition(), tuple(own.column for own in unknown), (), grid, _CLIP, ("bins",))
    result = yield from context.as_one_group().ask(query, share)
    means, variances = Histograms.of_survey(grid, result["bins"], result.noise["bins"]).moments()
    scaled = {
        own.name: replace(own, feature=replace(own.feature, mean=mean.item(), variance=variance.item()))
        for own, mean, variance in zip(unknown, means, variances, strict=True)
    }
    return [scaled.get(own.name, own) for own in numbers]


def _first_bins(context: Context, histograms: int) -> int:
    if context.budgeted:
        return _BINS_UNDER_BUDGET
    return int(_bins(np.array(2 * context.objects / context.clusters), context.noise, histograms).clip(16))


def _bins(objects: Floats, noise: float, histograms: int) -> Integers:
    wanted = np.minimum(objects / (_OBJECTS_A_BIN * noise**2), 64) if noise else np.full(objects.shape, _EXACT_BINS)
    bins: Integers = np.maximum(np.minimum(wanted, _MAX_CELLS // histograms), 8).astype(np.int64)
    return bins


def _by_digits(subject: Subject, digits: Floats, noise: float) -> Subject:
    """Return the subject with its step, and its two values if it holds only 0 and 1, or 1 and 2."""
    subject = replace(subject, event_code=_event_code(digits, noise))
    present = digits > max(_SIGNIFICANT * noise, 1e-6)
    if not present.any():
        return subject
    last = int(np.flatnonzero(present)[-1])
    if last <= 1 or (last == 2 and not present[0]):
        return replace(subject, values=(0.0, 1.0) if last <= 1 else (1.0, 2.0), step=1.0)
    decimals = max(last - 3, 0)
    return replace(subject, step=10.0**-decimals if decimals <= MAX_DECIMALS else 0.0)


def _event_code(digits: Floats, noise: float) -> str:
    zeros, _, twos, *others = digits.tolist()
    if max(min(zeros, twos), *others) > max(_CERTAIN * noise, 1e-6):
        return ""
    return "2" if twos > max(zeros, _SIGNIFICANT * noise, 1e-6) else "1"
