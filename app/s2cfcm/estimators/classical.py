"""Classical fuzzy c-means."""

import warnings
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import NonNegativeFloat, PositiveInt
from sklearn.exceptions import ConvergenceWarning

from s2cfcm.estimators.centred import Centred, weights_of
from s2cfcm.estimators.limits import require_memberships_fit
from s2cfcm.estimators.parameters import Auto, seed_of, typed_parameters
from s2cfcm_common.arrays import Floats
from s2cfcm_common.clustering import fcm
from s2cfcm_common.errors import InputError


class FuzzyCMeans(Centred):
    """Minimises Σ w·uᵐ·|x − v|². Missing cells (NaN) add nothing to a distance.

    Parameters
    ----------
    n_clusters : int or "auto"
        "auto" takes as many as `init` finds; with "k-means++", as many as "subtractive" finds.
    m : float above 1, or "auto"
        The fuzzifier. Near 1 the result is that of k-means. "auto" is 2 unless centres would
        fall together, as they do on wide data, and then lower.
    init : "k-means++", "subtractive", "mountain" or an array
        The array is (n_clusters, n_features) centres or (n_samples, n_clusters) memberships.
        From an array, every iteration is the textbook one. Other starts are followed by
        lengthened steps, which reach the same fixed points sooner.
    n_init : int
        How many "k-means++" starts compete. On a large table they do so on a sample.
    max_iter : int
        The most passes over the whole table.
    tol : float
        Stop when no centre moves by this many of the data's standard deviations.
    random_state : int, NumPy generator or None

    Attributes
    ----------
    cluster_centers_ : (n_clusters, n_features)
    memberships_ : (n_samples, n_clusters)
    labels_ : (n_samples,)
    objective_ : float
    n_iter_ : int
    n_clusters_, m_ : the values used

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> FuzzyCMeans(3, random_state=0).fit(load_iris().data).memberships_.shape
    (150, 3)
    """

    def __init__(
        self,
        n_clusters: int | Auto = 3,
        *,
        m: float | Auto = "auto",
        init: Any = "k-means++",
        n_init: PositiveInt = 2,
        max_iter: PositiveInt = 300,
        tol: NonNegativeFloat = 1e-6,
        random_state: Any = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.m = m
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Fit a table with a row for each object. `y` is ignored."""
        given = typed_parameters(self)
        rows = self._fitting_rows(X)
        clusters = given["n_clusters"]
        if clusters and len(rows) < clusters <= rows.shape[1]:
            raise InputError(
                f"{clusters} clusters are more than the objects (n_samples={len(rows)}). "
                "If each column is an object, as in scikit-fuzzy, pass X.T; otherwise ask for fewer."
            )
        require_memberships_fit(len(rows), clusters or 1)
        named = isinstance(self.init, str)
        found = fcm.fit(
            rows,
            clusters,
            m=given["m"],
            start=self.init if named else _starting_centres(self.init, rows, clusters, given["m"] or 2.0),
            restarts=given["n_init"],
            max_iterations=given["max_iter"],
            tolerance=given["tol"],
            leap=named,
            weights=weights_of(sample_weight),
            seed=seed_of(self.random_state) if named else 0,
        )
        require_memberships_fit(len(rows), len(found.model.framed))
        if self.tol and not found.solution.converged:
            message = f"The centres were still moving after max_iter={self.max_iter}. Raise it, or tol."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        self._keep(found.model, found.model.centres.astype(rows.dtype))
        self.memberships_, self.labels_, self.objective_ = found.partition()
        self.m_ = found.model.m
        self.n_iter_ = found.solution.iterations
        return self


def _starting_centres(init: ArrayLike, rows: Floats, clusters: int | None, m: float) -> Floats:
    start = np.asarray(init, np.float64)
    centres_shape = (clusters, rows.shape[1])
    if start.shape == centres_shape or (clusters is None and start.ndim == 2):
        return start
    if start.shape != (len(rows), clusters) or not (start >= 0).all():
        raise InputError(
            f"init has shape {start.shape}. Give centres of shape {centres_shape}, "
            f"or memberships of shape {(len(rows), clusters)} with none negative."
        )
    weights = start.T**m
    totals = weights @ ~np.isnan(rows)
    if not totals.all():
        raise InputError("init leaves a cluster with no objects, or none with a value of some feature. Give it some.")
    centres: Floats = weights @ np.nan_to_num(rows) / totals
    return centres
