"""Local search, one feature's level at a time: the stepwise search, and the genetic search's repair operator."""

import numpy as np

from s2cfcm_common.arrays import Integers
from s2cfcm_common.clustering.objects import Progress
from s2cfcm_site.toolbox.scales.criteria import Criterion
from s2cfcm_site.toolbox.scales.ladders import Ladders

_MAX_REMEMBERED_BYTES = 1 << 26


class LocalSearch:
    """Refines and coarsens choices of levels, and caches their scores."""

    def __init__(self, ladders: Ladders, criterion: Criterion, progress: Progress) -> None:
        self.ladders = ladders
        self.criterion = criterion
        self.progress = progress
        self.finest: Integers = ladders.heights.astype(np.int8)
        self.evaluations = 0
        self.done = 0.0
        self._scores: dict[bytes, float] = {}

    def advance(self, done: float) -> None:
        self.done = done
        self.progress(done)

    def score(self, levels: Integers) -> float:
        key = levels.tobytes()
        if (score := self._scores.get(key)) is None:
            self.progress(self.done)
            if len(self._scores) * (len(key) + 100) > _MAX_REMEMBERED_BYTES:
                self._scores.clear()
            score = self.criterion.score(levels)
            self._scores[key] = score
            self.evaluations += 1
        return score

    def meets(self, levels: Integers) -> bool:
        return self.score(levels) >= self.criterion.required

    def rank(self, levels: Integers) -> tuple[float, float]:
        """Return a key that sorts the coarser choice first, and between equals the higher score."""
        return self.ladders.granularity(levels), -self.score(levels)

    def coarsen(self, levels: Integers, order: Integers) -> Integers:
        """Lower each feature in turn as far as the criterion allows, until none can be lowered."""
        levels = levels.copy()
        features = order[levels[order] > 0].tolist()
        while True:
            lowered = [self._lower(levels, feature) for feature in features]
            # Under a monotone criterion, a step that fails once fails from every coarser choice too.
            if self.criterion.monotone or not any(lowered):
                return levels

    def refine(self, levels: Integers, rng: np.random.Generator) -> Integers:
        """Raise random features a level at a time until the criterion is met, finding that point by bisection."""
        if self.meets(levels):
            return levels
        steps = rng.permutation(np.repeat(np.arange(len(levels)), self.finest - levels))
        too_few = 0
        enough = len(steps)
        found = self.finest
        while enough - too_few > 1:
            count = min((too_few + enough) // 2, 2 * too_few + 1)  # most repairs are short
            trial = levels + np.bincount(steps[:count], minlength=len(levels)).astype(np.int8)
            if self.meets(trial):
                enough = count
                found = trial
            else:
                too_few = count
        return found

    def _lower(self, levels: Integers, feature: int) -> bool:
        """Lower one feature in place as far as the criterion allows, and return whether it moved."""
        start = int(levels[feature])
        best = start
        for level in range(start - 1, -1, -1):
            levels[feature] = level
            if self.meets(levels):
                best = level
            elif self.criterion.monotone:
                break
        levels[feature] = best
        return best < start


def stepwise(local: LocalSearch, orders: int, rng: np.random.Generator) -> tuple[Integers, list[float]]:
    """Return the best choice over the table's own order and random ones, and the best granularity after each."""
    best = local.finest
    history = []
    features = len(local.finest)
    for attempt in range(orders):
        local.advance(attempt / orders)
        found = local.coarsen(local.finest, rng.permutation(features) if attempt else np.arange(features))
        best = min(best, found, key=local.rank)
        history.append(local.ladders.granularity(best))
    return best, history
