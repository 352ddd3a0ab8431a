"""Finding the coarsest scales that still tell a table's classes apart."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from s2cfcm_common.clustering.objects import Progress, unwatched
from s2cfcm_common.errors import InputError
from s2cfcm_site.tables import Table
from s2cfcm_site.toolbox.scales.choice import Scales
from s2cfcm_site.toolbox.scales.criteria import Criterion, accuracy_kept, bayes_accuracy, decisions_kept
from s2cfcm_site.toolbox.scales.genetic import evolve
from s2cfcm_site.toolbox.scales.ladders import Ladders
from s2cfcm_site.toolbox.scales.settings import ScaleSettings
from s2cfcm_site.toolbox.scales.stepwise import LocalSearch, stepwise

MAX_GENES = 10**7


@dataclass(frozen=True)
class FoundScales:
    scales: Scales
    levels: dict[str, int]  # of every feature: 0 is dropped
    heights: dict[str, int]  # the level of each feature's finest scale
    granularity: float
    score: float  # the share of decisions kept, or the accuracy
    required: float
    history: tuple[float, ...]  # the best granularity after each generation, or each order
    evaluations: int

    def save(self, path: Path) -> None:
        """Write the scales, for `Scales.load`."""
        self.scales.save(path)


def search_scales(
    table: Table,
    settings: ScaleSettings | None = None,
    progress: Progress | None = None,
    accuracy: Callable[[Scales], float] | None = None,
) -> FoundScales:
    """Search on the table's labelled objects. `accuracy` replaces naive Bayes in the accuracy criterion."""
    settings = settings or ScaleSettings()
    report = progress or unwatched
    if settings.search == "genetic" and settings.population * len(table.columns) > MAX_GENES:
        raise InputError(
            f"{table.source}: {settings.population:,} chromosomes of {len(table.columns):,} features pass the "
            f"limit of {MAX_GENES:,} genes. Lower population, or use stepwise search."
        )
    if accuracy and settings.criterion != "accuracy":
        raise InputError("Only the accuracy criterion uses a classifier. Choose that criterion, or give none.")
    ladders = Ladders.of(table, settings, lambda: report(0.0))
    rng = np.random.default_rng(settings.seed)
    if settings.criterion != "accuracy":
        criterion = decisions_kept(ladders, settings.required_share)
    elif accuracy is None:
        criterion = accuracy_kept(ladders, bayes_accuracy(ladders, settings.folds, rng))
    else:
        criterion = accuracy_kept(ladders, lambda levels: accuracy(ladders.choice(levels)))
    return search_ladders(ladders, criterion, settings, rng, report)


def search_ladders(
    ladders: Ladders, criterion: Criterion, settings: ScaleSettings, rng: np.random.Generator, progress: Progress
) -> FoundScales:
    local = LocalSearch(ladders, criterion, progress)
    if settings.search == "genetic":
        levels, history = evolve(local, settings, rng)
    else:
        levels, history = stepwise(local, settings.orders, rng)
    score = local.score(levels)
    local.advance(1.0)
    return FoundScales(
        ladders.choice(levels),
        dict(zip(ladders.scales, levels.tolist(), strict=True)),
        dict(zip(ladders.scales, ladders.heights.tolist(), strict=True)),
        ladders.granularity(levels),
        score,
        criterion.required,
        tuple(history),
        local.evaluations,
    )
