"""How well a design predicts labels that it has not seen, from sums alone."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from s2cfcm_common.arrays import Flags, Floats, Integers
from s2cfcm_common.kernels import passes
from s2cfcm_common.kernels.tiles import Tiles
from s2cfcm_common.objective import gaussian, views
from s2cfcm_common.protocol.messages import Design, Scoring, Trial
from s2cfcm_site.rounds.labels import Labels
from s2cfcm_site.rounds.support import Weighing

_FOLDS = 5
_SETTLING_ROUNDS = 4  # few objects stand in for many, so more would drift too far


class Tested(NamedTuple):
    """For each tested label, in the order of the objects."""

    loss: Floats  # the Brier score
    right: Flags


def softmax_of(scoring: Scoring, pull: float) -> passes.Softmax:
    return passes.Softmax(scoring.coefficients, scoring.bias, scoring.classes, pull)


@dataclass(frozen=True)
class _Sums:
    """A trial's sums, or what is left of them without each fold, stacked."""

    design: Design
    mass: Floats
    first: Floats
    second: Floats
    log_shares: Floats

    def models(self, fuzziness: float) -> list[passes.Softmax]:
        view = views.best_centres_and_spread(self.design, self.mass.clip(0), self.first, self.second, self.design.start)
        scores = gaussian.scores_under_spread(*view)
        return list(map(passes.Softmax, scores.coefficients / fuzziness, scores.bias / fuzziness + self.log_shares))


@dataclass(frozen=True)
class _Fold:
    taken: Tiles  # its labels, and the objects of their groups
    second: Floats  # their Σ w·x·xᵀ
    tested: Tiles
    objects: Integers  # the tested ones


@dataclass(frozen=True)
class Folds:
    """A site's tested labels under one weighing, in folds. A label's group goes with it."""

    weighing: Weighing
    labels: Labels
    group_folds: Integers
    folds: list[_Fold]
    pull: float
    fuzziness: float

    @classmethod
    def of(cls, weighing: Weighing, labels: Labels, pull: float, fuzziness: float) -> Self:
        fold_of = {label: place % _FOLDS for place, label in enumerate(labels.tested.tolist())}
        for group in labels.groups:
            fold_of.update(dict.fromkeys(group.tolist(), fold_of.get(group[0], 0)))
        objects = np.array(list(fold_of))  # the tested labels come first
        numbers, folds = np.array(list(fold_of.values())), []
        used = np.unique(numbers)  # groups may have emptied a fold
        for number in used:
            taken = weighing.tiles.some(objects[numbers == number])
            tested = labels.tested[numbers[: len(labels.tested)] == number]
            tiles = Tiles.of(weighing.tiles.rows(tested))
            folds.append(_Fold(taken, passes.second_moment(taken), tiles, tested))
        group_folds = np.searchsorted(used, [fold_of[group[0]] for group in labels.groups])
        return cls(weighing, labels, group_folds, folds, pull, fuzziness)

    def test(self, trial: Trial, stand_ins: Floats | None = None) -> Tested:
        """Take each fold out of the trial's sums, and predict it from the rest.

        A label has also drawn unlabelled objects into its class, which flatters it. `stand_ins`, a sample of this
        site's objects, are let drift back on behalf of all. Designs are better compared without that noise.
        """
        rest = self._without_each(trial)
        if stand_ins is not None:
            rest = self._settled(rest, *self._standing_in(trial, stand_ins))
        shares = np.vstack(
            list(map(passes.memberships, [fold.tested for fold in self.folds], rest.models(self.fuzziness)))
        )
        objects = np.concatenate([fold.objects for fold in self.folds])
        shares, truth = shares[objects.argsort()], self.labels.given[np.sort(objects)]
        classes = np.arange(max(trial.design.classes.max(), truth.max()) + 1)
        beliefs = shares @ (trial.design.classes[:, None] == classes).astype(np.float64)
        return Tested(((beliefs - (truth[:, None] == classes)) ** 2).sum(1), beliefs.argmax(1) == truth)

    def _without_each(self, trial: Trial) -> _Sums:
        design, count, total = trial.design, len(self.folds), self.weighing.total or 1
        model, open_ = softmax_of(trial.scoring, self.pull), trial.scoring.clusters
        mass, first = np.zeros((count, *trial.mass.shape)), np.zeros((count, *trial.first.shape))
        for place, fold in enumerate(self.folds):
            own = passes.sums(fold.taken, model)
            mass[place, open_], first[place, open_] = own.mass / total, own.first / total

        founders = np.tile(design.founders, (count, 1))
        start = design.start * founders[..., None]
        founding = trial.founded >= 0
        gone = self.group_folds[founding], trial.founded[founding]
        np.subtract.at(founders, gone, 1)
        np.subtract.at(start, gone, self.labels.offers.centres[founding])
        rest = replace(design, start=start / np.maximum(founders, 1)[..., None], founders=founders)
        return _Sums(
            rest,
            trial.mass - trial.part * mass,
            trial.first - trial.part * first,
            trial.second - trial.part / total * np.array([fold.second for fold in self.folds]),
            views.best_log_shares(rest, trial.own_mass - mass, self.weighing.tiles.objects),
        )

    def _standing_in(self, trial: Trial, stand_ins: Floats) -> tuple[Tiles, passes.Sums]:
        """The stand-ins, weighted for the federation's unlabelled objects, and their sums with no label held out."""
        design, tiles = replace(trial.design, start=trial.design.start[None]), Tiles.of(stand_ins)
        log_shares = views.best_log_shares(design, trial.own_mass, self.weighing.tiles.objects)
        (model,) = _Sums(design, trial.mass[None], trial.first[None], trial.second, log_shares).models(self.fuzziness)
        shares = passes.memberships(tiles, model)
        # Where this site holds more of a cluster than the federation does, its objects stand for fewer.
        weights = shares @ np.minimum(1, trial.mass / shares.mean(0).clip(1e-12))
        tiles = tiles.weighted(weights * (1 - self.weighing.labelled) / len(stand_ins))
        return tiles, passes.sums(tiles, model)

    def _settled(self, rest: _Sums, stand_ins: Tiles, before: passes.Sums) -> _Sums:
        settled = rest
        for _ in range(_SETTLING_ROUNDS):
            now = [passes.sums(stand_ins, model) for model in settled.models(self.fuzziness)]
            mass = rest.mass + [sums.mass - before.mass for sums in now]
            settled = replace(rest, mass=mass, first=rest.first + [sums.first - before.first for sums in now])
        return settled
