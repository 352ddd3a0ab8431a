"""Answers that describe clusters."""

from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import ArrayLike

from s2cfcm_common.arrays import Integers
from s2cfcm_common.kernels.partitions import winners
from s2cfcm_common.mixture.untypicality import untypicality
from s2cfcm_common.protocol.contents import digest
from s2cfcm_common.protocol.forms import MalformedError
from s2cfcm_common.queries.describing import UNTYPICAL, CoxScores, EventCounts, Partition, Tabulate, Typicality
from s2cfcm_common.scratch import blocks, zeros
from s2cfcm_site.answers.classes import held_out_hits
from s2cfcm_site.answers.finishing import choose_model
from s2cfcm_site.answers.fitting import require_sound
from s2cfcm_site.answers.workspace import Workspace
from s2cfcm_site.tabulating import Grouped

# A run's questions have one partition, which takes a pass over the table to find.
_last: WeakKeyDictionary[Workspace, tuple[bytes, Grouped]] = WeakKeyDictionary()


def by_cluster(
    workspace: Workspace, query: Tabulate | EventCounts | CoxScores, classes: tuple[str, ...]
) -> dict[str, ArrayLike]:
    key = digest((query.partition, classes))
    if workspace not in _last or _last[workspace][0] != key:
        points, groups = workspace.points(classes), _groups(workspace, query.partition, classes)
        _last[workspace] = key, Grouped(workspace.observed, groups, points.all.weights[: len(groups)], points.sampled)
    return _last[workspace][1].answer(query)


def typicality(workspace: Workspace, query: Typicality, classes: tuple[str, ...]) -> dict[str, ArrayLike]:
    require_sound(workspace, query.predictor.mixture)
    tiles = workspace.points(classes).sample
    weights = tiles.weights[: tiles.objects]
    certainty = np.clip(query.predictor.memberships(tiles).max(1), 0, 1)
    untypical = untypicality(tiles, query.predictor.mixture, workspace.encoding.variables) > UNTYPICAL
    return {"fit": [weights.sum(), weights @ certainty, weights @ untypical]}


def _groups(workspace: Workspace, partition: Partition, classes: tuple[str, ...]) -> Integers:
    tiles = workspace.points(classes).all
    if not partition.predictors:
        return np.broadcast_to(np.int16(0), tiles.objects)
    predictor = partition.predictors[0]
    require_sound(workspace, predictor.mixture, classes)
    if predictor.clusters != partition.groups:
        raise MalformedError("a partition's groups are not its predictor's clusters")
    for hold_out in partition.hold_outs[:1]:
        if workspace.rules.budget:  # one label could move every object
            raise MalformedError("under a budget, a partition cannot depend on the site's labels")
        together = held_out_hits(workspace.points(classes), predictor.mixture, predictor.blends, hold_out)
        kept = choose_model(workspace, classes, predictor, together, suspect=True)
        predictor = kept.predictor
        tiles = kept.scaled.points(classes).all
    memberships = predictor.memberships(tiles, partition.pull if classes else 0.0)
    groups = zeros((tiles.objects,), np.int16, tiles.stored)
    for block in blocks(tiles.objects):
        groups[block] = winners(memberships[block])
    return groups
