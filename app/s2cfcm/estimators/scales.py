"""The search for scales, as a transformer."""

from collections.abc import Callable
from contextlib import nullcontext
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import PredefinedSplit, cross_val_score
from sklearn.utils.validation import check_is_fitted

from s2cfcm import display
from s2cfcm.estimators.inputs import new_objects, recorded_table, with_labels
from s2cfcm.estimators.parameters import settings_of
from s2cfcm_common.errors import InputError
from s2cfcm_site.tables import Coded, Table
from s2cfcm_site.toolbox.labelled import required_labels, stratified_folds
from s2cfcm_site.toolbox.scales import Scales
from s2cfcm_site.toolbox.scales.search import search_scales
from s2cfcm_site.toolbox.scales.settings import ScaleSettings


class ScaleSelector(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Drops features and coarsens the rest, as far as the labels allow.

    Parameters
    ----------
    criterion : "optimal", "satisfactory" or "accuracy"; by default satisfactory if `share` is given, else optimal
    share : ζ, the share of the objects that must keep their generalised decision
    bins : the bins of a numeric feature's finest scale, a power of two; 0 keeps or drops numbers as they are
    hierarchies : by feature, from fine to coarse, groupings of its categories or lists of its cuts
    classifier, folds : what the accuracy criterion cross-validates; by default a built-in naive Bayes
    search, orders : "genetic", or "stepwise" over this many orders of the features
    verbose : show progress on standard error

    The others are the genetic search's sizes and rates.

    Attributes
    ----------
    scales_ : the features kept, each with its scale
    levels_, heights_ : by feature, the level chosen (0 is dropped) and the finest level
    granularity_, score_, history_, n_evaluations_
    """

    def __init__(
        self,
        criterion: str | None = None,
        *,
        share: float | None = None,
        bins: int = 16,
        hierarchies: dict[str, Any] | None = None,
        classifier: Any = None,
        folds: int = 5,
        search: str = "genetic",
        orders: int = 1,
        population: int = 60,
        first_generations: int = 5,
        generations: int = 40,
        crossover: float = 0.8,
        mutation: float = 0.1,
        raised_mutation: float = 0.4,
        bunching: float = 0.5,
        random_state: Any = 0,
        verbose: bool = False,
    ) -> None:
        self.criterion = criterion
        self.share = share
        self.bins = bins
        self.hierarchies = hierarchies
        self.classifier = classifier
        self.folds = folds
        self.search = search
        self.orders = orders
        self.population = population
        self.first_generations = first_generations
        self.generations = generations
        self.crossover = crossover
        self.mutation = mutation
        self.raised_mutation = raised_mutation
        self.bunching = bunching
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any) -> Self:
        """`y` is −1, None or NaN where an object is unlabelled."""
        settings = settings_of(self, ScaleSettings)
        table, _ = with_labels(recorded_table(self, X), X, y)
        accuracy = None if self.classifier is None else self._cross_validation(table, X, settings)
        with display.progress_bar("Searching") if self.verbose else nullcontext() as progress:
            found = search_scales(table, settings, progress, accuracy)
        self.scales_ = found.scales
        self.levels_ = found.levels
        self.heights_ = found.heights
        self.granularity_ = found.granularity
        self.score_ = found.score
        self.history_ = list(found.history)
        self.n_evaluations_ = found.evaluations
        return self

    def transform(self, X: Any) -> Any:
        """The features that are kept, on their scales: a frame for a frame, and otherwise an array."""
        table = new_objects(self, X)
        return _as_given(self.scales_, table, X)

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[Any]:
        check_is_fitted(self)
        kept = list(self.scales_.features)
        if input_features is not None and hasattr(self, "columns_") and not hasattr(self, "feature_names_in_"):
            if len(input_features) != len(self.columns_):
                raise InputError(f"input_features should have length equal to the {len(self.columns_)} features.")
            kept = [given for own, given in zip(self.columns_, input_features, strict=True) if self.levels_[own]]
        return np.array(kept, object)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the scales as a YAML file, which a site's settings can name."""
        check_is_fitted(self)
        self.scales_.save(Path(path))

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """A transformer from saved scales. It finds its features by name, and an array's are x0, x1 and so on."""
        selector = cls()
        selector.scales_ = Scales.load(Path(path))
        return selector

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _cross_validation(self, table: Table, X: Any, settings: ScaleSettings) -> Callable[[Scales], float]:
        labels = required_labels(table).codes
        known = np.flatnonzero(labels >= 0)
        folds = PredefinedSplit(stratified_folds(labels[known], settings.folds, np.random.default_rng(settings.seed)))
        splits = [(known[taught], known[held]) for taught, held in folds.split()]

        def accuracy(scales: Scales) -> float:
            classifier = self.classifier if scales.features else DummyClassifier()
            objects = _as_given(scales, table, X)
            scores = cross_val_score(classifier, objects, labels, scoring="accuracy", cv=splits, error_score="raise")
            return float(scores.mean())

        return accuracy


def _as_given(scales: Scales, table: Table, X: Any) -> Any:
    if not scales.features:
        return np.empty((table.rows, 0), getattr(X, "dtype", None))
    columns = {
        name: np.array([*column.levels, None], object)[column.codes] if isinstance(column, Coded) else column
        for name, column in scales.apply(table).columns.items()
    }
    if hasattr(X, "iloc"):
        return type(X)(columns, index=X.index)
    if hasattr(X, "columns"):
        return type(X)({name: cells.tolist() if cells.dtype == object else cells for name, cells in columns.items()})
    return np.column_stack(list(columns.values()))
