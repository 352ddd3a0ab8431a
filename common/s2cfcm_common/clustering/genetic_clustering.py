"""A genetic search for a clustering, around steps of fuzzy c-means."""

import math
from dataclasses import dataclass
from operator import attrgetter
from typing import get_args

import numpy as np

from s2cfcm_common.arrays import Floats
from s2cfcm_common.clustering import classical, fcm
from s2cfcm_common.clustering.chromosomes import CODINGS, Chromosome, Coding, CodingName, Evaluator, Fitness
from s2cfcm_common.clustering.objects import OVERFLOW, Progress, checked, require, unwatched
from s2cfcm_common.errors import InputError

MAX_GENES = 1 << 26  # in one generation
MAX_VOLUME_FEATURES = 512
_MIN_GAIN = 1e-5  # a smaller relative gain does not restart the count towards `patience`
_SCORE = attrgetter("score")


@dataclass(frozen=True)
class SearchSettings:
    clusters: int | tuple[int, int] = (2, 10)  # a number, or the least and the most
    coding: CodingName = "refresh"
    fitness: Fitness = "xie_beni"
    m: float | None = None  # None is 2, or lower if the centres would fall together
    population: int = 20
    generations: int = 100
    patience: int = 15  # stop after this many generations without a gain
    crossover: float = 0.8
    mutation: float = 0.3
    polish: bool = True  # run FCM from the winner, and keep that if it is fitter

    def __post_init__(self) -> None:
        wanted = f"a number or a rising pair, from 1 to {fcm.MAX_CLUSTERS}"
        given = np.asarray(self.clusters)
        require(given.shape in ((), (2,)) and given.dtype.kind in "iu", "clusters", self.clusters, wanted)
        least, most = self.counts
        require(1 <= least <= most <= fcm.MAX_CLUSTERS, "clusters", self.clusters, wanted)
        require(self.coding in CODINGS, "coding", self.coding, " or ".join(CODINGS))
        require(self.fitness in get_args(Fitness), "fitness", self.fitness, " or ".join(get_args(Fitness)))
        require(self.m is None or 1 < self.m < math.inf, "m", self.m, "above 1")
        require(2 <= self.population <= 100_000, "population", self.population, "from 2 to 100,000")
        for name in ("generations", "patience"):
            require(getattr(self, name) >= 1, name, getattr(self, name), "at least 1")
        for name in ("crossover", "mutation"):
            require(0 <= getattr(self, name) <= 1, name, getattr(self, name), "from 0 to 1")
        if self.fitness == "objective" and least < most:
            raise InputError(
                "The objective always falls as clusters are added, so it cannot choose their number. "
                "Give one number of clusters, or use the fitness xie_beni or hypervolume."
            )

    @property
    def counts(self) -> tuple[int, int]:
        least, most = np.broadcast_to(self.clusters, 2).tolist()
        return least, most


@dataclass(frozen=True)
class SearchResult:
    model: fcm.FCMModel
    fitness: float  # the index, of the model's centres and their own memberships; lower is better
    history: tuple[float, ...]  # the best index so far as the coding judges it: at the start, then by generation
    evaluations: int

    @property
    def generations(self) -> int:
        return len(self.history) - 1


