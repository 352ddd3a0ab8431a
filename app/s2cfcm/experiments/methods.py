"""The methods that a study can compare, each from a federation's tables to its guesses."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean

import numpy as np

from s2cfcm.experiments.federation import SiteTables, compact
from s2cfcm.simulation.memory import fit_alone, fit_tables
from s2cfcm.summary import Summary
from s2cfcm_common.arrays import Floats, Integers
from s2cfcm_common.errors import InputError
from s2cfcm_common.settings.method import Method
from s2cfcm_site.model import SiteModel
from s2cfcm_site.tables import Coded, Table

_NEIGHBOURS = 10


@dataclass(frozen=True)
class Guess:
    """A group for each of a site's objects. The first groups are the classes named, and the rest have no name."""

    groups: Integers
    classes: tuple[str, ...] = ()

    @classmethod
    def of(cls, model: SiteModel, memberships: Floats) -> "Guess":
        predicted = model.predicted(memberships)
        return cls(predicted.codes, model.clusters.class_names) if predicted else cls(memberships.argmax(1))


@dataclass(frozen=True)
class MethodOutput:
    guesses: list[Guess]  # for each site
    measures: dict[str, float | None] = field(default_factory=dict)
    converged: bool = True
    beta: Floats | None = None
    shared: bool = True  # whether a group with no name is the same group at every site


def fit(name: str, method: Method, federation: SiteTables) -> MethodOutput:
    """Run the method of this name. Any other name is a variant, which `method` describes in full."""
    method = method.model_copy(update={"stability": 0})  # Table 1 stays, since it takes traffic and any budget
    match name:
        case "alone":
            return _alone(_joint(method), federation)
        case "pooled":
            fitted = fit_alone(_joint(method), federation.pool.table)
            found = _spread_out(Guess.of(fitted.sites[0].model, fitted.sites[0].memberships), federation)
            return MethodOutput(found, measures(fitted.summary) | {"bytes": None}, fitted.summary["converged"])
        case "logistic" | "label_spreading" | "kmeans":
            return MethodOutput(_spread_out(_from_scikit_learn(name, method, federation), federation))
        case "joint" | "induced":
            method = method.model_copy(update={"method": name})
        case "fixed_beta":
            method = method.model_copy(update={"model": method.model.model_copy(update={"selectivity": 0.0})})
    fitted = fit_tables(method, federation.tables)
    return federated([Guess.of(site.model, site.memberships) for site in fitted.sites], fitted.summary)


def federated(guesses: list[Guess], summary: Summary) -> MethodOutput:
    return MethodOutput(guesses, measures(summary), summary["converged"], np.array(summary["beta"]))


def measures(summary: Summary) -> dict[str, float | None]:
    validity = {f"validity_{name}": value for name, value in summary["validity"].items()}
    bic = {own["clusters"]: own["bic"] for own in summary["evidence"]}.get(summary["clusters"])
    costs = {"rounds": summary["rounds"], "bytes": summary["bytes"]}
    return {"bic": bic, "found_clusters": summary["clusters"]} | costs | validity


def _joint(method: Method) -> Method:
    return method.model_copy(update={"method": "joint", "table1": False})


def _alone(method: Method, federation: SiteTables) -> MethodOutput:
    tables = list(federation.tables.values())
    if federation.layout == "columns" and (labels := federation.pool.table.labels):
        # The objects are everyone's, so a site alone is fairly given their labels, and lacks only features.
        tables = [
            replace(table, labels=compact(labels.levels, labels.codes[places]), given_labels=None)
            for table, places in zip(tables, federation.pool.places, strict=True)
        ]
    fits = [fit_alone(_within(method, table), table) for table in tables]
    each = [measures(fits[site].summary) for site in federation.scored]
    return MethodOutput(
        [_best_known(fitted.sites[0].model, fitted.sites[0].memberships) for fitted in fits],
        {name: _mean([own.get(name) for own in each]) for name in each[0]} | {"bytes": 0, "bic": None},
        all(fitted.summary["converged"] for fitted in fits),
        shared=False,
    )


def _best_known(model: SiteModel, memberships: Floats) -> Guess:
    """A site alone may know few classes. Its unnamed groups would all count as wrong, and flatter its rivals."""
    if known := model.clusters.class_names:
        return Guess(model.class_memberships(memberships)[:, : len(known)].argmax(1), known)
    return Guess.of(model, memberships)


def _within(method: Method, table: Table) -> Method:
    fits = method.clusters == "auto" or method.clusters <= table.rows
    return method if fits else method.model_copy(update={"clusters": table.rows})


def _mean(values: Sequence[float | None]) -> float | None:
    present = [value for value in values if value is not None]
    return fmean(present) if present else None


def _spread_out(guess: Guess, federation: SiteTables) -> list[Guess]:
    return [Guess(guess.groups[places], guess.classes) for places in federation.pool.places]


def _from_scikit_learn(name: str, method: Method, federation: SiteTables) -> Guess:
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression
    from sklearn.semi_supervised import LabelSpreading

    table = federation.pool.table
    points = _standardised(table)
    labels = table.labels
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        if name == "kmeans":
            count = len(labels.levels) if labels and method.clusters == "auto" else method.clusters
            if count == "auto":
                raise InputError("kmeans cannot choose the number of clusters. Set `clusters`.")
            return Guess(KMeans(count, n_init=10, random_state=method.seed).fit_predict(points))
        if not labels or len(labels.levels) < 2:
            raise InputError(f"{name} needs labels of at least two classes. Give more labels, or compare with kmeans.")
        if name == "logistic":
            known = labels.codes >= 0
            groups = LogisticRegression(max_iter=300).fit(points[known], labels.codes[known]).predict(points)
        else:
            spreading = LabelSpreading(kernel="knn", n_neighbors=min(_NEIGHBOURS, table.rows))
            groups = spreading.fit(points, labels.codes).transduction_
    return Guess(groups, labels.levels)


def _standardised(table: Table) -> Floats:
    """Numbers with mean 0 and variance 1, and missing cells at the mean; categories as indicators."""
    parts = []
    for column in table.columns.values():
        if isinstance(column, Coded):
            indicators = column.codes[:, None] == np.arange(len(column.levels))
            parts.append(indicators.astype(np.float64))
        elif len(present := column[~np.isnan(column)]):
            parts.append(np.nan_to_num((column - present.mean()) / (present.std() or 1.0))[:, None])
    return np.hstack(parts)
