"""The mountain methods, which find how many clusters there are and roughly where."""

from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from s2cfcm.estimators.centred import AUTO, COUNT, POSITIVE, SHARE, Centred, seed_of, unless_auto, weights_of
from s2cfcm_common.arrays import Floats
from s2cfcm_site.toolbox.fcm import Model
from s2cfcm_site.toolbox.lattice import lattice_peaks
from s2cfcm_site.toolbox.mountains import Peaks
from s2cfcm_site.toolbox.objects import Frame
from s2cfcm_site.toolbox.subtractive import EXACT_OBJECTS, SQUASH, subtractive_peaks


class _Peaked(Centred):
    """Objects belong to peaks as they would to FCM centres with m = 2, in the method's own units."""

    def _keep_peaks(self, peaks: Peaks, rows: Floats) -> Self:
        self._scale, self.heights_ = peaks.scale, peaks.heights
        scaled = peaks.centres / peaks.scale
        frame = Frame(scaled.mean(0).astype(rows.dtype), 1.0)
        self._keep(Model(frame, frame.inward(scaled), 2.0), peaks.centres.astype(rows.dtype))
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

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "n_clusters": [COUNT, AUTO],
        "radius": [POSITIVE, AUTO],
        "squash": [POSITIVE],
        "accept": [SHARE],
        "reject": [SHARE],
        "bounds": ["array-like", None],
        "max_samples": [COUNT],
        "random_state": ["random_state"],
    }

    def __init__(
        self,
        n_clusters: int | str = "auto",
        *,
        radius: float | str = "auto",
        squash: float = SQUASH,
        accept: float = 0.5,
        reject: float = 0.15,
        bounds: ArrayLike | None = None,
        max_samples: int = EXACT_OBJECTS,
        random_state: Any = 0,
    ) -> None:
        self.n_clusters, self.radius, self.squash = n_clusters, radius, squash
        self.accept, self.reject, self.bounds = accept, reject, bounds
        self.max_samples, self.random_state = max_samples, random_state

    def fit(self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        rows = self._fitting_rows(X)
        peaks = subtractive_peaks(
            rows,
            count=unless_auto(self.n_clusters),
            radius=unless_auto(self.radius),
            squash=self.squash,
            accept=self.accept,
            reject=self.reject,
            bounds=self.bounds,
            exact_up_to=self.max_samples,
            weights=weights_of(sample_weight),
            seed=seed_of(self.random_state),
        )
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
    random_state : int, RandomState or None
        Draws the sample that stands in for a large table.

    Attributes
    ----------
    cluster_centers_, labels_, n_clusters_
    heights_ : each peak's height when it was taken
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "n_clusters": [COUNT, AUTO],
        "resolution": [COUNT, AUTO, "array-like"],
        "bounds": ["array-like", None],
        "alpha": [POSITIVE, AUTO],
        "beta": [POSITIVE, AUTO],
        "squared": ["boolean"],
        "epsilon": [SHARE],
        "random_state": ["random_state"],
    }

    def __init__(
        self,
        n_clusters: int | str = "auto",
        *,
        resolution: ArrayLike = "auto",
        bounds: ArrayLike | None = None,
        alpha: float | str = "auto",
        beta: float | str = "auto",
        squared: bool = False,
        epsilon: float = 0.2,
        random_state: Any = 0,
    ) -> None:
        self.n_clusters, self.resolution, self.bounds = n_clusters, resolution, bounds
        self.alpha, self.beta, self.squared = alpha, beta, squared
        self.epsilon, self.random_state = epsilon, random_state

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        rows = self._fitting_rows(X)
        peaks = lattice_peaks(
            rows,
            count=unless_auto(self.n_clusters),
            resolution=unless_auto(self.resolution),
            bounds=self.bounds,
            alpha=unless_auto(self.alpha),
            beta=unless_auto(self.beta),
            squared=self.squared,
            epsilon=self.epsilon,
            seed=seed_of(self.random_state),
        )
        return self._keep_peaks(peaks, rows)
