"""Clusters beside the labelled classes, for groups that nobody labelled."""

import math
from dataclasses import replace

import numpy as np
import scipy  # which loads its slower parts when they are first used

from s2cfcm_common.arrays import Floats, Integers
from s2cfcm_common.clustering.classical import squared_distances
from s2cfcm_common.clustering.grouping import means
from s2cfcm_common.features import indicator_columns
from s2cfcm_common.mixture import categorical, priors
from s2cfcm_common.mixture.priors import LabelSums
from s2cfcm_common.queries.algorithms import Result, Steps, together
from s2cfcm_common.queries.fitting import Objects
from s2cfcm_coordinator.plan import unsupported
from s2cfcm_coordinator.rows.candidates import MAX_FOUND, partitions
from s2cfcm_coordinator.rows.cells import CRISP, Microclusters
from s2cfcm_coordinator.rows.cohort import Cohort, SiteEffects
from s2cfcm_coordinator.rows.differences import BEYOND_CHANCE

_GAP = 6.0  # standard deviations within a cell; the cells of one class lie nearer
_FALSE_GROUPS = 0.2  # the chance that some group has no labels by luck, before the other tests


def spare_prototypes(cohort: Cohort, cells: Microclusters | None, labels: LabelSums) -> Steps[Floats]:
    """Starts for the clusters beyond the classes: as many as asked for, or any that stand apart with no labels."""
    if cells is None:
        return np.empty((0, labels.centres.shape[1] + labels.levels.shape[1]))
    if cohort.plan.method.clusters == "auto":
        return (yield from _unlabelled_groups(cohort, cells, float(labels.counts.sum())))
    return beside_classes(cohort, cells, labels, cohort.plan.method.clusters - len(cohort.classes))


def beside_classes(cohort: Cohort, cells: Microclusters, labels: LabelSums, spare: int) -> Floats:
    """Group the cells, match a group to each class, and return the centres of the `spare` groups that remain."""
    if not spare:
        return cells.centres[:0]
    count = len(labels.counts) + spare
    if not (ways := partitions(cohort, cells, count, thorough=True)):
        raise unsupported(count)
    centres = means(cells.centres, cells.mass, ways[0])
    distances = class_distances(cohort, cells, labels, centres)
    return np.delete(centres, scipy.optimize.linear_sum_assignment(distances)[1], axis=0)


def class_prototypes(cohort: Cohort, labels: LabelSums) -> Floats:
    return np.hstack([labels.centres, categorical.rates(labels.levels + 0.1, indicator_columns(cohort.variables))])


def class_distances(cohort: Cohort, cells: Microclusters, labels: LabelSums, centres: Floats) -> Floats:
    """(classes, centres): the squared distances from the classes' means, on the cells' scale."""
    return squared_distances(class_prototypes(cohort, labels) * cells.scales, centres * cells.scales)


def _unlabelled_groups(cohort: Cohort, cells: Microclusters, labels: float) -> Steps[Floats]:
    """Groups of cells that stand well apart from the rest, and are too large to have escaped labelling by chance."""
    points = cells.points
    doubt = points.shape[1] / cells.mass  # a small cell's centre is uncertain, the more so in many dimensions
    near = squared_distances(points, points) < _GAP**2 + doubt + doubt[:, None]
    count, groups = scipy.sparse.csgraph.connected_components(near)
    mass = np.bincount(groups, cells.mass)
    expected = mass * labels / np.maximum(mass.sum() - mass, 1)
    # With so many labels expected, chance would leave none of the groups empty, nor would noise hide them.
    enough = math.log(count / _FALSE_GROUPS) + 2 * cohort.noise
    suspected = (expected > enough) & (count > 1)
    if not suspected.any():
        return cells.centres[:0]
    result, every = yield from together(*(_nearest(cohort, cells, groups, own) for own in ("labelled", cohort.objects)))
    # The cells moved after they were counted, and a group may have lost its objects to a neighbour.
    expected *= np.clip(every["mass"] / mass, 0, 1)
    suspected &= expected > enough
    empty = suspected & (result["mass"] < np.minimum(expected / 3, 0.5 + BEYOND_CHANCE * result.noise["mass"]))
    centres: Floats = means(cells.centres, cells.mass, groups)[empty][:MAX_FOUND]
    return centres


def _nearest(cohort: Cohort, cells: Microclusters, groups: Integers, objects: Objects) -> Steps[Result]:
    """How many of these objects lie nearest to each group."""
    nearest = priors.spherical(means(cells.centres, cells.mass, groups), cells.scales, 1.0)
    return (yield from cohort.e_step(replace(nearest, fuzziness=CRISP), SiteEffects(), ("mass",), 0, objects=objects))
