"""A paper's methods paragraph, written from what a run was asked for and what it did."""

from s2cfcm.report.phrases import counted, in_words, number, sentences
from s2cfcm.report.privacy import loss
from s2cfcm.report.records import Run

_MAX_NAMES = 30
_COVARIANCES = {
    "mahalanobis": "one full covariance matrix for all clusters",
    "diagonal": "one diagonal covariance matrix for all clusters",
    "euclidean": "one spherical covariance for all clusters",
    "cluster_diagonal": "a diagonal covariance matrix for each cluster",
    "cluster_mahalanobis": "a full covariance matrix for each cluster",
}


def methods(run: Run) -> list[str]:
    """In three parts: the clusters, their description, and privacy."""
    return [
        sentences(_data(run), _application(run) if run.applied else _model(run), _sites(run), _stability(run)),
        sentences(_description(run), _outcomes(run)),
        sentences(
            _privacy(run),
            f"The analysis used {sentences('s2cfcm', run.version)}, with seed {run.settings.get('seed', 0)}.",
        ),
    ]


def _data(run: Run) -> str:
    where = f"at {counted(len(run.sites), 'site')} ({in_words(run.sites, _MAX_NAMES)})"
    if run.alone and not run.applied:
        where = "in one table"
    features = list(dict.fromkeys(name.partition(" = ")[0] for name in run.features))
    unused = {column.name for column in run.columns if column.kind == "unused"}
    used = [name for name in features if name not in unused]
    return sentences(
        f"We analysed {counted(sum(run.totals), 'record')} {where}.",
        f"Only records with {in_words(run.settings['subgroup'], _MAX_NAMES)} were included."
        if run.settings.get("subgroup")
        else None,
        f"Of these, {run.labels:,} had a known class." if run.labels else None,
        "The sites held different variables of the same records, matched by pseudonym."
        if run.layout == "columns"
        else None,
        f"Clusters were based on {counted(len(used), 'variable')}: {in_words(used, _MAX_NAMES)}." if used else None,
    )


def _model(run: Run) -> str:
    count = len(run.totals)
    if run.method == "induced":
        return (
            f"Each site fitted {counted(count, 'cluster')} by collaborative fuzzy c-means, with missing values at "
            "their variable's centre."
        )
    covariance = _COVARIANCES.get(str(run.model.get("metric")), "a shared covariance matrix")
    logarithms = [column.name for column in run.columns if column.kind == "logarithmic"]
    tried = [entry.clusters for entry in run.evidence]
    if "clusters" in run.settings:
        choice = f"The number of clusters was fixed at {count}."
    elif tried:
        choice = (
            f"The number of clusters, {count}, was chosen from {min(tried)} to {max(tried)} by a modified Bayesian "
            "information criterion."
        )
    else:
        choice = "The known classes determined the number of clusters." if run.has_classes else ""
    return sentences(
        f"We fitted a {'semi-supervised ' if run.has_classes else ''}finite mixture model by expectation–maximisation,",
        f"with {covariance}{' at each site' if run.layout == 'columns' else ''}.",
        f"Skewed variables were modelled on a log scale ({in_words(logarithms, _MAX_NAMES)})." if logarithms else None,
        "Missing values were marginalised out of the likelihood, assuming them missing at random."
        if run.columns
        else None,
        choice,
        "Memberships were blended with those of a ridge discriminant." if run.model.get("prototypes", 1) != 1 else None,
        None if run.converged else "The fit was stopped before it had converged.",
        "Each record was assigned to the cluster of its highest membership.",
        "Accuracy was estimated on labels held out in turn." if run.performance else None,
    )


def _application(run: Run) -> str:
    where = f"at {in_words(run.validation.sites, _MAX_NAMES)}" if run.validation else "earlier"
    return sentences(
        f"The model of {counted(len(run.totals), 'cluster')} that had been fitted {where} was applied without "
        "refitting, and each record was assigned to the cluster of its highest membership.",
        "We compared the clusters' shares, profiles and fit with the original's." if run.validation else None,
    )


def _sites(run: Run) -> str:
    suspects = [site for site, own in zip(run.sites, run.standings, strict=True) if own.suspect]
    return sentences(
        "Site-specific offsets of numeric variables were estimated and removed."
        if any(own.removed for own in run.differences)
        else None,
        f"Because of disagreement with the other sites, the fit gave little or no weight to {in_words(suspects)}."
        if suspects
        else None,
    )


def _stability(run: Run) -> str | None:
    if not (run.resampling and run.stability):
        return None
    return sentences(
        f"Stability was assessed by each cluster's mean Jaccard index (Hennig, 2007) over {run.resampling.resamples:,} "
        "refits to resamples, drawn from a summary of the data in many small groups.",
        "Each site was likewise left out in turn." if run.resampling.without_site else None,
    )


def _description(run: Run) -> str | None:
    if not run.table1:
        return None
    described = list(dict.fromkeys(row.variable for row in run.table1 if row.role != "feature"))
    return sentences(
        "Clusters were described from observed values only, with quartiles interpolated from histograms, and compared "
        "by standardised mean differences.",
        "Extreme values were clipped before noise was added." if run.privacy and run.privacy.noise else None,
        f"Further variables were described but not clustered on: {in_words(described, _MAX_NAMES)}."
        if described
        else None,
    )


def _outcomes(run: Run) -> str | None:
    if not run.outcomes:
        return None
    parts = ["Outcomes played no part in the clustering."]
    strata = " stratified by site" if any(own.by_site for own in run.outcomes) else ""
    ways = {
        "rate": "rates with Wilson intervals",
        "mean": "means with Student's intervals",
        "survival": f"Kaplan–Meier curves on a grid of times, and hazard ratios from a Cox model{strata}",
    }
    for kind, way in ways.items():
        if outcomes := [own for own in run.outcomes if own.kind == kind]:
            names = in_words([own.outcome for own in outcomes], _MAX_NAMES)
            tests = dict.fromkeys(test.name for own in outcomes for test in (own.test, own.adjusted_test) if test)
            parts.append(f"For {names} we estimated {way}" + (f" (tests: {'; '.join(tests)})." if tests else "."))
    if any(own.heterogeneity for own in run.outcomes):
        parts.append("Heterogeneity between sites was tested by Cochran's Q.")
    parts.append("Intervals are 95%. Neither they nor the p-values allow for uncertainty in the clusters.")
    return sentences(*parts)


def _privacy(run: Run) -> str | None:
    if run.alone and not (run.privacy and run.privacy.epsilon):
        return None
    if run.layout == "columns":
        return "No site sent its variables' values: the sites exchanged evidence on each record's cluster."
    if not run.privacy or run.privacy.epsilon is None:
        return "Sites shared aggregate statistics and no records, without added noise."
    support = run.settings.get("model", {}).get("min_support", 3)
    covered = "" if run.has_own_budget else " at the sites that set a budget"
    return sentences(
        "Sites shared no records, but aggregate statistics with added noise, for which the intervals allow."
        if run.outcomes
        else "Sites shared no records, but aggregate statistics with added noise.",
        f"Counts below {number(support)} were suppressed." if support > 1 else None,
        f"The analysis was differentially private{covered}, with {loss(run.privacy.epsilon, run.privacy.delta)}."
        if run.privacy.guaranteed
        else "No formal guarantee of differential privacy is claimed.",
    )
