"""The mountain methods, which find how many clusters there are and roughly where."""

from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from s2cfcm.estimators.centred import Centred, weights_of
from s2cfcm.estimators.parameters import Auto, seed_of, typed_parameters
from s2cfcm_common.arrays import Floats
from s2cfcm_common.clustering.fcm import FCMModel
from s2cfcm_common.clustering.lattice import lattice_peaks
from s2cfcm_common.clustering.mountains import Peaks
from s2cfcm_common.clustering.objects import Frame
from s2cfcm_common.clustering.subtractive import EXACT_OBJECTS, SQUASH, subtractive_peaks


class _Peaked(Centred):
    """Objects belong to peaks as they would to FCM centres with m = 2, in the method's own units."""

    def _keep_peaks(self, peaks: Peaks, rows: Floats) -> Self:
        self._scale = peaks.scale
        self.heights_ = peaks.heights
        scaled = peaks.centres / peaks.scale
        frame = Frame(scaled.mean(0).astype(rows.dtype), 1.0)
        self._keep(FCMModel(frame, frame.inward(scaled), 2.0), peaks.centres.astype(rows.dtype))
        self.labels_ = self._model.labels(self._scaled(rows))
        return self

    def _new_rows(self, X: ArrayLike) -> Floats:
        return self._scaled(super()._new_rows(X))

    def _scaled(self, rows: Floats) -> Floats:
        return rows / self._scale.astype(rows.dtype)


class SubtractiveClustering(_Peaked):
    """Chiu's method: the objects at the peaks of Σ w·exp(−4·d² / radius²), with features scaled to the unit box.

    Parameters
    ----------
    n_clusters : int or "auto"
    radius : float or "auto"
        "auto" is 0.5, or more for data of over six features that lies thinly in its box.
    squash : float
        The radius within which a peak is subtracted, as a multiple of `radius`.
    accept, reject : float
        With "auto" clusters, peaks above `accept` times the first are taken, those below `reject`
        are not, and those between only if they are far enough from the others.
    bounds : array of shape (n_features, 2) or None
        The box; by default each feature's least and greatest value.
    max_samples : int
        A larger table is represented by a sample of this size, drawn by `random_state`.

    Attributes
    ----------
    cluster_centers_, labels_, n_clusters_
    center_indices_ : the rows that the centres are
    heights_ : each peak's height when it was taken
    """

    def __init__(
        self,
        n_clusters: int | Auto = "auto",
        *,
        radius: float | Auto = "auto",
        squash: float = SQUASH,
        accept: float = 0.5,
        reject: float = 0.15,
        bounds: Any = None,
        max_samples: Annotated[int, Field(ge=2)] = EXACT_OBJECTS,
        random_state: Any = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.radius = radius
        self.squash = squash
        self.accept = accept
        self.reject = reject
        self.bounds = bounds
        self.max_samples = max_samples
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Fit a table with a row for each object. `y` is ignored."""
        given = typed_parameters(self)
        seed = seed_of(given.pop("random_state"))
        count = given.pop("n_clusters")
        most = given.pop("max_samples")
        rows = self._fitting_rows(X)
        weights = weights_of(sample_weight)
        peaks = subtractive_peaks(rows, count=count, exact_up_to=most, weights=weights, seed=seed, **given)
        self.center_indices_ = np.asarray(peaks.rows)
        return self._keep_peaks(peaks, rows)


class MountainClustering(_Peaked):
    """Yager and Filev's method: the lattice nodes at the peaks of Σ exp(−alpha·d). For a few features only.

    Parameters
    ----------
    n_clusters : int or "auto"
        "auto" stops at the first peak below `epsilon` times the highest.
    resolution : int, one int for each feature, or "auto"
        Nodes along a feature, ends included.
    bounds : array of shape (n_features, 2) or None
        The lattice's extent; by default each feature's least and greatest value.
    alpha, beta : float or "auto"
        How fast an object's bump, and the subtraction of a peak, fall off, in the data's units.
    squared : bool
        Whether d is the squared distance.
    random_state : int, NumPy generator or None
        Draws the sample that stands in for a large table.

    Attributes
    ----------
    cluster_centers_, labels_, n_clusters_
    heights_ : each peak's height when it was taken
    """

    def __init__(
        self,
        n_clusters: int | Auto = "auto",
        *,
        resolution: int | list[int] | Auto = "auto",
        bounds: Any = None,
        alpha: float | Auto = "auto",
        beta: float | Auto = "auto",
        squared: bool = False,
        epsilon: float = 0.2,
        random_state: Any = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.resolution = resolution
        self.bounds = bounds
        self.alpha = alpha
        self.beta = beta
        self.squared = squared
        self.epsilon = epsilon
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Fit a table with a row for each object. `y` is ignored."""
        given = typed_parameters(self)
        seed = seed_of(given.pop("random_state"))
        count = given.pop("n_clusters")
        rows = self._fitting_rows(X)
        return self._keep_peaks(lattice_peaks(rows, count=count, seed=seed, **given), rows)
