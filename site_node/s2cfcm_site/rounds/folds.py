"""How well a design predicts labels that it has not seen, from sums alone. All folds are worked side by side."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from s2cfcm_common.arrays import Flags, Floats, Integers
from s2cfcm_common.kernels import passes
from s2cfcm_common.objective import gaussian, views
from s2cfcm_common.protocol.messages import Design, Scoring, Trial
from s2cfcm_common.scratch import blocks
from s2cfcm_site.rounds.labels import Labels
from s2cfcm_site.rounds.support import Weighing

_FOLDS = 5
_SETTLING_ROUNDS = 4  # few objects stand in for many, so more would drift too far
_CELLS_AT_ONCE = 1 << 22  # of the folds' spreads


class Tested(NamedTuple):
    """For each tested label."""

    loss: Floats  # the Brier score
    right: Flags


def softmax_of(scoring: Scoring, pull: float) -> passes.Softmax:
    return passes.Softmax(scoring.coefficients, scoring.bias, scoring.classes, pull)


@dataclass(frozen=True)
class _Model:
    """A trial's sums, or a stack of them that each lack a fold."""

    design: Design
    mass: Floats
    first: Floats
    second: Floats
    log_shares: Floats
    fuzziness: float

    def memberships(self, rows: Floats) -> Floats:
        view = views.best_view(self.design, self.mass.clip(0), self.first, self.second, self.design.start)
        linear = gaussian.linear_scores(*view)
        scores = (rows @ linear.coefficients.mT + linear.bias[..., None, :]) / self.fuzziness + self.log_shares[
            ..., None, :
        ]
        odds = np.exp(scores - scores.max(-1, keepdims=True))
        found: Floats = odds / odds.sum(-1, keepdims=True)
        return found


@dataclass(frozen=True)
class Folds:
    """A site's tested labels in folds. A label's group goes with it."""

    labels: Labels
    objects: Integers
    folds: Integers  # of the objects
    leaders: Integers  # each group's place among the objects
    pull: float
    fuzziness: float

    @classmethod
    def of(cls, labels: Labels, pull: float, fuzziness: float) -> Self:
        objects = np.union1d(labels.tested, labels.grouped)
        folds = np.zeros(len(objects), np.int64)
        folds[np.searchsorted(objects, labels.tested)] = np.arange(len(labels.tested)) % _FOLDS
        leaders = np.searchsorted(objects, np.array([group[0] for group in labels.groups], np.int64))
        for group, leader in zip(labels.groups, leaders, strict=True):
            folds[np.searchsorted(objects, group)] = folds[leader]
        return cls(labels, objects, folds, leaders, pull, fuzziness)

    def test(self, weighing: Weighing, trial: Trial, stand_ins: Floats | None = None) -> Tested:
        """Take each fold out of the trial's sums, and predict it from the rest.

        A label has also drawn unlabelled objects into its class, which flatters it. `stand_ins`, a sample of this
        site's objects, are let drift back on behalf of all. Designs are better compared without that noise.
        """
        rows, design = weighing.tiles.rows(self.objects), trial.design
        shares = np.zeros((len(rows), len(design.classes)))
        for block in blocks(_FOLDS, max(1, _CELLS_AT_ONCE // rows.shape[1] ** 2)):
            folds = np.arange(_FOLDS)[block]
            model = self._without(folds, weighing, trial, rows)
            if stand_ins is not None:
                model = self._settled(model, weighing, trial, stand_ins)
            out = np.flatnonzero(np.isin(self.folds, folds))
            shares[out] = model.memberships(rows[out])[self.folds[out] - block.start, np.arange(len(out))]
        truth = self.labels.given[self.labels.tested]
        classes = np.arange(max(design.classes.max(), truth.max()) + 1)
        beliefs = shares[np.searchsorted(self.objects, self.labels.tested)] @ (design.classes[:, None] == classes)
        return Tested(((beliefs - (truth[:, None] == classes)) ** 2).sum(1), beliefs.argmax(1) == truth)

    def _without(self, folds: Integers, weighing: Weighing, trial: Trial, rows: Floats) -> _Model:
        tiles, design = weighing.tiles.some(self.objects), trial.design
        shares = np.zeros((len(rows), len(design.classes)))
        shares[:, trial.scoring.clusters] = passes.memberships(tiles, softmax_of(trial.scoring, self.pull))
        weights = (self.folds == folds[:, None]) * (tiles.weights[: len(rows)] / np.float64(weighing.total or 1))
        weighted, mass = weights[..., None] * rows, weights @ shares

        gone = (self.folds[self.leaders] == folds[:, None, None]) & (
            trial.founded == np.arange(shares.shape[1])[:, None]
        )
        founders = design.founders - gone.sum(2)
        start = design.start * design.founders[:, None] - gone @ self.labels.offers.centres
        rest = replace(design, start=start / np.maximum(founders, 1)[..., None], founders=founders)
        return _Model(
            rest,
            trial.mass - trial.part * mass,
            trial.first - trial.part * (shares.T @ weighted),
            trial.second - trial.part * (rows.T @ weighted),
            views.best_log_shares(rest, trial.own_mass - mass, weighing.tiles.objects),
            self.fuzziness,
        )

    def _settled(self, model: _Model, weighing: Weighing, trial: Trial, stand_ins: Floats) -> _Model:
        log_shares = views.best_log_shares(trial.design, trial.own_mass, weighing.tiles.objects)
        whole = _Model(trial.design, trial.mass, trial.first, trial.second, log_shares, self.fuzziness)
        before = whole.memberships(stand_ins)
        # Where this site holds more of a cluster than the federation does, its objects stand for fewer.
        weights = before @ np.minimum(1, trial.mass / before.mean(0).clip(1e-12))
        weights *= (1 - weighing.labelled) / len(stand_ins)
        settled = model
        for _ in range(_SETTLING_ROUNDS):
            drift = (settled.memberships(stand_ins) - before) * weights[:, None]
            settled = replace(model, mass=model.mass + drift.sum(1), first=model.first + drift.mT @ stand_ins)
        return settled
