"""Linear discriminant classifiers that may answer "undecided"."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from s2cfcm.estimators.inputs import known_labels, new_objects, recorded_table, require_aligned, with_labels
from s2cfcm.estimators.parameters import settings_of
from s2cfcm_common.arrays import Flags, Floats
from s2cfcm_common.errors import InputError
from s2cfcm_site.tables import Table
from s2cfcm_site.toolbox.discriminants import Decisions, Discriminant, threshold_unit
from s2cfcm_site.toolbox.discriminants.settings import TrainingSettings
from s2cfcm_site.toolbox.discriminants.targets import Targets
from s2cfcm_site.toolbox.discriminants.training import NOT_SEPARABLE, train


class _Discriminant(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    def fit(self, X: Any, y: Any) -> Self:
        """`y` is −1, None or NaN where an object is unlabelled; labels of just −1 and 1 are two classes."""
        table, classes = with_labels(recorded_table(self, X), X, y)
        return self._train(table, Targets.of_labels(table), classes)

    def fit_memberships(self, X: Any, memberships: Any, classes: Sequence[Any] | None = None) -> Self:
        """Learn from (n_samples, n_classes) shares. The classes are 0, 1, 2 and so on unless named."""
        require_aligned(X, memberships)
        table = recorded_table(self, X)
        targets = Targets.of_memberships(table, np.asarray(memberships, np.float64), classes)
        return self._train(table, targets, np.arange(len(targets.classes)) if classes is None else np.array(classes))

    def predict(self, X: Any) -> NDArray[Any]:
        """Each object's class, or `undecided_`."""
        decisions = self._decide(X)
        answers: NDArray[Any] = self.classes_[decisions.nearest]
        if not self.abstain or decisions.decided.all():
            return answers
        marker = np.asarray(self.undecided_)
        kinds = {marker.dtype.kind, answers.dtype.kind}
        alike = kinds <= set("biuf") or kinds == {"U"}
        return np.where(decisions.decided, answers if alike else answers.astype(object), marker)

    def is_decided(self, X: Any) -> Flags:
        return self._decide(X).decided

    def margins(self, X: Any) -> Floats:
        """How far each decision is from changing: the largest `margin` at which the object is decided."""
        return self._decide(X).margins

    def decision_function(self, X: Any) -> Floats:
        """Each class's score; with two classes, one score that is positive for the second."""
        scores = self._decide(X).scores
        if scores.shape[1] > 2:
            return scores
        gap: Floats = scores[:, 1] - scores[:, 0]
        return gap if self.model_.scheme in ("maximum", "piecewise") else gap / 2

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy on the objects that `y` labels. An undecided object counts as an error."""
        require_aligned(X, y)
        values, known = known_labels(y)
        weights = None if sample_weight is None else np.asarray(sample_weight)[known]
        return float(np.average((self.predict(X) == values)[known], weights=weights))

    @property
    def undecided_(self) -> Any:
        if self.undecided != "auto":
            return self.undecided
        classes = self.classes_.tolist()
        markers = ("undecided", "") if isinstance(classes[0], str) else (-1, 0, min(classes) - 1)
        return next(marker for marker in markers if marker not in classes)

    def save(self, path: str | PathLike[str]) -> None:
        """Write an .npz file that needs no pickle."""
        check_is_fitted(self)
        replace(self.model_, margin=float(self.margin)).save(Path(path))

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        return cls._of(Discriminant.load(Path(path)))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _settings(self) -> TrainingSettings:
        return settings_of(self, TrainingSettings)

    def _train(self, table: Table, targets: Targets, classes: NDArray[Any]) -> Self:
        if self.undecided != "auto" and self.undecided in classes.tolist():
            raise InputError(f"undecided={self.undecided!r} is also a class. Choose another value.")
        model = train(table, self._settings(), targets)
        if model.separable is False:
            warnings.warn(NOT_SEPARABLE, ConvergenceWarning, stacklevel=3)
        return self._take(replace(model, class_values=tuple(classes.tolist())), classes)

    def _take(self, model: Discriminant, classes: NDArray[Any]) -> Self:
        self.model_ = model
        self.classes_ = classes
        self.separable_ = model.separable
        self.coef_, self.intercept_ = model.in_own_units()
        return self

    @classmethod
    def _of(cls, model: Discriminant) -> Self:
        made = cls(margin=model.margin)
        if hasattr(made, "scheme"):
            made.scheme = model.scheme
        elif model.scheme != "threshold":
            raise InputError(f"This is a {model.scheme} classifier. Load it with DiscriminantClassifier.")
        made.columns_ = [feature.name for feature in model.features]
        made.n_features_in_ = len(model.features)
        if made.columns_ != [f"x{index}" for index in range(made.n_features_in_)]:
            made.feature_names_in_ = np.array(made.columns_, object)
        return made._take(model, np.array(model.class_values or model.classes))

    def _decide(self, X: Any) -> Decisions:
        table = new_objects(self, X)
        return self.model_.classify(table, self.margin)


class DiscriminantClassifier(_Discriminant):
    """Linear functions of standardised numbers and of categories, trained on labels or on memberships.

    Parameters
    ----------
    scheme : "maximum", "one-against-rest", "pairwise", "piecewise" or "threshold"
    margin : an object is undecided unless its class wins by this much; it can be changed after fitting
    penalty : the weight on the squared coefficients, 1 / C in scikit-learn's terms
    parts : the most convex parts that a class has in the piecewise scheme, or "auto"
    undecided : what `predict` gives then; "auto" is −1, or 0 if −1 is a class, or "undecided" among words
    abstain : if false, `predict` gives the nearest class instead

    Attributes
    ----------
    classes_ : (n_classes,)
    coef_, intercept_ : (n_functions, n_features) and (n_functions,), in the features' own units
    undecided_, model_
    """

    def __init__(
        self,
        scheme: str = "maximum",
        *,
        margin: float = 0.0,
        penalty: float = 0.1,
        parts: int | str = "auto",
        undecided: Any = "auto",
        abstain: bool = True,
        random_state: Any = 0,
    ) -> None:
        self.scheme = scheme
        self.margin = margin
        self.penalty = penalty
        self.parts = parts
        self.undecided = undecided
        self.abstain = abstain
        self.random_state = random_state


class ThresholdUnit(_Discriminant):
    """Gives the second of two classes where `weights_` · x reaches `threshold_`.

    If some weights get every object right, `fit` finds them. If none do, it warns, sets `separable_`
    to False and fits by logistic regression. The parameters are `DiscriminantClassifier`'s.
    """

    def __init__(self, *, margin: float = 0.0, undecided: Any = "auto", abstain: bool = True) -> None:
        self.margin = margin
        self.undecided = undecided
        self.abstain = abstain

    @classmethod
    def by_hand(
        cls, weights: Sequence[float], threshold: float, names: Sequence[str] | None = None, margin: float = 0.0
    ) -> Self:
        """A unit that needs no fitting, with the classes 0 and 1."""
        return cls._of(replace(threshold_unit(weights, threshold, names, margin), class_values=(0, 1)))

    @property
    def weights_(self) -> Floats:
        weights: Floats = self.coef_[0]
        return weights

    @property
    def threshold_(self) -> float:
        return -float(self.intercept_[0])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def _settings(self) -> TrainingSettings:
        return settings_of(self, TrainingSettings, scheme="threshold")
