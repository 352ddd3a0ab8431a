"""A whole federation in one process."""

import warnings
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from numbers import Integral
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, clone
from sklearn.utils.validation import check_is_fitted

from s2cfcm import display
from s2cfcm.estimators.by_site import SiteInputs, with_ids
from s2cfcm.estimators.inputs import new_objects, record_features
from s2cfcm.estimators.joint import class_values, keep_summary, precision_of, training_table
from s2cfcm.estimators.limits import require_tables_fit
from s2cfcm.estimators.parameters import Auto, method_of
from s2cfcm.estimators.semi_supervised import SemiSupervisedFCM
from s2cfcm.estimators.study_results import StudyResultsMixin, index_of, results_frame
from s2cfcm.estimators.weights import weighted_table
from s2cfcm.simulation.memory import apply_tables, fit_tables
from s2cfcm.summary import frozen_model
from s2cfcm_common.arrays import Floats
from s2cfcm_common.errors import InputError
from s2cfcm_common.names import listed
from s2cfcm_common.settings.method import Init, Layout, Metric
from s2cfcm_coordinator.rows.validation import FrozenModel
from s2cfcm_coordinator.summary import RunSummary
from s2cfcm_coordinator.transcripts import Transcripts


class S2CFCM(StudyResultsMixin, BaseEstimator):  # type: ignore[misc]
    """Semi-supervised collaborative fuzzy c-means, by the same rounds and rules as a deployment.

    Parameters
    ----------
    layout : "rows" or "columns"
        Whether sites hold the same features of different objects, or different features of the same objects.
    method : "joint" or "induced"
        One objective for the federation, or the baseline from the literature (rows only).
    self_trust, selectivity, max_influence, peers
        How sites weigh each other, as under `model` in an experiment file.
    min_support, noise, epsilon, delta
        What protects the sites' objects, likewise. The noise is keyed by `random_state` and the tables.
    max_readable : float
        In the columns layout, the largest share of a column's variance, beyond the class, that a peer may read.
    record : bool
        Keep `transcripts_`.

    The other parameters are `SemiSupervisedFCM`'s.

    Attributes
    ----------
    sites_ : the sites' names, in the order that the other attributes follow
    beta_ : (n_sites, n_sites), the weight that each row's site gives to each peer
    memberships_ : for each site, (n_samples, n_clusters)
    labels_ : for each site, its objects' classes, or their clusters if there were no labels
    untypicality_ : for each site, (n_samples,) as in `SemiSupervisedFCM`; None in the columns layout
    classes_, cluster_classes_ : as in `SemiSupervisedFCM`
    results_by_site_ : {site: a frame with the columns of memberships.csv, and its table's index if it has one}
    results_ : those frames as one, with a column `site`; in X's order if X was one table
    table1_, outcomes_, outcomes_by_site_, survival_, stability_ : as in `SemiSupervisedFCM`
    summary_ : as in `summary.json`; the plots in `s2cfcm.report` take it
    readability_ : in the columns layout, for each site {column: the share that a peer could read}
    history_ : one entry a round
    transcripts_ : with `record`, {party: {name: array}}: all that "coordinator" and each site could decode
    objective_, n_iter_, converged_

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> federation = S2CFCM().fit({"north": X[::2], "south": X[1::2]}, {"north": y[::2]})
    >>> federation.predict(X[[1, 51]], site="south")
    array([0, 1])
    """

    def __init__(
        self,
        layout: Layout = "rows",
        n_clusters: int | Auto = "auto",
        *,
        method: Literal["joint", "induced"] = "joint",
        init: Init = "mountain",
        prototypes: int | None = None,
        supervision: float | None = None,
        label_noise: float | None = None,
        fuzziness: float | None = None,
        self_trust: float = 0.3,
        selectivity: float | None = None,
        max_influence: float = 2.0,
        peers: Any = None,
        metric: Metric | None = None,
        shrinkage: float | None = None,
        prevalence: dict[Any, float] | None = None,
        min_support: float = 3.0,
        noise: float = 1.0,
        epsilon: float | None = None,
        delta: float = 1e-6,
        max_readable: float = 0.5,
        record: bool = False,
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
        self.layout = layout
        self.n_clusters = n_clusters
        self.method = method
        self.init = init
        self.prototypes = prototypes
        self.supervision = supervision
        self.label_noise = label_noise
        self.fuzziness = fuzziness
        self.self_trust = self_trust
        self.selectivity = selectivity
        self.max_influence = max_influence
        self.peers = peers
        self.metric = metric
        self.shrinkage = shrinkage
        self.prevalence = prevalence
        self.min_support = min_support
        self.noise = noise
        self.epsilon = epsilon
        self.delta = delta
        self.max_readable = max_readable
        self.record = record
        self.describe = describe
        self.outcomes = outcomes
        self.table1 = table1
        self.stability = stability
        self.cluster_names = cluster_names
        self.tol = tol
        self.max_rounds = max_rounds
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any = None, ids: Any = None, sample_weight: Any = None, *, sites: Any = None) -> Self:
        """Fit one table a site: a list, or a mapping from the sites' names.

        `y` gives each site's labels in the same form: −1, None or NaN where unlabelled, and None for a
        site with none. In the columns layout objects are matched by `ids`, again in that form; without
        them, by the index of pandas frames, or else by position.

        `sample_weight` gives the objects' weights in that form too, in the rows layout. With noise, the heaviest are
        trimmed; under `epsilon`, any above 1 counts as 1.

        With `sites`, X is one table of all the sites' rows, and `y` and `sample_weight` have an entry for each row.
        `sites` names X's column of sites, or gives each row's.
        """
        return self._run(X, y, ids, sample_weight, sites)

    def validate(self, X: Any, sample_weight: Any = None, *, sites: Any = None) -> Self:
        """A new estimator that holds this one's model, frozen, at other sites. X is given as to `fit`.

        Its tables are those sites', and its `summary_["validation"]` compares them with this one's.
        """
        check_is_fitted(self)
        if not self._run_model:
            raise InputError("validate needs the rows layout. In columns, predict takes a dict of the sites' tables.")
        frozen = frozen_model(RunSummary.model_validate(self.summary_), self._run_model)
        # The columns to describe come from the summary, and the new sites may then lack some.
        other: Self = clone(self).set_params(describe=None, outcomes=None)
        return other._run(X, None, None, sample_weight, sites, frozen, self._classes)

    @property
    def results_by_site_(self) -> dict[Any, Any]:
        check_is_fitted(self)
        return {name: own.results_ for name, own in zip(self.sites_, self._at_sites, strict=True)}

    @property
    def results_(self) -> Any:
        check_is_fitted(self)
        parts = [own._about_objects() for own in self._at_sites]
        columns = {"site": np.repeat(np.array(self.sites_, object), list(map(len, self.memberships_)))}
        columns |= {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        columns = {name: cells[self._order] for name, cells in columns.items()}
        return results_frame(columns, np.concatenate(self.memberships_)[self._order], self._index)

    def _run(
        self,
        X: Any,
        y: Any,
        ids: Any,
        sample_weight: Any,
        sites: Any,
        frozen: FrozenModel | None = None,
        known_classes: NDArray[Any] | None = None,
    ) -> Self:
        if sites is not None and self.layout == "columns":
            raise InputError("`sites` deals out rows, so it needs the rows layout. In columns, give one table a site.")
        inputs = SiteInputs.of(X, sites)
        data = inputs.tables
        names = inputs.names
        ys = inputs.for_each(y, "y")
        tables = [training_table(data[name], own, str(name)) for name, own in zip(names, ys, strict=True)]
        tables = list(map(weighted_table, tables, inputs.for_each(sample_weight, "sample_weight")))
        if self.epsilon and any(own.weights is not None and own.weights.max() > 1 for own in tables):
            warnings.warn("Under epsilon, a weight above 1 counts as 1. Divide all by a public bound.", stacklevel=2)
        if self.layout == "columns":
            tables = with_ids(tables, data, ids)
        method = method_of(self, precision_of(tables))
        require_tables_fit(tables, method)
        transcripts = Transcripts([table.source for table in tables]) if self.record else None
        with display.progress() if self.verbose else nullcontext() as watch:
            record = transcripts.record if transcripts else None
            fitted = fit_tables(method, {table.source: table for table in tables}, watch, record, frozen)

        clusters = fitted.sites[0].model.clusters
        self.sites_ = names
        classes = class_values(clusters.class_names, tables, ys) if known_classes is None else known_classes
        self._classes = classes
        self._run_model = fitted.model
        self._index, self._order = inputs.index_and_order()
        self.beta_ = np.array(fitted.summary["beta"])
        shared = {name: getattr(self, name) for name in SemiSupervisedFCM().get_params()}
        self._at_sites = [SemiSupervisedFCM(**shared) for _ in names]
        for own, given, table, result in zip(self._at_sites, data.values(), tables, fitted.sites, strict=True):
            record_features(own, given, table)
            own._keep_result(result, classes, index_of(given))
        self._federation = self._at_sites[0]
        if fitted.model:
            self._federation = SemiSupervisedFCM(**shared)
            record_features(self._federation, data[names[0]], tables[0])
            self._federation._keep_model(fitted.model, classes)
        if self.layout == "columns":
            self.readability_ = [own.readability["columns"] for own in fitted.sites if own.readability]
        self._method = method
        self._joint = {str(name): own.joint for name, own in zip(names, fitted.sites, strict=True) if own.joint}
        if transcripts:
            for name, result in zip(names, fitted.sites, strict=True):
                transcripts.arrays[str(name)] |= result.transcript or {}
            self.transcripts_ = transcripts.arrays
        elif hasattr(self, "transcripts_"):
            del self.transcripts_
        self.classes_ = self._at_sites[0].classes_
        self.cluster_classes_ = self._at_sites[0].cluster_classes_
        self.memberships_ = [own.memberships_ for own in self._at_sites]
        self.untypicality_ = [own.untypicality_ for own in self._at_sites] if fitted.model else None
        self.labels_ = [own.labels_ for own in self._at_sites]
        keep_summary(self, fitted.summary)
        return self

    def at_site(self, site: Any) -> SemiSupervisedFCM:
        """What one site learned, by name or place: its centres and memberships, `transform`, `score` and `save`."""
        check_is_fitted(self)
        if site in self.sites_:
            return self._at_sites[self.sites_.index(site)]
        if isinstance(site, Integral) and 0 <= int(site) < len(self.sites_):
            return self._at_sites[int(site)]
        raise InputError(f"There is no site {site!r}. The sites are {listed(self.sites_)}.")

    def predict_proba(self, X: Any, site: Any = None, *, ids: Any = None, fit_offsets: bool = False) -> Floats:
        """Memberships of each class, then of each group that nobody labelled.

        They are under one site's model if it is named, and otherwise under the federation's. In the columns layout
        that takes a dict of tables by site, matched as in `fit`; one table alone is the first site's. The result has
        the first table's objects, then those that each further table adds.

        With `fit_offsets`, X is one new site's objects, whose `offsets` and mix of clusters are fitted first.
        """
        if self._is_by_site(X, site, fit_offsets):
            return self._federation.model_.class_memberships(self._score_jointly(X, ids))
        return self._predictor(site).predict_proba(X, fit_offsets=fit_offsets)

    def predict(self, X: Any, site: Any = None, *, ids: Any = None, fit_offsets: bool = False) -> NDArray[Any]:
        """Classes, or clusters if there were no labels, under the same model as `predict_proba`."""
        if self._is_by_site(X, site, fit_offsets):
            return self._federation._decide(self._score_jointly(X, ids))
        return self._predictor(site).predict(X, fit_offsets=fit_offsets)

    def offsets(self, X: Any, site: Any = None) -> dict[str, float]:
        """What `fit_offsets` takes off each numeric feature of X, in its own units."""
        return self._predictor(site).offsets(X)

    def unlike_training(self, X: Any, site: Any = None) -> list[str]:
        """What `s2cfcm predict` would say of X: unknown categories, other units, offsets or many untypical objects."""
        return self._predictor(site).unlike_training(X)

    def untypicality(self, X: Any, site: Any = None) -> Floats:
        """How untypical each object is, from 0 to 1, under the same model as `predict_proba` has for one table."""
        return self._predictor(site).untypicality(X)

    def _is_by_site(self, X: Any, site: Any, fit_offsets: bool) -> bool:
        """A dict of tables, and not of one table's columns."""
        check_is_fitted(self)
        if not (self._joint and site is None and isinstance(X, Mapping)):
            return False
        by_site = any(name in self.sites_ or np.ndim(table) == 2 for name, table in X.items())
        if by_site and fit_offsets:
            raise InputError("fit_offsets takes one site's table, not a dict of them. Leave it out, or name a site.")
        return by_site

    def _score_jointly(self, X: Mapping[Any, Any], ids: Any) -> Floats:
        """The mean of the memberships at the sites that hold each object."""
        if strangers := [name for name in X if name not in self.sites_]:
            raise InputError(f"There is no site {listed(strangers)}. The sites are {listed(self.sites_)}.")
        tables = [replace(new_objects(self.at_site(name), table), source=str(name)) for name, table in X.items()]
        tables = with_ids(tables, X, ids)
        scored = apply_tables(self._method, {table.source: table for table in tables}, self._joint, self.summary_)
        places: dict[str, int] = {}
        rows = [
            [places.setdefault(name, len(places)) for name in table.ids] for table in tables if table.ids is not None
        ]
        sums = np.zeros((len(places), scored.summary["clusters"]))
        for own, result in zip(rows, scored.sites, strict=True):
            sums[own] += result.memberships
        memberships: Floats = sums / sums.sum(1, keepdims=True)
        return memberships

    def _predictor(self, site: Any) -> SemiSupervisedFCM:
        check_is_fitted(self)
        return self._federation if site is None else self.at_site(site)
