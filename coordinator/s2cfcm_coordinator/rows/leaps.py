"""Fewer rounds: from the last few, where the models are heading.

A round takes the models that were asked about to sums, and the sums to the plain next models. Within the span of the
last few changes that map has a few modes, each shrinking at its own rate. A leap goes to where each would end.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from s2cfcm_common.arrays import Floats

_REMEMBERED = 5  # rounds
_FIRST_REACH, _LONGEST_REACH, _GROWTH = 2.0, 30.0, 1.5
_INDEPENDENT = 1e-4  # a change that adds less than this share of its size to the others is left out


@dataclass(frozen=True)
class Trail:
    rounds: tuple[Floats, ...] = ()  # each (3, numbers): the models asked about, their sums, and the plain next models
    reach: float = _FIRST_REACH  # the most plain steps that a leap may stand for

    @property
    def leaping(self) -> bool:
        return len(self.rounds) > 1

    def after(self, asked: Floats, sums: Floats, plain: Floats) -> Self:
        reach = min(_GROWTH * self.reach, _LONGEST_REACH) if self.leaping else self.reach
        return type(self)((*self.rounds, np.array([asked, sums, plain]).reshape(3, -1))[-_REMEMBERED:], reach)

    def overshot(self) -> Self:
        """After a leap that raised J: a plain step comes next, and then shorter leaps."""
        return type(self)(self.rounds[-1:], max(self.reach / 4, _FIRST_REACH))

    def next_models(self) -> Floats:
        last_asked, _, last_plain = self.rounds[-1]
        if not self.leaping:
            return np.asarray(last_plain)
        asked, sums, plain = np.diff(self.rounds, axis=0).swapaxes(0, 1)
        # A change of models times the change of sums that it caused is its squared length, as memberships see it.
        products, following = sums @ asked.T, sums @ plain.T
        unit = np.where(np.diag(products) > 0, np.diag(products), np.inf) ** -0.5
        lengths, axes = np.linalg.eigh((products + products.T) / 2 * unit * unit[:, None])
        kept = lengths > _INDEPENDENT
        basis = unit[:, None] * axes[:, kept] / np.sqrt(lengths[kept])
        rates, modes = np.linalg.eigh(basis.T @ (following + following.T) @ basis / 2)
        modes = basis @ modes
        # A mode that grows is leaving a saddle, and is hurried as far as the reach allows.
        ends = modes.T @ (sums @ (last_plain - last_asked)) / np.clip(1 - rates, 1 / self.reach, 1)
        return np.asarray(last_plain + modes @ ends @ plain)
