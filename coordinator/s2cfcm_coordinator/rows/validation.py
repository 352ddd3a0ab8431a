"""An earlier run's model, frozen, at other sites: do its clusters, their profiles and their outcomes recur?"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import logit

from s2cfcm_common.analysis.comparisons import Z95, Contrasts, chi_squared, heterogeneity
from s2cfcm_common.analysis.records import (
    ExternalValidation,
    Finding,
    FitPair,
    HypothesisTest,
    OutcomeAgreement,
    OutcomeResult,
    ProfileAgreement,
    SharePair,
    Table1Row,
)
from s2cfcm_common.analysis.suppression import whole_counts
from s2cfcm_common.arrays import Integers
from s2cfcm_common.errors import InputError
from s2cfcm_common.features import Feature, Variable
from s2cfcm_common.mixture.predictor import Predictor, mixture_profiles
from s2cfcm_common.names import caseless, listed
from s2cfcm_common.notes import Note
from s2cfcm_common.protocol.messages import Clusters, Description
from s2cfcm_common.queries.algorithms import Step, Steps, ask
from s2cfcm_common.queries.fitting import Finish
from s2cfcm_common.queries.preparing import Encode
from s2cfcm_common.settings.method import Method
from s2cfcm_common.shared_scale import unit_factors
from s2cfcm_coordinator.plan import Census, Outcome, Plan, site_notes
from s2cfcm_coordinator.rows.algorithm import MAX_SAMPLE
from s2cfcm_coordinator.rows.contrasts import site_nmi
from s2cfcm_coordinator.summary import RunSummary

SIZES_SHARE = 0.03  # of a budget
_MIN_CELLS = 10  # to judge a column by
_MIN_FEATURES = 3  # for a correlation
_LOW_CORRELATION = 0.5
_MORE_UNTYPICAL = 0.1  # of the objects
_SIGNIFICANCE = 0.05


@dataclass(frozen=True)
class FrozenModel:
    summary: RunSummary
    features: tuple[Feature, ...]
    variables: tuple[Variable, ...]
    classes: tuple[str, ...]
    predictor: Predictor

    def inherited_by(self, method: Method) -> Method:
        """Return the method with the model's features, and that run's columns and subgroup unless it gives its own."""
        earlier = self.summary.chosen("describe", "outcomes", "classes", "categories", "subgroup")
        given = set(method.model_dump(include=set(earlier), exclude_defaults=True))
        given |= method.model_fields_set & {"subgroup"}  # an empty one asks for all objects
        inherited = Method.model_validate({"layout": "rows", **earlier})
        changes = {key: getattr(inherited, key) for key in earlier if key not in given}
        method = method.model_copy(update=changes | {"features": [feature.name for feature in self.features]})
        if used := [name for name in method.features if caseless(name) in map(caseless, method.described)]:
            raise InputError(f"apply: the model clusters on {listed(used)}. Drop it from `describe` and `outcomes`.")
        return method


def encode(
    plan: Plan, census: Census, descriptions: Sequence[Description], frozen: FrozenModel
) -> Steps[tuple[Census, FrozenModel]]:
    """Put the sites' columns on the model's scale."""
    frozen, notes = _at_these_sites(plan, descriptions, frozen)
    budgeted = any(own.budget for own in descriptions)
    share = 1.0 if budgeted else min(MAX_SAMPLE / census.objects.sum(), 1.0)
    encoded = yield from ask(Encode(frozen.variables, frozen.features, share), 0)
    yield Step("apply", {}, True, np.zeros(len(plan.sites)))
    placed = f"the objects with {' and '.join(plan.method.subgroup)}" if plan.method.subgroup else "these objects"
    first = Note(f"Nothing was fitted: the model of run {frozen.summary.run} placed {placed}.", "validation")
    every = first, *notes, *census.notes, *site_notes(plan, encoded.notes)
    return replace(census, classes=frozen.classes, features=frozen.features, notes=every), frozen


def place(plan: Plan, census: Census, descriptions: Sequence[Description], frozen: FrozenModel) -> Steps[Outcome]:
    """The sites keep their memberships. Their labels have no say."""
    query = Finish(frozen.predictor, 0.0, (), suspect=False, detailed=False)
    result = yield from ask(query, SIZES_SHARE, frozen.classes)
    min_support = max(own.min_support for own in descriptions)
    noisy = np.where(result["site_sizes"] < min_support - 1e-6, 0, result["site_sizes"])
    sizes = whole_counts(noisy, census.objects, result.noise["site_sizes"])
    sizes = whole_counts(np.where(sizes < min_support, 0.0, sizes), census.objects, 0)
    sites = len(plan.sites)
    summary = frozen.summary
    return Outcome(
        census=census,
        clusters=Clusters(frozen.classes, np.arange(frozen.predictor.clusters)),
        converged=True,
        beta=np.zeros((sites, sites)),
        influence=np.zeros(sites),
        expected_influence=np.zeros(sites),
        sizes=sizes,
        centres=mixture_profiles(frozen.features, frozen.variables, frozen.predictor.mixture),
        chosen=summary.model | {"applied": summary.model.get("applied", summary.run)},
        variables=frozen.variables,
        predictor=frozen.predictor,
        site_nmi=site_nmi(sizes),
        names=tuple(summary.cluster_names),
        subgroup=plan.method.subgroup,
    )


def compared(outcome: Outcome, original: RunSummary) -> Outcome:
    sizes = np.array([np.sum(original.sizes, 0), outcome.sizes.sum(0)])
    shares = (sizes / np.maximum(sizes.sum(1, keepdims=True), 1)).T.tolist()
    tables = outcome.tables
    found = ExternalValidation(
        run=original.run,
        name=original.name,
        sites=original.sites,
        shares=[SharePair(cluster=cluster, original=old, here=new) for cluster, (old, new) in enumerate(shares)],
        shares_test=_same_shares(sizes),
        profiles=[_same_profile(cluster, original.table1, tables.table1) for cluster in range(len(shares))],
        fit=FitPair(original=original.fit, here=outcome.fit),
        agreement=list(_same_outcomes(original.outcomes, tables.outcomes)),
        table1=original.table1,
        outcomes=original.outcomes,
    )
    findings = [Finding(kind="validation", severity="warning", text=text) for text in _doubts(found)]
    return replace(outcome, validation=found, tables=tables.with_findings(findings))


def _at_these_sites(
    plan: Plan, descriptions: Sequence[Description], frozen: FrozenModel
) -> tuple[FrozenModel, list[Note]]:
    """As in a fit, a measurement that is constant at a site stands for a missing one."""
    notes = [
        Note("It took part in the fit, so it does not test the model.", "validation", "warning", site)
        for site in plan.sites
        if site in frozen.summary.sites and len(frozen.summary.sites) > 1
    ]
    numbers = {caseless(own.name): own for own in frozen.variables if own.is_number}
    known = {caseless(own.name): replace(own, support=1 << 40) for own in frozen.features}
    placeholders: dict[str, set[float]] = {}
    for site, description in zip(plan.sites, descriptions, strict=True):
        for feature in description.features:
            if not (variable := numbers.get(caseless(feature.name))) or feature.support < _MIN_CELLS:
                continue
            name = variable.name
            value = feature.mean
            if unit_factors({0: known[caseless(name)], 1: feature}):
                notes.append(Note(f"{name!r} seems to be in other units than in the model.", "units", "warning", site))
            if not (feature.variance or variable.ordinal):
                placeholders.setdefault(name, set()).add(value)
                text = f"Always {value:g}, so that value counts as missing at these sites: {name!r}."
                notes.append(Note(text, site=site))
    variables = tuple(_without(own, placeholders.get(own.name, set())) for own in frozen.variables)
    return replace(frozen, variables=variables), notes


def _without(variable: Variable, placeholders: set[float]) -> Variable:
    if not (placeholders and variable.is_number):
        return variable
    return replace(variable, special=tuple(sorted({*variable.special, *placeholders})))


def _same_shares(sizes: Integers) -> HypothesisTest | None:
    """Pearson's test of two rows of counts."""
    sizes = sizes[:, sizes.sum(0) > 0]
    if not sizes.sum(1).all():
        return None
    expected = np.outer(sizes.sum(1), sizes.sum(0)) / sizes.sum()
    return chi_squared("chi-squared", float(((sizes - expected) ** 2 / expected).sum()), sizes.shape[1] - 1)


