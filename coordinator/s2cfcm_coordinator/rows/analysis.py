"""A whole run in the rows layout, under one account of its privacy loss: the fit, and what a study reports of it."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from s2cfcm_common.analysis import choosing, describing
from s2cfcm_common.analysis.context import Context
from s2cfcm_common.analysis.records import ModelFit
from s2cfcm_common.analysis.tabulation import Subject
from s2cfcm_common.mixture.predictor import Predictor
from s2cfcm_common.privacy.accounting import epsilon_of
from s2cfcm_common.protocol.messages import Description
from s2cfcm_common.queries.algorithms import Steps, ask, finished, for_each, together
from s2cfcm_common.queries.describing import Commission, Partition, Typicality
from s2cfcm_coordinator.aggregation import Aggregator
from s2cfcm_coordinator.driver import Algorithm
from s2cfcm_coordinator.plan import Census, Outcome, Plan
from s2cfcm_coordinator.rows import numbering, validation
from s2cfcm_coordinator.rows.algorithm import fit_model
from s2cfcm_coordinator.rows.finishing import Ending, finish
from s2cfcm_coordinator.rows.stability import with_stability
from s2cfcm_coordinator.rows.validation import FrozenModel
from s2cfcm_coordinator.summary import RunSummary

_FIT_SHARE = 0.01  # of a budget, for how well the model fits
_MAX_NOISE = 0.03  # the most noise with which the fit's figures are shown
_VALIDATION_SHARE = 0.85  # of a budget, when there is no fit to pay for


class Analyst:
    """Describes a run's clusters around its last exchange. Any mistake in the settings shows before the fit."""

    def __init__(self, plan: Plan, descriptions: Sequence[Description], aggregator: Aggregator) -> None:
        self._plan = plan
        self._descriptions = descriptions
        self._aggregator = aggregator
        self._commission = choosing.commission_of(plan.method) if plan.method.method == "joint" else Commission()
        offers = {site: own.described for site, own in zip(plan.sites, descriptions, strict=True)}
        self._chosen = choosing.choose(self._commission, offers)

    @property
    def budget_share(self) -> float:
        return describing.budget_share(self._commission) + (_FIT_SHARE if self._commission.table1 else 0)

    def around(
        self,
        last: Steps[Outcome],
        census: Census,
        features: Sequence[Subject],
        partitions: Sequence[Partition],
    ) -> Steps[Outcome]:
        """Run the analysis beside `last`, the exchange in which the sites save their memberships."""
        noise = self._aggregator.noise
        budgeted = bool(self._aggregator.budget)
        context = Context(
            sites=self._plan.sites,
            partitions=tuple(partitions),
            objects=int(census.objects.sum()),
            noise=noise,
            min_support=max(own.min_support for own in self._descriptions),
            budgeted=budgeted,
            classes=census.classes,
            secret_weights=bool(noise) and not budgeted,
        )
        prepared = yield from describing.prepare(context, self._commission, features, self._chosen)
        predictors = [own.predictors[0] for own in partitions]
        outcome, results, model_fit = yield from together(
            last,
            prepared.last_questions(),
            _model_fit(predictors, census.classes) if self._commission.table1 else finished(None),
        )
        assert isinstance(outcome, Outcome)
        return replace(outcome, tables=prepared.tables(results, outcome.sizes), fit=model_fit)


def rows(
    plan: Plan, census: Census, descriptions: Sequence[Description], numbered_as: RunSummary | None = None
) -> Algorithm[Outcome]:
    aggregator = Aggregator(descriptions)
    analyst = Analyst(plan, descriptions, aggregator)
    fitting = fit_model(plan, census, descriptions, aggregator.noise, bool(aggregator.budget))
    fitted = yield from aggregator.run(fitting, scale=1 - analyst.budget_share)
    if not isinstance(fitted, Outcome):
        fitted = yield from aggregator.run(_conclude(analyst, descriptions, *fitted, numbered_as))
    return replace(fitted, privacy=_privacy(plan, descriptions, aggregator))


def validate(
    plan: Plan, census: Census, descriptions: Sequence[Description], frozen: FrozenModel
) -> Algorithm[Outcome]:
    """Apply an earlier run's model to these sites, and compare the results with that run's."""
    aggregator = Aggregator(descriptions)
    analyst = Analyst(plan, descriptions, aggregator)
    census, frozen = yield from aggregator.run(validation.encode(plan, census, descriptions, frozen))
    last = validation.place(plan, census, descriptions, frozen)
    features = choosing.of_features(frozen.features, frozen.variables)
    partition = Partition((frozen.predictor,), groups=frozen.predictor.clusters)
    steps = analyst.around(last, census, features, [partition] * len(plan.sites))
    scale = _VALIDATION_SHARE / (analyst.budget_share + validation.SIZES_SHARE)
    outcome = yield from aggregator.run(steps, scale)
    outcome = validation.compared(outcome, frozen.summary)
    return replace(outcome, privacy=_privacy(plan, descriptions, aggregator))


def _conclude(
    analyst: Analyst,
    descriptions: Sequence[Description],
    census: Census,
    ending: Ending,
    numbered_as: RunSummary | None,
) -> Steps[Outcome]:
    names: tuple[str | None, ...] = ()
    if not census.classes:
        census, ending, names = numbering.renumbered(census, ending, numbered_as)
    features = choosing.of_features(census.features, ending.cohort.variables)
    last = finish(census, descriptions, ending)
    outcome = yield from analyst.around(last, census, features, _partitions(ending))
    return outcome if len(census.classes) > 1 else with_stability(replace(outcome, names=names), ending)


def _partitions(ending: Ending) -> list[Partition]:
    """Each site's. A suspect's objects would be misplaced by the federation's model, so it may use its own."""
    cohort = ending.cohort
    partitions = for_each(lambda own: Partition((own,), ending.chosen.pull, own.clusters), ending.site_predictors)
    if ending.hold_outs and not cohort.budgeted:
        for site in np.flatnonzero(~cohort.included).tolist():
            partitions[site] = replace(partitions[site], hold_outs=(ending.hold_outs[site],))
    return partitions


def _model_fit(predictors: Sequence[Predictor], classes: tuple[str, ...]) -> Steps[ModelFit | None]:
    result = yield from ask(for_each(Typicality, predictors), _FIT_SHARE, classes)
    objects, *sums = result["fit"].tolist()
    if objects * _MAX_NOISE <= result.noise["fit"]:
        return None
    certainty, untypical = np.clip(np.array(sums) / objects, 0, 1).round(2).tolist()
    return ModelFit(certainty=certainty, untypical=untypical)


def _privacy(plan: Plan, descriptions: Sequence[Description], aggregator: Aggregator) -> dict[str, Any]:
    delta = plan.method.model.delta
    return {
        "noise": aggregator.noise,
        "guaranteed": all(own.budget for own in descriptions),
        "epsilon": epsilon_of(aggregator.loss, delta) if aggregator.loss < math.inf else None,
        "delta": delta,
    }
