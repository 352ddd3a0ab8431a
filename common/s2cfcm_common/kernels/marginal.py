"""Objects with missing cells under a full spread: the exact marginal over what is missing.

With the missing cells m at 0, a cluster's score gains ½ gᵀP_mm⁻¹g, where P is the precision and
g = coefficients_m − (P·x)_m, and the missing cells' expectation in that cluster is P_mm⁻¹g.
"""

import numpy as np

from s2cfcm_common.arrays import Flags, Floats
from s2cfcm_common.kernels.compiler import in_parallel, kernel, step
from s2cfcm_common.kernels.passes import Softmax
from s2cfcm_common.kernels.tiles import TILE, Tiles


@step
def _subtract_multiple(rows: Floats, target: int, source: int, factor: float) -> None:
    for c in range(rows.shape[1]):
        rows[target, c] -= factor * rows[source, c]


@kernel
def _marginalise(
    values: Floats,
    missing: Flags,
    model: tuple[Floats, Floats, Floats],
    pulls: tuple[Floats, Floats, float],
    memberships: Floats,
    span: tuple[int, int],
) -> None:
    (coefficients, bias, precision), (labels, classes, pull) = model, pulls
    features, clusters = coefficients.shape
    x, holes, expected = np.zeros(features), np.zeros(features, np.int64), np.zeros(features)
    root, solved, scores = np.zeros((features, features)), np.zeros((features, clusters)), np.zeros(clusters)
    for n in range(span[0] * TILE, span[1] * TILE):
        tile, lane, count = n // TILE, n % TILE, 0
        for f in range(features):
            holes[count] = f
            count += missing[tile, f, lane]
            x[f] = 0.0 if missing[tile, f, lane] else values[tile, f, lane]
        if count == 0:
            continue
        for c in range(clusters):
            scores[c] = bias[c] + (pull if len(labels) and labels[n] == classes[c] else 0.0)
        for f in range(features):
            for c in range(clusters):
                scores[c] += x[f] * coefficients[f, c]

        for i in range(count):  # one row of P_mm's Cholesky factor, and of the forward solve
            known = 0.0
            for f in range(features):
                known += precision[holes[i], f] * x[f]
            for c in range(clusters):
                solved[i, c] = coefficients[holes[i], c] - known
            for j in range(i + 1):
                rest = precision[holes[i], holes[j]]
                for k in range(j):
                    rest -= root[i, k] * root[j, k]
                root[i, j] = rest / root[j, j] if j < i else np.sqrt(rest)
                if j < i:
                    _subtract_multiple(solved, i, j, root[i, j])
            inverse = 1 / root[i, i]
            for c in range(clusters):
                solved[i, c] *= inverse
                scores[c] += solved[i, c] ** 2 / 2

        best, total = scores[0], 0.0
        for c in range(clusters):
            best = max(best, scores[c])
        for c in range(clusters):
            scores[c] = np.exp(scores[c] - best)
            total += scores[c]
        if len(memberships):
            for c in range(clusters):
                memberships[n, c] = scores[c] / total
            continue
        for i in range(count - 1, -1, -1):
            rest = 0.0
            for c in range(clusters):
                rest += scores[c] * solved[i, c]
            rest /= total
            for j in range(i + 1, count):
                rest -= root[j, i] * expected[j]
            expected[i] = values[tile, holes[i], lane] = rest / root[i, i]


def marginalise(
    tiles: Tiles, missing: Flags, model: Softmax, precision: Floats, memberships: Floats | None = None
) -> None:
    """Correct the `memberships` of objects with missing cells or, given none, fill those cells.

    `missing` has the shape of the tiles' values. What a missing cell holds is never read.
    """
    labels = tiles.labels[:0] if model.classes is None else tiles.labels
    pulls = (
        labels,
        np.asarray(() if model.classes is None else model.classes, np.float64),
        float(model.pull),
    )
    arrays = (model.coefficients.T, model.bias, precision)
    coefficients, bias, inverse = (np.array(array, np.float64, order="C") for array in arrays)
    out = np.empty((0, 0), tiles.values.dtype) if memberships is None else memberships
    in_parallel(
        lambda span: _marginalise(tiles.values, missing, (coefficients, bias, inverse), pulls, out, span),
        tiles.spans(8),
    )