def _same_profile(cluster: int, original: Sequence[Table1Row], here: Sequence[Table1Row]) -> ProfileAgreement:
    """The correlation of the cluster's standardised differences. A column's first level adds nothing to its others."""

    def differences(rows: Sequence[Table1Row]) -> dict[tuple[str, str], float]:
        own = [row for row in rows if row.cluster == cluster and row.role == "feature"]
        firsts = {row.variable: row.level for row in reversed(own)}
        return {
            (caseless(row.variable), row.level or ""): row.smd
            for row in own
            if row.smd is not None and (row.level is None or row.level != firsts[row.variable])
        }

    old = differences(original)
    new = differences(here)
    pairs = np.array([(old[key], new[key]) for key in old if key in new]).reshape(-1, 2)
    # About 0 and not about their mean, since a cluster that is high in everything has a profile too.
    lengths = np.linalg.norm(pairs, axis=0).prod()
    known = len(pairs) >= _MIN_FEATURES and lengths > 0
    return ProfileAgreement(cluster=cluster, correlation=float(pairs.prod(1).sum() / lengths) if known else None)


def _same_outcomes(original: Sequence[OutcomeResult], here: Sequence[OutcomeResult]) -> Iterator[OutcomeAgreement]:
    earlier = {(caseless(own.outcome), own.kind, own.level): own for own in original}
    for own in here:
        old = earlier.get((caseless(own.outcome), own.kind, own.level))
        if old and (test := heterogeneity([_contrasts(old), _contrasts(own)])):
            yield OutcomeAgreement(outcome=own.outcome, name="Wald", statistic=test.statistic, df=test.df, p=test.p)


