"""The label groups that sites offered: whose to trust, and what each site's are worth to the others."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from s2cfcm_common.arrays import Flags, Floats, Integers, even_ranks
from s2cfcm_common.objective.classical import closeness
from s2cfcm_common.protocol.messages import Judge, Judgement, Offer
from s2cfcm_coordinator.graph import Graph

_MOST_SHOWN = 1000  # so that messages do not grow with the number of sites
_PRIOR_LOG_ODDS = 2.0  # that a site's labels are sound
_CHANCE = 1 / 4  # of the usual agreement, for wrong labels


@dataclass(frozen=True)
class LabelGroups:
    centres: Floats  # (groups, features)
    classes: Integers  # (groups,)
    owners: Integers  # (groups,)

    @classmethod
    def of(cls, offers: Sequence[Offer]) -> Self:
        return cls(
            np.vstack([offer.groups.centres for offer in offers]),
            np.concatenate([offer.groups.clusters for offer in offers]),
            np.repeat(np.arange(len(offers)), [len(offer.groups.mass) for offer in offers]),
        )

    def usable(self, heard: Flags) -> Flags:
        """The groups of these sites; and any of a class for which they have none."""
        good = heard[self.owners]
        return good | ~np.isin(self.classes, self.classes[good])

    def by_owner(self, sites: int) -> list[slice]:
        return [slice(*ends) for ends in pairwise(np.searchsorted(self.owners, np.arange(sites + 1)).tolist())]

    def judge_requests(self, trusted: Flags, graph: Graph) -> list[Judge | None]:
        """Each trusted site with groups is shown those of its trusted peers."""
        say, requests = self._say(trusted), list[Judge | None]()
        counts = np.bincount(self.owners, minlength=graph.sites)
        firsts = np.cumsum(counts) - counts
        for site, own in enumerate(say):
            peers = graph.heard[graph.links_of(site)]
            peers = peers[trusted[peers] & (peers != site)]
            ends = np.cumsum(counts[peers])
            ranks = even_ranks(int(counts[peers].sum()), _MOST_SHOWN)
            owners = np.searchsorted(ends, ranks, side="right")
            shown = firsts[peers[owners]] + ranks - (ends - counts[peers])[owners]
            judge = Judge(self.centres[shown], self.classes[shown], say[self.owners[shown]])
            requests.append(judge if own and len(shown) else None)
        return requests

    def contradicted(self, trusted: Flags, judgements: Sequence[Judgement | None]) -> Integers:
        """The sites whose labels the others contradict, worst first."""
        say = self._say(trusted)
        *agreed, tested = np.array([(j.by_means, j.by_neighbours, j.tested) if j else (0, 0, 0) for j in judgements]).T
        hits = np.array(agreed)
        usual = ((hits @ say)[:, None] - hits * say + 1) / (tested @ say - tested * say + 2)
        evidence = -hits * np.log(_CHANCE) + (tested - hits) * np.log((1 - usual) / (1 - usual * _CHANCE))
        odds = _PRIOR_LOG_ODDS + evidence.mean(0)
        return np.argsort(odds, kind="stable")[: (odds < 0).sum()]

    def contributions(self, precision: Floats, trusted: Flags) -> list[float | None]:
        """How much more often the other sites' groups are classed rightly, by their neighbours, with each site's."""
        chosen = even_ranks(len(self.owners), _MOST_SHOWN)
        owners, classes = self.owners[chosen], self.classes[chosen]
        contributions: list[float | None] = [None] * len(trusted)
        if len(np.unique(owners)) < 2:
            return contributions
        points = self.centres[chosen] @ np.linalg.cholesky(precision)
        near = closeness(points, points)
        np.fill_diagonal(near, 0)
        member = classes[:, None] == np.arange(classes.max() + 1)
        ballots = {int(site): near[:, owners == site] @ member[owners == site] for site in np.unique(owners)}

        def accuracy(votes: Floats, asked: Flags) -> float:
            return float((votes.any(1) & (votes.argmax(1) == classes))[asked].mean())

        # Sums before and after each site, since taking its votes from the total would cancel their digits.
        heeded = np.array([votes * trusted[site] for site, votes in ballots.items()])
        before, after = np.zeros_like(heeded), np.zeros_like(heeded)
        before[1:], after[:-1] = heeded.cumsum(0)[:-1], heeded[::-1].cumsum(0)[-2::-1]
        for (site, votes), without in zip(ballots.items(), before + after, strict=True):
            others = trusted[owners] & (owners != site)
            if others.any():
                contributions[site] = accuracy(without + votes, others) - accuracy(without, others)
        return contributions

    def _say(self, trusted: Flags) -> Floats:
        """The weight of each of a site's groups: no site outvotes the rest by its size."""
        counts = np.bincount(self.owners, minlength=len(trusted))
        say: Floats = trusted * (counts > 0) * np.minimum(1, np.median(counts[counts > 0]) / counts.clip(1))
        return say
