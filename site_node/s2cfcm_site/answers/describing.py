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
from s2cfcm_site.answers.fitting import require_sound
from s2cfcm_site.answers.workspace import Workspace
from s2cfcm_site.tabulating import Grouped

# A run's questions all have one partition, which takes a pass over the table to find.
_last_groups: WeakKeyDictionary[Workspace, tuple[bytes, Integers]] = WeakKeyDictionary()


def by_cluster(
    workspace: Workspace, query: Tabulate | EventCounts | CoxScores, classes: tuple[str, ...]
) -> dict[str, ArrayLike]:
    points = workspace.points(classes)
    groups = _groups(workspace, query.partition, classes)
    return Grouped(workspace.observed, groups, points.all.weights[: len(groups)], points.sampled).answer(query)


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
    key = digest((partition, classes))
    if workspace not in _last_groups or _last_groups[workspace][0] != key:
        predictor = partition.predictors[0]
        require_sound(workspace, predictor.mixture, classes)
        memberships = predictor.memberships(tiles, partition.pull if classes else 0.0)
        if memberships.shape[1] != partition.groups:
            raise MalformedError("a partition's groups are not its predictor's clusters")
        groups = zeros((tiles.objects,), np.int16, tiles.stored)
        for block in blocks(tiles.objects):
            groups[block] = winners(memberships[block])
        _last_groups[workspace] = key, groups
    return _last_groups[workspace][1]
