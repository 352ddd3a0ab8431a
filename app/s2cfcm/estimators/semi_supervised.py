"""The joint objective at one site."""

import re
import warnings
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from s2cfcm import display
from s2cfcm.estimators.class_scores import ClassScoresMixin, with_sorted_classes
from s2cfcm.estimators.forking import fork_safe
from s2cfcm.estimators.inputs import as_in_a_file, new_objects, record_features
from s2cfcm.estimators.joint import class_values, keep_summary, labelled_table, precision_of, training_table
from s2cfcm.estimators.limits import require_memberships_fit, require_tables_fit
from s2cfcm.estimators.parameters import Auto, method_of
from s2cfcm.estimators.study_results import StudyResultsMixin, index_of, results_frame
from s2cfcm.estimators.weights import repeated_rows, weighted_table
from s2cfcm.simulation.memory import fit_alone
from s2cfcm_common.arrays import Floats
from s2cfcm_common.errors import InputError
from s2cfcm_common.features import coordinate_names
from s2cfcm_common.kernels.partitions import winners
from s2cfcm_common.settings.method import Init, Metric
from s2cfcm_common.settings.schema import Schema
from s2cfcm_common.storage import whole_file
from s2cfcm_site.model import SiteModel
from s2cfcm_site.preparing.encoding import recode
from s2cfcm_site.preparing.new_site import at_new_site, on_fit
from s2cfcm_site.preparing.novelty import unlike_training
from s2cfcm_site.results import SiteResult, untypicality_under
from s2cfcm_site.tables import Table
from s2cfcm_site.tables.categories import encode


