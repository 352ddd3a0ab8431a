"""Classical fuzzy c-means."""

from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils import check_array, check_random_state
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import check_is_fitted, validate_data

from s2cfcm_common.arrays import Floats, Integers
from s2cfcm_common.errors import InputError
from s2cfcm_common.kernels import passes
from s2cfcm_common.kernels.tiles import Tiles
from s2cfcm_common.objective import classical

_SAMPLE = 4096


class FuzzyCMeans(ClusterMixin, BaseEstimator):  # type: ignore[misc]
    """Minimises Σ uᵐ|x − v|². Missing cells (NaN) add nothing to a distance.

    Parameters
    ----------
    n_clusters : int
    m : float above 1
        The fuzzifier. Near 1 the result is that of k-means.
    init : "k-means++" or array of shape (n_clusters, n_features)
    max_iter : int
    tol : float
        Stop when no centre moves by this many of the data's standard deviations.
    random_state : int, RandomState or None

    Attributes
    ----------
    cluster_centers_ : (n_clusters, n_features)
    memberships_ : (n_samples, n_clusters)
    labels_ : (n_samples,)
    objective_ : float
    n_iter_ : int
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "n_clusters": [Interval(Integral, 1, None, closed="left")],
        "m": [Interval(Real, 1, None, closed="neither")],
        "init": [StrOptions({"k-means++"}), "array-like"],
        "max_iter": [Interval(Integral, 1, None, closed="left")],
        "tol": [Interval(Real, 0, None, closed="left")],
        "random_state": ["random_state"],
    }

    def __init__(
        self,
        n_clusters: int = 3,
        *,
        m: float = 2.0,
        init: ArrayLike = "k-means++",
        max_iter: int = 300,
        tol: float = 1e-6,
        random_state: Any = None,
    ) -> None:
        self.n_clusters, self.m, self.init = n_clusters, m, init
        self.max_iter, self.tol, self.random_state = max_iter, tol, random_state

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        self._validate_params()
        rows = self._rows(X, reset=True)
        if len(rows) < self.n_clusters:
            raise InputError(f"n_clusters={self.n_clusters} is more than n_samples={len(rows)}. Ask for fewer.")
        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31))
        sampled = np.ma.masked_invalid(rows[rng.choice(len(rows), min(len(rows), _SAMPLE), replace=False)])
        self._origin = sampled.mean(0).filled(0).astype(rows.dtype)
        points = (sampled - self._origin).filled(0).astype(np.float64)
        tiles, tolerance = Tiles.of(rows, self._origin), self.tol * (points.std() or 1)
        descent = classical.descend(tiles, self._start(points, rng), self.m, self.max_iter, tolerance)

        self.cluster_centers_ = (descent.centres + self._origin).astype(rows.dtype)
        self.memberships_ = passes.memberships(tiles, self._model())
        self.labels_ = self.memberships_.argmax(1)
        self.objective_, self.n_iter_ = passes.sums(tiles, self._model()).cost, descent.iterations
        return self

    def predict_proba(self, X: ArrayLike) -> Floats:
        """(n_samples, n_clusters) memberships."""
        check_is_fitted(self)
        return passes.memberships(Tiles.of(self._rows(X, reset=False), self._origin), self._model())

    def predict(self, X: ArrayLike) -> Integers:
        """The cluster in which each object has the most membership."""
        labels: Integers = self.predict_proba(X).argmax(1)
        return labels

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _model(self) -> passes.Power:
        return passes.Power(self.cluster_centers_ - self._origin, self.m)

    def _rows(self, X: ArrayLike, reset: bool) -> Floats:
        rows: Floats = validate_data(
            self, X, reset=reset, dtype=[np.float64, np.float32], ensure_all_finite="allow-nan"
        )
        return rows

    def _start(self, points: Floats, rng: np.random.Generator) -> Floats:
        shape = (self.n_clusters, points.shape[1])
        if isinstance(self.init, str):
            return np.resize(classical.spread_seeds(points, np.ones(len(points)), self.n_clusters, rng), shape)
        centres: Floats = check_array(self.init, dtype=np.float64, input_name="init")
        if centres.shape != shape:
            raise InputError(f"init has shape {centres.shape}; n_clusters and X need {shape}.")
        return centres - self._origin