def _contrasts(outcome: OutcomeResult) -> Contrasts:
    """From the intervals: means as they are, rates as log odds, and hazard ratios as logarithms."""
    figures = np.array([(own.estimate, own.low, own.high) for own in outcome.clusters], np.float64)
    with np.errstate(divide="ignore", invalid="ignore"):
        estimates, low, high = {"mean": np.positive, "rate": logit, "survival": np.log}[outcome.kind](figures).T
        variances = ((high - low) / (2 * Z95)) ** 2
    if outcome.reference is not None:
        # Every ratio shares the reference's own error.
        shared = 1 / (outcome.clusters[outcome.reference].events or math.inf)
        shared = min(shared, np.nanmin(variances, initial=math.inf) / 2)
        variances -= shared
        variances[outcome.reference] = shared
    return Contrasts.independent(estimates, variances, np.isfinite(estimates) & np.isfinite(variances))


def _doubts(found: ExternalValidation) -> Iterator[str]:
    if absent := [own.cluster for own in found.shares if not own.here]:
        yield f"Too few objects here, or none, fall into cluster {_joined(absent)}."
    measured = [(own.cluster, own.correlation) for own in found.profiles if own.correlation is not None]
    if unlike := [cluster for cluster, correlation in measured if correlation < _LOW_CORRELATION]:
        yield f"Other features set cluster {_joined(unlike)} apart here than in the original run."
    old = found.fit.original
    new = found.fit.here
    if old and new and new.untypical > old.untypical + _MORE_UNTYPICAL:
        yield (
            f"The model fits these sites worse: {new.untypical:.0%} of their objects are untypical of every cluster, "
            f"against {old.untypical:.0%} in the original run. Compare the two Table 1s for other units or offsets."
        )
    if differing := [own.outcome for own in found.agreement if own.p < _SIGNIFICANCE]:
        yield f"The clusters' differences in {listed(differing)} are not those of the original run (p < 0.05)."


def _joined(clusters: Sequence[int]) -> str:
    return ", ".join(map(str, clusters))
