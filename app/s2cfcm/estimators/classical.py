"""Classical fuzzy c-means."""

import warnings
from numbers import Real
from typing import Any, ClassVar, Self, get_args

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils._param_validation import Interval, StrOptions

from s2cfcm.estimators.centred import AUTO, COUNT, FUZZIFIER, Centred, seed_of, unless_auto, weights_of
from s2cfcm_site.toolbox import fcm


class FuzzyCMeans(Centred):
    """Minimises Σ w·uᵐ·|x − v|². Missing cells (NaN) add nothing to a distance.

    Parameters
    ----------
    n_clusters : int or "auto"
        "auto" takes as many as `init` finds; with "k-means++", as many as "subtractive" finds.
    m : float above 1, or "auto"
        The fuzzifier. Near 1 the result is that of k-means. "auto" is 2 unless centres would
        fall together, as they do on wide data, and then lower.
    init : "k-means++", "subtractive", "mountain" or array of shape (n_clusters, n_features)
        From an array, every iteration is the textbook one. Other starts are followed by
        lengthened steps, which reach the same fixed points sooner.
    n_init : int
        How many "k-means++" starts compete. On a large table they do so on a sample.
    max_iter : int
        The most passes over the whole table.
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
    n_clusters_, m_ : the values used
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "n_clusters": [COUNT, AUTO],
        "m": [FUZZIFIER, AUTO],
        "init": [StrOptions(set(get_args(fcm.Start))), "array-like"],
        "n_init": [COUNT],
        "max_iter": [COUNT],
        "tol": [Interval(Real, 0, None, closed="left")],
        "random_state": ["random_state"],
    }

    def __init__(
        self,
        n_clusters: int | str = 3,
        *,
        m: float | str = "auto",
        init: Any = "k-means++",
        n_init: int = 2,
        max_iter: int = 300,
        tol: float = 1e-6,
        random_state: Any = None,
    ) -> None:
        self.n_clusters, self.m, self.init, self.n_init = n_clusters, m, init, n_init
        self.max_iter, self.tol, self.random_state = max_iter, tol, random_state

    def fit(self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        rows, named = self._fitting_rows(X), isinstance(self.init, str)
        found = fcm.fit(
            rows,
            unless_auto(self.n_clusters),
            m=unless_auto(self.m),
            start=self.init if named else np.asarray(self.init, np.float64),
            restarts=self.n_init,
            max_iterations=self.max_iter,
            tolerance=self.tol,
            leap=named,
            weights=weights_of(sample_weight),
            seed=seed_of(self.random_state) if named else 0,
        )
        if self.tol and not found.course.converged:
            message = f"The centres were still moving after max_iter={self.max_iter}. Raise it, or tol."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        self._keep(found.model, found.model.centres.astype(rows.dtype))
        self.memberships_, self.labels_, self.objective_ = found.partition()
        self.m_, self.n_iter_ = found.model.m, found.course.iterations
        return self
