"""Makes a site's overview: one pass over the memberships, and a projection of a sample."""

import numpy as np

from s2cfcm_common.arrays import Flags, Floats, Integers
from s2cfcm_common.features import coordinate_names, means_and_units
from s2cfcm_common.kernels.compiler import in_parallel
from s2cfcm_common.kernels.partitions import winners
from s2cfcm_common.kernels.tiles import Tiles
from s2cfcm_site.model import SiteModel
from s2cfcm_site.overview import CLEAR, Doubt, Overview, Points, Profiles
from s2cfcm_site.tables import Table

SAMPLE = 2000
DOUBTS = 50

_BLOCK_CELLS = 1 << 17  # stays in the cache while it is transposed
_MAX_ID_LENGTH = 200
_NEGLIGIBLE = 1e-6  # of the first axis's variance


def make_overview(table: Table, model: SiteModel, memberships: Floats, tiles: Tiles) -> Overview:
    """Summarise a site's (objects, clusters) memberships for its own report."""
    named = model.clusters.class_names
    clusters = memberships.shape[1]
    groups = list(model.class_names) if named else [f"cluster {number}" for number in range(clusters)]
    grouping = model.class_memberships(np.eye(clusters, dtype=memberships.dtype)) if named else None
    labelled = table.labels.codes >= 0 if table.labels else np.zeros(table.rows, np.bool_)
    sizes, clear, doubtful = _scan(memberships, grouping, labelled)

    sample = np.sort(np.random.default_rng(0).choice(table.rows, min(SAMPLE, table.rows), replace=False))
    shown = np.concatenate([sample, doubtful])
    count = len(sample)
    plane, flat = _project(tiles.rows(shown), model, sizes)
    x, y = plane.round(3).T.tolist()
    shares = memberships[shown] if grouping is None else memberships[shown] @ grouping
    doubts = []
    for place, row in enumerate(doubtful.tolist(), count):
        first, second = np.argsort(-shares[place], kind="stable")[:2].tolist()
        ids = table.ids_of(slice(row, row + 1))
        name = str(row + 1) if ids is None else ids[0][:_MAX_ID_LENGTH]
        pair = (round(float(shares[place, first]), 4), round(float(shares[place, second]), 4))
        doubts.append(Doubt(name, (first, second), pair, x[place], y[place]))

    profiles = Profiles(
        features=coordinate_names(model.features),
        centres=model.centres_in_own_units().tolist(),
        units=means_and_units(model.features)[1].tolist(),
        sizes=sizes.tolist(),
        classes=[named[c] if c < len(named) else None for c in model.clusters.classes],
    )
    points = Points(x[:count], y[:count], shares[:count].argmax(1).tolist(), labelled[sample].tolist())
    unlabelled = table.rows - int(np.count_nonzero(labelled))
    by_row = not table.has_ids
    return Overview(table.rows, unlabelled, clear, groups, profiles.bounded(), points, flat, doubts, by_row)


def _scan(memberships: Floats, grouping: Floats | None, labelled: Flags) -> tuple[Integers, int, Integers]:
    """Return the clusters' sizes, how many unlabelled objects are clear-cut, and the least certain of the rest.

    grouping: (clusters, classes), which sums clusters into classes; None if the groups are the clusters.
    """
    objects, clusters = memberships.shape
    step = max(_BLOCK_CELLS // max(clusters, 2), 1024)

    def scan_block(start: int) -> tuple[Integers, int, Integers, Floats]:
        block = memberships[start : start + step]
        unlabelled = ~labelled[start : start + step]
        shares = np.ascontiguousarray(block.T) if grouping is None else grouping.T @ block.T
        first, second = np.zeros((2, len(block)), block.dtype)
        for share in shares:  # numpy is slow along a short axis
            np.maximum(second, np.minimum(first, share), out=second)
            np.maximum(first, share, out=first)
        rows = np.flatnonzero(unlabelled & (first < CLEAR) & (len(shares) > 1))
        margins = (first - second)[rows]
        kept = _smallest(margins)
        sizes = np.bincount(winners(block), minlength=clusters)
        return sizes, int(np.count_nonzero(unlabelled & (first >= CLEAR))), start + rows[kept], margins[kept]

    sizes, clear, rows, margins = zip(*in_parallel(scan_block, range(0, objects, step)), strict=True)
    return np.sum(sizes, axis=0), sum(clear), np.concatenate(rows)[_smallest(np.concatenate(margins))]


def _smallest(margins: Floats) -> Integers:
    """Return the places of the smallest margins, in order, with ties in the table's order."""
    cutoff = np.partition(margins, DOUBTS)[DOUBTS] if len(margins) > DOUBTS else np.inf
    near = np.flatnonzero(margins <= cutoff)
    least: Integers = near[np.argsort(margins[near], kind="stable")[:DOUBTS]]
    return least


def _project(rows: Floats, model: SiteModel, sizes: Integers) -> tuple[Floats, bool]:
    """Return (objects, 2) points on the discriminant plane, where the centres lie furthest apart.

    Two clusters give one such axis, so the other is the one along which the objects vary most besides.
    Also returns whether there was no second axis to find.
    """
    rows = rows - rows.mean(0)
    shares = sizes / sizes.sum()
    prototypes = model.scorer.prototypes
    centres = np.sqrt(shares)[:, None] * (prototypes - shares @ prototypes)
    directions = model.scorer.directions(centres).T
    eigenvalues, eigenvectors = np.linalg.eigh(centres @ directions)
    best = [
        k for k in np.argsort(-eigenvalues)[:2] if eigenvalues[k] > _NEGLIGIBLE * max(eigenvalues.max(), _NEGLIGIBLE)
    ]
    axes = [rows @ (directions @ eigenvectors[:, k]) / np.sqrt(eigenvalues[k]) for k in best]
    while len(axes) < 2:
        axes.append(_principal(rows, axes))
    flat = bool(axes[1].var() <= _NEGLIGIBLE * axes[0].var())
    if flat:
        axes[1] = np.random.default_rng(0).uniform(-1, 1, len(rows))
    return np.column_stack(axes), flat


def _principal(rows: Floats, axes: list[Floats]) -> Floats:
    """Return the first principal component of what the axes leave unexplained, by power iteration."""
    for axis in axes:
        rows = rows - np.outer(axis, axis @ rows / (axis @ axis or 1.0))
    direction: Floats = np.random.default_rng(0).normal(size=rows.shape[1:])
    for _ in range(20):
        direction = rows @ direction @ rows
        direction /= np.linalg.norm(direction) or 1.0
    component: Floats = rows @ direction
    return component
