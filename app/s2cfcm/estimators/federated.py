"""A whole federation in one process."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from s2cfcm.estimators.joint import class_values, decide, method_of, precision_of
from s2cfcm.simulation.memory import fit_tables
from s2cfcm_common.arrays import Floats
from s2cfcm_common.errors import InputError
from s2cfcm_common.settings.method import Clusters, Init, Layout, Metric, Peers
from s2cfcm_site.tables import Table, table_from_data


class S2CFCM(BaseEstimator):  # type: ignore[misc]
    """Semi-supervised collaborative fuzzy c-means, by the same rounds and rules as a deployment.

    The parameters are the settings of the same names; `tol` is `tolerance`.

    Attributes
    ----------
    beta_ : (n_sites, n_sites), how much each row's site listens to each peer
    memberships_ : for each site, (n_samples, n_clusters)
    labels_ : for each site, its objects' classes, or their clusters if there were no labels
    classes_, cluster_classes_ : as in `SemiSupervisedFCM`
    history_ : one entry a round, as in `summary.json`
    sites_, objective_, n_iter_, converged_, summary_
    """

    def __init__(
        self,
        layout: Layout = "rows",
        n_clusters: Clusters = "auto",
        *,
        method: str = "joint",
        init: Init = "mountain",
        prototypes: int | None = None,
        supervision: float | None = None,
        label_noise: float | None = None,
        fuzziness: float | None = None,
        self_trust: float = 0.3,
        selectivity: float | None = None,
        max_influence: float = 2.0,
        peers: Peers | None = None,
        metric: Metric | None = None,
        shrinkage: float | None = None,
        min_support: float = 3.0,
        tol: float = 1e-4,
        max_rounds: int = 200,
        random_state: Any = 0,
    ) -> None:
        self.layout, self.n_clusters, self.method = layout, n_clusters, method
        self.init, self.prototypes = init, prototypes
        self.supervision, self.label_noise, self.fuzziness = supervision, label_noise, fuzziness
        self.self_trust, self.selectivity, self.max_influence = self_trust, selectivity, max_influence
        self.peers, self.metric, self.shrinkage, self.min_support = peers, metric, shrinkage, min_support
        self.tol, self.max_rounds, self.random_state = tol, max_rounds, random_state

    def fit(self, X: Sequence[Any] | Mapping[str, Any], y: Any = None, ids: Any = None) -> Self:
        """Fit one table a site: a list, or a mapping from the sites' names.

        `y` gives each site's labels in the same form: −1 where unlabelled, None for a site with none.
        In the columns layout objects are matched by `ids`, again in that form; without them, by the
        index of pandas frames, or else by position.
        """
        if not isinstance(X, Mapping | list | tuple) or not X:
            raise InputError("X must be a list with one table for each site. For one table, use SemiSupervisedFCM.")
        data = dict(X) if isinstance(X, Mapping) else {f"site{k}": table for k, table in enumerate(X)}
        names = list(data)
        ys = _for_each_site(names, y, "y")
        tables = [table_from_data(data[name], own, name) for name, own in zip(names, ys, strict=True)]
        if self.layout == "columns":
            if ids is None and all(hasattr(frame, "iloc") for frame in data.values()):
                ids = [frame.index for frame in data.values()]
            if ids is None and len({table.rows for table in tables}) > 1:
                raise InputError("The sites' tables differ in length, so rows cannot match by position. Give ids.")
            tables = list(map(_with_ids, tables, _for_each_site(names, ids, "ids")))

        fitted = fit_tables(method_of(self, tables), dict(zip(map(str, names), tables, strict=True)))
        self.sites_, self.models_ = names, [site.model for site in fitted.sites]
        self.classes_, self.cluster_classes_ = (
            class_values(self.models_[0], tables, ys),
            self.models_[0].clusters.classes,
        )
        self.memberships_ = [site.memberships for site in fitted.sites]
        self.labels_ = [decide(site.model, self.classes_, site.memberships) for site in fitted.sites]
        self.summary_, self.history_ = fitted.summary, fitted.summary["history"]
        self.beta_, self.converged_ = np.array(fitted.summary["beta"]), fitted.summary["converged"]
        self.objective_, self.n_iter_ = self.history_[-1]["objective"], len(self.history_)
        return self

    def predict_proba(self, X: Any, site: int | str = 0) -> Floats:
        """Memberships of each class under one site's model, then of each group that nobody labelled."""
        place, memberships = self._place(X, site)
        return self.models_[place].class_memberships(memberships)

    def predict(self, X: Any, site: int | str = 0) -> NDArray[Any]:
        """Classes under one site's model, or clusters if there were no labels."""
        place, memberships = self._place(X, site)
        return decide(self.models_[place], self.classes_, memberships)

    def _place(self, X: Any, site: int | str) -> tuple[int, Floats]:
        check_is_fitted(self)
        if site not in self.sites_ and site not in range(len(self.sites_)):
            raise InputError(f"There is no site {site!r}. The sites are {self.sites_}.")
        place, table = site if isinstance(site, int) else self.sites_.index(site), table_from_data(X)
        if not hasattr(X, "columns") and len(table.columns) != (expected := len(self.models_[place].features)):
            raise InputError(f"X has {len(table.columns)} features, but site {site!r} had {expected}.")
        return place, self.models_[place].place(table, precision_of([table]))


def _for_each_site(names: Sequence[str], given: Any, what: str) -> list[Any]:
    if given is None or (isinstance(given, Mapping) and given.keys() <= set(names)):
        return [(given or {}).get(name) for name in names]
    if isinstance(given, Mapping) or len(given) != len(names):
        raise InputError(f"{what} needs one entry for each of the sites {list(names)}, with None where there is none.")
    return list(given)


def _with_ids(table: Table, ids: Any) -> Table:
    texts = pl.int_range(table.rows, eager=True).cast(pl.String) if ids is None else pl.Series(list(map(str, ids)))
    if len(texts) != table.rows or texts.n_unique() != table.rows:
        raise InputError(
            f"{table.source} has {table.rows:,} rows but {texts.n_unique():,} distinct ids. Give one each."
        )
    return replace(table, ids=texts)