def search(
    rows: Floats,
    settings: SearchSettings,
    weights: Floats | None = None,
    seed: int | np.random.Generator | None = 0,
    progress: Progress | None = None,
) -> SearchResult:
    """Return the fittest clustering found for (objects, features) rows, in which NaN is a missing cell."""
    rows, weights = checked(rows, weights)
    _check_limits(rows, settings)
    rng = np.random.default_rng(seed)
    progress = progress or unwatched
    least, most = settings.counts
    objects = fcm.prepare(rows, weights, least, rng)
    if not math.isfinite(classical.alternate(objects.tiles, objects.points[:1], 2, 1, 0).cost):
        raise InputError(OVERFLOW)
    # As many clusters as distinct objects would fit perfectly and say nothing.
    distinct = len(classical.spread_seeds(objects.points, objects.weights, most + 1, rng))
    if distinct < least:
        raise InputError(f"Only {distinct} distinct objects were found, too few for {least} clusters. Ask for fewer.")
    if distinct <= most:
        most = max(least, distinct // 2)
    m = settings.m or fcm.safe_fuzzifier(objects, (least + most) // 2, rng)
    evaluator = Evaluator(objects, m, settings.fitness)
    best, history = _evolve(CODINGS[settings.coding](evaluator, rng), range(least, most + 1), settings, progress)

    finalists = [best.centres]
    if settings.polish:
        polished = classical.alternate(objects.tiles, best.centres, m, 300, objects.tolerance(1e-6), leap=True)
        finalists.append(polished.centres)
    score, centres = min(((evaluator.of_centres(centres), centres) for centres in finalists), key=lambda pair: pair[0])
    progress(1.0)
    return SearchResult(
        fcm.FCMModel(objects.frame, centres, m),
        evaluator.value(score),
        tuple(map(evaluator.value, history)),
        len(history) * settings.population,
    )


def genetic_centres(points: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Return up to `count` centres from a short search on the nearly crisp objective, as a start for other methods."""
    distinct = np.unique(points, axis=0)
    if len(distinct) <= count:
        return distinct
    settings = SearchSettings(count, "centres", "objective", classical.NEARLY_CRISP, 10, 12, patience=4, mutation=0.5)
    return search(points, settings, seed=rng).model.centres


def _check_limits(rows: Floats, settings: SearchSettings) -> None:
    by_memberships = settings.coding == "memberships"
    genes = settings.population * settings.counts[1] * rows.shape[0 if by_memberships else 1]
    if genes > MAX_GENES:
        remedy = "Use the coding refresh, which holds only centres" if by_memberships else "Use fewer chromosomes"
        raise InputError(f"A generation would hold {genes:,} genes; the limit is {MAX_GENES:,}. {remedy}.")
    if settings.fitness == "hypervolume" and rows.shape[1] > MAX_VOLUME_FEATURES:
        raise InputError(
            f"The fitness hypervolume takes up to {MAX_VOLUME_FEATURES} features, not {rows.shape[1]:,}. Use xie_beni."
        )


def _evolve(
    coding: Coding, counts: range, settings: SearchSettings, progress: Progress
) -> tuple[Chromosome, list[float]]:
    """Return the best chromosome, and the best score after each generation."""
    objects = coding.evaluator.objects
    size = settings.population
    rng = coding.rng
    done = 0
    most_work = size * (settings.generations + 1)

    def evaluate(genes: Floats) -> Chromosome:
        nonlocal done
        progress(done / most_work)
        done += 1
        return coding.evaluate(genes)

    sizes = np.linspace(counts[0], counts[-1], size).round().astype(int)
    starts = (classical.spread_seeds(objects.points, objects.weights, count, rng) for count in sizes)
    ranked = sorted((evaluate(coding.encode(centres)) for centres in starts), key=_SCORE)
    history = [ranked[0].score]
    for generation in range(1, settings.generations + 1):
        # The best is kept as it is, and also gets a child that only takes the next FCM step.
        children = [ranked[0], evaluate(ranked[0].genes)]
        # Tournaments of two: in a ranked list, the lower place wins.
        parents = rng.integers(size, size=(size - 1, 2, 2)).min(2).tolist()
        chances = rng.random((size - 1, 3)).tolist()
        for (first, second), (crossing, mutating, resizing) in zip(parents, chances, strict=True):
            genes = ranked[second].genes
            count = len(ranked[second].centres)
            if crossing < settings.crossover:
                genes = coding.cross(ranked[first], ranked[second])  # has as many clusters as the second parent
            if mutating < settings.mutation:
                change = int(3 * resizing) - 1  # −1, 0 or 1 clusters
                genes = coding.mutate(genes, change if count + change in counts else 0)
            children.append(evaluate(genes))
        ranked = sorted(children, key=_SCORE)[:size]
        history.append(ranked[0].score)
        if generation >= settings.patience and not history[-1] < history[-1 - settings.patience] - _MIN_GAIN:
            break
    return ranked[0], history
