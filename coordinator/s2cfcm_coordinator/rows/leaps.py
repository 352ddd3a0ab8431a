"""Fewer rounds: from the last few, where the models are heading.

A round takes the models that were asked about to sums, and the sums to the plain next models. Within the span of the
last few changes that map has a few modes, each shrinking at its own rate. A leap goes to where each would end.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg.lapack import dsygv

from s2cfcm_common.arrays import Floats

_REMEMBERED = 4  # changes from one round to the next
_FIRST_REACH, _LONGEST_REACH, _GROWTH = 2.0, 30.0, 1.5
_DAMPING = 1e-4  # so that a change which adds almost nothing to the others counts for little


@dataclass(frozen=True)
class Trail:
    last: Floats | None = None  # (3, numbers): the models asked about, their sums, and the plain next models
    changes: tuple[Floats, ...] = ()  # of those, from each round to the next
    reach: float = _FIRST_REACH  # the most plain steps that a leap may stand for

    @property
    def leaping(self) -> bool:
        return bool(self.changes)

    def after(self, asked: Floats, sums: Floats, plain: Floats) -> Self:
        last = np.array([asked, sums, plain]).reshape(3, -1)
        changes = () if self.last is None else (*self.changes, last - self.last)[-_REMEMBERED:]
        return type(self)(last, changes, min(_GROWTH * self.reach, _LONGEST_REACH) if self.leaping else self.reach)

    def overshot(self) -> Self:
        """After a leap that raised J: a plain step comes next, and then shorter leaps."""
        return type(self)(self.last, (), max(self.reach / 4, _FIRST_REACH))

    def next_models(self) -> Floats:
        assert self.last is not None
        models: Floats = self.last[2]
        if not self.leaping:
            return models
        asked, sums, plain = np.array(self.changes).swapaxes(0, 1)
        # A change of models times the change of sums that it caused is its squared length, as memberships see it.
        lengths, following = sums @ asked.T, sums @ plain.T
        lengths += lengths.T + np.diag(2 * _DAMPING * lengths.diagonal())
        following += following.T
        # The rounds are not quite linear, so the oldest changes may have to go.
        for oldest in range(len(lengths)):
            rates, modes, failed = dsygv(following[oldest:, oldest:], lengths[oldest:, oldest:])
            if not failed:
                break
        else:
            return models
        sums, plain = sums[oldest:], plain[oldest:]
        # A mode that grows is leaving a saddle, and is hurried as far as the reach allows.
        ends = 2 * (sums @ (models - self.last[0])) @ modes / np.minimum(np.maximum(1 - rates, 1 / self.reach), 1)
        leap: Floats = modes @ ends @ plain
        return models + leap
