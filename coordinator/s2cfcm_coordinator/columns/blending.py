"""Classes from all sites' memberships taken together, which recovers what sites' features share.

The partitions multiply the sites' evidence as if it were independent. Here each object is instead
a point whose coordinates are every site's log-memberships, and two scores are added: kernel ridge
regression on the labels, and label spreading over nearest neighbours.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from s2cfcm_common.arrays import Flags, Floats, Integers, evenly
from s2cfcm_common.kernels.compiler import in_parallel
from s2cfcm_common.objective.classical import squared_distances
from s2cfcm_common.scratch import blocks
from s2cfcm_coordinator.columns.population import content_keys

_SAMPLE, _LANDMARKS, MOST_TESTED = 4000, 400, 500
_NEIGHBOURS, _SPREAD, _SPREAD_STEPS = 10, 0.95, 30
_DECAY, _RIDGE = 0.3, 0.1
_CHUNK = 512


@dataclass(frozen=True)
class View:
    """One site's message as coordinates."""

    codes: Integers  # (objects, clusters)
    scale: float
    held: Flags  # (objects,)
    usual: Floats  # (classes, clusters): stands in where the site lacks an object

    @classmethod
    def of(cls, codes: Integers, scale: float, held: Flags, likely: Integers) -> Self:
        """`likely` is each object's most likely class so far."""
        classes = range(int(likely.max()) + 1) if not held.all() else ()
        usual = [codes[chosen].sum(0) / max(1, chosen.sum()) for chosen in (held & (likely == c) for c in classes)]
        return cls(codes, scale, held, np.array(usual))

    def points(self, objects: Integers, likely: Integers) -> Floats:
        points, lacking = self.codes.take(objects, axis=0).astype(np.float32), ~self.held[objects]
        if lacking.any():
            points[lacking] = self.usual[likely[objects[lacking]]]
        points -= np.einsum("nc->n", points)[:, None] / points.shape[1]  # far quicker than mean along short rows
        points *= np.float32(self.scale)
        return points


def blend(views: list[View], labels: Integers, likely: Integers, classes: int) -> Floats:
    """(objects, classes) memberships. Time and memory are linear in the objects."""
    # Objects that no message tells apart become one point, so their order cannot matter.
    keys = content_keys([view.codes for view in views] + [likely[:, None]] + [view.held[:, None] for view in views])
    _, firsts, point_of = np.unique(keys, return_index=True, return_inverse=True)
    given = np.zeros((len(firsts), classes), np.float32)
    np.add.at(given, (point_of[labels >= 0], labels[labels >= 0]), 1)
    known, unknown = np.flatnonzero(given.any(1)), np.flatnonzero(~given.any(1))
    labelled = evenly(known, max(_SAMPLE // 2, _SAMPLE - len(unknown)))
    sample = np.concatenate([labelled, evenly(unknown, _SAMPLE - len(labelled))])

    def points(chosen: Integers | slice) -> Floats:
        return np.hstack([view.points(firsts[chosen], likely) for view in views])

    sampled = points(sample)
    landmarks = evenly(np.arange(len(labelled)), _LANDMARKS)
    landmarks = np.concatenate([landmarks, evenly(np.arange(len(labelled), len(sample)), _LANDMARKS - len(landmarks))])
    marks, variance = sampled[landmarks], sampled.var(0, dtype=np.float64).sum()

    def similarity(others: Floats) -> Floats:
        return _similarity(squared_distances(others, marks), variance)

    penalty = _RIDGE * similarity(marks) + 1e-4 * np.eye(len(landmarks))

    def ridge(chosen: Integers, targets: Floats) -> Floats:
        gram, moment = penalty.copy(), np.zeros((len(landmarks), classes))
        for part in blocks(len(chosen), _CHUNK):
            near = similarity(points(chosen[part]))
            gram += (near.T * targets[part].sum(1)) @ near
            moment += near.T @ targets[part]
        return np.linalg.solve(gram, moment)

    spread, smooth = _spread(sampled, given[sample]), ridge(known, given[known])
    scores = np.empty_like(given)
    if len(sample) < len(firsts):  # a second regression carries the spread labels beyond the sample
        both = smooth + ridge(sample, spread)

        def score(part: slice) -> None:
            scores[part] = similarity(points(part)) @ both

        in_parallel(score, blocks(len(firsts), _CHUNK))
    scores[sample] = similarity(sampled) @ smooth + spread
    np.maximum(scores, 1e-4, out=scores)
    scores /= scores.sum(1, keepdims=True)
    memberships: Floats = scores[point_of]
    return memberships


def held_out_accuracies(
    views: list[View], labels: Integers, likely: Integers, hidden: Flags
) -> tuple[float, list[float], list[float]]:
    """Of kernel ridge, on labels that neither it nor the sites saw: with all views, each alone, and all but each."""
    order = np.flatnonzero(labels >= 0)
    order = order[np.argsort(content_keys([view.codes[order] for view in views] + [labels[order, None]]))]
    shown, tested = (evenly(order[hidden[order] == side], MOST_TESTED) for side in (False, True))
    targets = labels[shown, None] == np.arange(labels.max() + 1)

    def distances(view: View) -> Floats:
        points = view.points(np.concatenate([shown, tested]), likely).astype(np.float64)
        return squared_distances(points, points[: len(shown)])

    def accuracy(squares: Floats) -> float:
        variance = squares[: len(shown)].mean() / 2
        known, asked = np.split(_similarity(squares, variance), [len(shown)])
        scores = asked @ np.linalg.solve(known + _RIDGE * np.eye(len(shown)), targets)
        return float((scores.argmax(1) == labels[tested]).mean())

    # Squared distances add up over views, so leaving one out costs no more than taking it alone.
    whole = sum(map(distances, views[1:]), distances(views[0]))
    pairs = [(accuracy(own), accuracy((whole - own).clip(0))) for own in map(distances, views)]
    return accuracy(whole), [alone for alone, _ in pairs], [without for _, without in pairs]


def _similarity(squared: Floats, variance: float) -> Floats:
    decayed: Floats = np.exp(squared * float(-_DECAY / (variance + 1e-12))).astype(np.float64)
    return 1 + decayed


def _spread(points: Floats, given: Floats) -> Floats:
    """Zhou's label spreading on the graph of nearest neighbours."""
    count, neighbours = len(points), min(_NEIGHBOURS, len(points) - 1)
    if not neighbours:
        alone: Floats = given / given.sum()
        return alone

    def nearest_to(part: slice) -> Integers:
        distances = squared_distances(points[part], points)
        np.fill_diagonal(distances[:, part], np.inf)
        return np.argpartition(distances, neighbours - 1)[:, :neighbours].flatten()

    nearest = np.concatenate(in_parallel(nearest_to, blocks(count, _CHUNK)))
    graph = sparse.csr_array((np.ones(len(nearest)), nearest, np.arange(count + 1) * neighbours), (count, count))
    graph = graph + graph.T
    scale = sparse.diags_array(graph.sum(1) ** -0.5)
    graph, belief = scale @ graph @ scale, given
    for _ in range(_SPREAD_STEPS):
        belief = _SPREAD * (graph @ belief) + given
    shares: Floats = belief / (belief.sum(1, keepdims=True) + 1e-12)
    return shares
