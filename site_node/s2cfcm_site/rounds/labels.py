"""A site's labels in a form that can leave it: as groups of a label and its nearest objects.

One labelled object must never stand out in a sum. So a class with enough labels here gets extra
weight on all of them together, and a thinner one shares each label's weight with its group.
"""

import math
from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np

from s2cfcm_common.arrays import Flags, Floats, Integers, even_ranks, evenly
from s2cfcm_common.kernels.compiler import in_parallel
from s2cfcm_common.kernels.tiles import Tiles
from s2cfcm_common.objective.classical import closeness, squared_distances
from s2cfcm_common.protocol.messages import Judge, Judgement, Prototypes
from s2cfcm_common.scratch import blocks
from s2cfcm_site.preparing.describing import code_counts
from s2cfcm_site.preparing.sampling import SAMPLE, shuffled

_MOST_GROUPS = 20  # for each class
_STRAY = 8.0  # a thin class's group is not formed if its squared radius is this many times the usual


@dataclass(frozen=True)
class Labels:
    given: Integers  # (objects,), −1 where unlabelled
    tested: Integers  # a sample of the labelled objects, shuffled
    groups: tuple[Integers, ...]  # disjoint sets of objects, each led by a labelled one
    offers: Prototypes  # the groups' means and classes
    thin: Integers  # the classes with too few labels here to be weighted by themselves

    @classmethod
    def of(cls, tiles: Tiles, given: Integers, order: Integers, min_support: float) -> Self:
        """`order` sorts the objects by their positions."""
        size, counts = max(1, math.ceil(min_support)), code_counts(given, int(given.max()) + 1)
        known = _first_known(tiles, given, 5 * _MOST_GROUPS * size)
        by_class = {int(label): known[given[known] == label] for label in np.flatnonzero(counts)}
        # Classes take turns, so that each has a group before any has two.
        leaders = [own[turn] for turn in range(_MOST_GROUPS) for own in by_class.values() if turn < len(own)]
        unlabelled = _unlabelled(given, order, max(SAMPLE, size * len(leaders))) if leaders else known
        most = len(leaders) if size == 1 else min(len(leaders), tiles.objects // (2 * size))
        mixed = len(unlabelled) >= (size - 1) * most  # else groups are made of labels of one class
        pools = [
            unlabelled,
            *(own[: (_MOST_GROUPS if mixed else 5 * _MOST_GROUPS) * size] for own in by_class.values()),
        ]
        groups = _gather(tiles, np.concatenate(pools), given, leaders, most, size, mixed, counts < size) if most else ()
        sizes = np.array([len(group) for group in groups], np.float64)
        centres = np.array([tiles.rows(group).mean(0) for group in groups]).reshape(-1, tiles.features)
        classes = np.array([given[group[0]] for group in groups], np.int64)
        return cls(
            given, known[:SAMPLE], groups, Prototypes(classes, sizes, centres, sizes), np.flatnonzero(counts < size)
        )

    @property
    def grouped(self) -> Integers:
        return np.concatenate([*self.groups, np.empty(0, np.int64)])

    def taught(self, tiles: Tiles) -> tuple[Integers, Floats]:
        """The labels that the rounds use, and how much of α each object gets."""
        labels, boost = tiles.new(self.given.shape, np.int32), tiles.new(self.given.shape, np.float32)
        for block in blocks(tiles.objects):
            labels[block] = given = self.given[block]
            boost[block] = (given >= 0) & ~np.isin(given, self.thin)
        for group, label in zip(self.groups, self.offers.clusters, strict=True):
            if label in self.thin:
                labels[group], boost[group] = label, 1 / len(group)
        return labels, boost

    def judge(self, tiles: Tiles, request: Judge) -> Judgement:
        """How many labels here agree with the peers' class means, and with their nearest groups."""
        rows, labels, classes = tiles.rows(self.tested), self.given[self.tested], request.classes
        count = max(classes.max(initial=0), labels.max(initial=0)) + 1
        votes = (classes[:, None] == np.arange(count)) * request.say[:, None]
        known = votes.sum(0) + 1e-9
        # A label counts only so far as the peers know its class.
        weight = np.minimum(1, known / np.bincount(labels, minlength=len(known)).clip(2, _MOST_GROUPS))[labels]
        near = closeness(rows, request.centres) @ votes / known
        far = np.where(known > 0.01, squared_distances(rows, votes.T @ request.centres / known[:, None]), np.inf)
        return Judgement(
            float(weight @ (far.argmin(1) == labels)), float(weight @ (near.argmax(1) == labels)), float(weight.sum())
        )


def _first_known(tiles: Tiles, given: Integers, each: int) -> Integers:
    """Of the labelled objects, shuffled: the first `SAMPLE`, and the first `each` of every class."""

    def first(objects: Integers) -> Integers:
        objects = shuffled(tiles, objects, given)
        by_class = np.argsort(labels := given[objects].astype(np.int16), kind="stable")
        kept = np.arange(len(objects)) < SAMPLE
        kept[by_class] |= np.arange(len(objects)) - np.searchsorted(labels[by_class], labels[by_class]) < each
        return objects[kept]

    parts = in_parallel(lambda rows: first(rows.start + np.flatnonzero(given[rows] >= 0)), blocks(tiles.objects))
    return first(np.concatenate(parts)) if len(parts) > 1 else parts[0]


def _unlabelled(given: Integers, order: Integers, size: int) -> Integers:
    """Up to `size` unlabelled objects, evenly spaced in `order`."""
    free = given < 0
    ranks, chosen = even_ranks(int(np.count_nonzero(free)), size), []
    for block in blocks(len(order)):
        objects = order[block][free[order[block]]]
        chosen.append(objects[ranks[(ranks >= 0) & (ranks < len(objects))]])
        ranks -= len(objects)
    return np.concatenate(chosen)


def _gather(
    tiles: Tiles, pool: Integers, given: Integers, leaders: list[int], most: int, size: int, mixed: bool, thin: Flags
) -> tuple[Integers, ...]:
    if size == 1:
        return tuple(np.array([leader]) for leader in leaders)
    rows, labels, free = tiles.rows(pool), given[pool], np.ones(len(pool), bool)
    place = {row: at for at, row in enumerate(pool.tolist())}
    rank = min(size, len(pool)) - 1
    usual = np.median(np.partition(squared_distances(evenly(rows, 50), rows), rank)[:, rank])
    reach = _STRAY * max(float(usual), 0.05 * tiles.features)

    @cache
    def candidates(label: int) -> tuple[Integers, Floats, Floats]:
        places = np.flatnonzero(labels == label)
        return places, rows[places], (rows[places] ** 2).sum(1)

    groups: list[Integers] = []
    for leader in (place[leader] for leader in leaders):
        if not free[leader] or len(groups) == most:
            continue
        near, points, norms = candidates(-1 if mixed else int(labels[leader]))
        distances = norms - points @ (2 * rows[leader]) + rows[leader] @ rows[leader]
        available = free[near] & (near != leader)
        near, distances = near[available], distances[available]
        if len(near) < size - 1:
            continue
        taken = size - 1 if mixed or len(near) >= 2 * size - 1 else len(near)  # leave no one or two labels over
        nearest = _least(distances, taken)
        if not (thin[labels[leader]] and distances[nearest[-1]] > reach):
            members = np.append(leader, near[nearest])
            free[members] = False
            groups.append(pool[members])
    return tuple(groups)


def _least(values: Floats, count: int) -> Integers:
    """The places of the least few, in order, with ties going to the earlier."""
    few = np.flatnonzero(values <= np.partition(values, count - 1)[count - 1])
    return few[np.argsort(values[few], kind="stable")[:count]]