class SemiSupervisedFCM(
    StudyResultsMixin,
    ClassScoresMixin,
    ClassNamePrefixFeaturesOutMixin,  # type: ignore[misc]
    TransformerMixin,  # type: ignore[misc]
    ClusterMixin,  # type: ignore[misc]
    BaseEstimator,  # type: ignore[misc]
):
    """Fuzzy clustering of one table, guided by whatever labels it has.

    Features are standardised, text columns become categories, and missing cells are kept.

    Parameters
    ----------
    n_clusters : int or "auto"
        With labels, at least one for each class; the rest are for groups that nobody labelled.
    init : "mountain" or "genetic"
        How to find starting prototypes where labels give none.
    prototypes, supervision, label_noise, fuzziness, metric, shrinkage
        The objective's constants, as under `model` in an experiment file. None chooses from the data.
    prevalence : dict or None
        Each class's share of all objects, where the labels are no random sample.
    describe, outcomes : lists of columns
        Summarised by cluster, and never features. A time to an event is {"time": "days", "event": "died"}.
    table1, stability, cluster_names
        Whether to make Table 1, how many resamples judge the clusters, and their names, as in an experiment file.
    tol : float
        A stage has converged when J falls by less than this.
    max_rounds : int
        The most rounds in each stage.
    random_state : int, NumPy generator or None
    verbose : bool
        Show the rounds on standard error.

    Attributes
    ----------
    classes_ : (n_classes,)
    cluster_centers_ : (n_clusters, n_center_features), in the features' own units
    center_features_ : the names of those columns; each category has its own, which holds its share
    cluster_classes_ : (n_clusters,), each cluster's place in `classes_`, or past it for an unlabelled group
    memberships_ : (n_samples, n_clusters)
    labels_ : (n_samples,), each object's class, or its cluster if there were no labels
    untypicality_ : (n_samples,), as `untypicality` gives it
    results_ : a frame with the columns of memberships.csv, and X's index if it has one
    table1_, outcomes_, survival_ : frames, as in the files of those names
    stability_ : (n_clusters,), each cluster's mean Jaccard index over resamples, or None
    summary_ : as in `summary.json`; the plots in `s2cfcm.report` take it
    objective_, n_iter_, converged_, history_

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> y[1::2] = -1
    >>> SemiSupervisedFCM().fit(X, y).predict(X[[1, 51]])
    array([0, 1])
    """

    _schema: Schema | None  # of the table that a loaded model was trained on

    def __init__(
        self,
        n_clusters: int | Auto = "auto",
        *,
        init: Init = "mountain",
        prototypes: int | None = None,
        supervision: float | None = None,
        label_noise: float | None = None,
        fuzziness: float | None = None,
        metric: Metric | None = None,
        shrinkage: float | None = None,
        prevalence: dict[Any, float] | None = None,
        describe: Sequence[str] | str | None = None,
        outcomes: Sequence[str | Mapping[str, Any]] | str | None = None,
        table1: bool = True,
        stability: int = 100,
        cluster_names: Sequence[str] | None = None,
        tol: float = 1e-4,
        max_rounds: int = 200,
        random_state: Any = 0,
        verbose: bool = False,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.prototypes = prototypes
        self.supervision = supervision
        self.label_noise = label_noise
        self.fuzziness = fuzziness
        self.metric = metric
        self.shrinkage = shrinkage
        self.prevalence = prevalence
        self.describe = describe
        self.outcomes = outcomes
        self.table1 = table1
        self.stability = stability
        self.cluster_names = cluster_names
        self.tol = tol
        self.max_rounds = max_rounds
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """`y` is −1, None or NaN where an object is unlabelled.

        Whole numbers in `sample_weight` count as so many rows. Of any other weights only the ratios matter.
        """
        table = weighted_table(training_table(X, y), sample_weight)
        repeated = repeated_rows(table)
        method = method_of(self, precision_of([table]))
        classes = len(table.labels.levels) if table.labels else 0
        if method.clusters != "auto" and method.clusters < classes:  # scikit-learn's tools set it regardless of y
            message = f"n_clusters={method.clusters} is too few for {classes} classes; each gets one."
            warnings.warn(message, stacklevel=2)
            method = method.model_copy(update={"clusters": classes})
        require_tables_fit([table], method)
        with display.progress() if self.verbose else nullcontext() as watch:
            fitted = fit_alone(method, repeated[0] if repeated else table, watch)
        result = fitted.sites[0]
        if repeated:
            encoded = result.model.encode(table, method.precision)
            memberships = result.model.memberships(encoded)  # for the rows that weigh nothing
            memberships[repeated[1]] = result.memberships
            result = SiteResult(table, result.model, memberships, replace(encoded.tiles, missing=encoded.missing))
        record_features(self, X, table)
        self._keep_result(result, class_values(result.model.clusters.class_names, [table], [y]), index_of(X))
        self._run_model = fitted.model
        keep_summary(self, fitted.summary)
        return self

    @property
    def results_(self) -> Any:
        check_is_fitted(self, "memberships_")
        return results_frame(self._about_objects(), self.memberships_, self._index)

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> NDArray[Any]:
        """Fit, and return `labels_`."""
        return self.fit(X, y, sample_weight).labels_

    def transform(self, X: Any) -> Floats:
        """(n_samples, n_clusters) memberships."""
        return self._memberships(X)

    def predict_proba(self, X: Any, *, fit_offsets: bool = False) -> Floats:
        """Memberships of each of `classes_`, then of each group that nobody labelled.

        With `fit_offsets`, X is one new site's objects, whose `offsets` and mix of clusters are fitted first.
        """
        memberships = self._memberships(X, fit_offsets)
        return self.model_.class_memberships(memberships)

    def predict(self, X: Any, *, fit_offsets: bool = False) -> NDArray[Any]:
        """Each object's class (−1 in a group that nobody labelled), or its cluster if there were no labels."""
        return self._decide(self._memberships(X, fit_offsets))

    def offsets(self, X: Any) -> dict[str, float]:
        """What `fit_offsets` takes off each numeric feature of X, in its own units."""
        table, precision = self._new_table(X)
        _, offsets = at_new_site(self.model_, self.model_.encode(table, precision))
        return {offset.name: offset.amount for offset in offsets}

    def unlike_training(self, X: Any) -> list[str]:
        """What `s2cfcm predict` would say of X: unknown categories, other units, offsets or many untypical objects."""
        table, precision = self._new_table(X)
        on_offsets = on_fit(self.model_, self.model_.encode(table, precision), "fit_offsets=True")
        return unlike_training(table, self.model_) + on_offsets

    def untypicality(self, X: Any) -> Floats:
        """(n_samples,): the share of each object's likeliest cluster that fits it better. Outliers are near 1."""
        table, precision = self._new_table(X)
        encoded = self.model_.encode(table, precision)
        found = untypicality_under(self.model_, replace(encoded.tiles, missing=encoded.missing))
        if found is None:
            raise InputError("This model is linear, so it cannot tell what is typical. Fit one in the rows layout.")
        return found

    def score(self, X: Any, y: Any = None) -> float:
        """Accuracy on the objects that `y` labels."""
        guesses = self.predict_proba(X).argmax(1)
        table = labelled_table(X, y)
        labels = table.labels
        if not (labels and labels.levels and len(self.classes_)):
            raise InputError(
                "score is accuracy, so it needs labels both in fit and here. "
                "To judge clusters, use adjusted_rand_score against known classes, or xie_beni_scorer."
            )
        known = labels.codes >= 0
        if self._schema and table.given_labels is not None:
            labels = encode("y", table.given_labels, merged=self._schema.classes)
        truth = recode(labels, self.model_.clusters.class_names, table.rows)
        return float((guesses == truth)[known].mean())

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model as a run's `model.npz`, for `load` and `s2cfcm predict`. It needs no pickle."""
        check_is_fitted(self)
        with whole_file(Path(path)) as draft:
            self.model_.save(draft, self._schema or Schema())

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """A predictor from `save`, or from a site's `model.npz`.

        It finds its features by name (an array's are x0, x1 and so on), and reads them under the site's
        schema, as `s2cfcm predict` does. Its classes are text, or integers if all of them are.
        """
        model, schema = SiteModel.load(Path(path))
        names = model.clusters.class_names
        whole = all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", name) for name in names)
        loaded = cls()
        loaded._keep_model(model, np.array(names, np.int64 if whole else str), schema)
        return loaded

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _keep_model(self, model: SiteModel, classes: NDArray[Any], schema: Schema | None = None) -> None:
        model, classes = with_sorted_classes(model, classes)
        self.model_ = model
        self.classes_ = classes
        self.cluster_classes_ = model.clusters.classes
        self.cluster_centers_ = model.centres_in_own_units()
        self.center_features_ = np.array(coordinate_names(model.features), object)
        self._n_features_out = len(model.centres)
        self._schema = schema

    def _keep_result(self, result: SiteResult, classes: NDArray[Any], index: Any) -> None:
        self._index = index
        self._keep_model(result.model, classes)
        self.cluster_centers_ = self.cluster_centers_.astype(result.memberships.dtype)
        self.memberships_ = result.memberships
        self.untypicality_ = result.untypicality
        self.labels_ = self._decide(result.memberships)

    def _about_objects(self) -> dict[str, NDArray[Any]]:
        columns = {"predicted": self.labels_} if len(self.classes_) else {}
        return columns if self.untypicality_ is None else columns | {"untypicality": self.untypicality_}

    def _memberships(self, X: Any, fit_offsets: bool = False) -> Floats:
        table, precision = self._new_table(X)
        encoded = self.model_.encode(table, precision)
        model = at_new_site(self.model_, encoded)[0] if fit_offsets else self.model_
        return model.memberships(encoded)

    def _new_table(self, X: Any) -> tuple[Table, str]:
        """New objects as the model reads them, and the precision in which to place them."""
        table = new_objects(self, X)
        require_memberships_fit(table.rows, len(self.cluster_centers_))
        precision = precision_of([table])
        if self._schema:
            table = fork_safe(as_in_a_file, table, self.model_, self._schema)
        return table, precision

    def _decide(self, memberships: Floats) -> NDArray[Any]:
        best = winners(np.ascontiguousarray(self.model_.class_memberships(memberships)))
        answers = self.classes_
        if not len(answers):
            return best
        if spare := len(self.model_.class_names) - len(answers):
            answers = np.array([*answers.tolist(), *[-1] * spare], None if answers.dtype.kind in "iuf" else object)
        decided: NDArray[Any] = answers[best]
        return decided
