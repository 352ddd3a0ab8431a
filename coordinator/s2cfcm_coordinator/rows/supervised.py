"""A fit with labels: the pooled classes, their shares, and a model for each family of sites that needs its own."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from s2cfcm_common.arrays import Floats, Integers
from s2cfcm_common.mixture.em import Mixture
from s2cfcm_common.mixture.predictor import Predictor
from s2cfcm_common.queries.algorithms import Step, Steps, together
from s2cfcm_common.queries.classes import HoldOut
from s2cfcm_coordinator.plan import Census
from s2cfcm_coordinator.rows import findings
from s2cfcm_coordinator.rows.calibration import Calibration, brier_score, calibrate, predictors
from s2cfcm_coordinator.rows.cohort import STEP_SHARE, Cohort
from s2cfcm_coordinator.rows.collaborating import converge
from s2cfcm_coordinator.rows.finishing import Ending
from s2cfcm_coordinator.rows.labelled import Classified, classify
from s2cfcm_coordinator.rows.pooling import Candidate, descend, one_cluster
from s2cfcm_coordinator.rows.screening import Suspicion, hold_out
from s2cfcm_coordinator.rows.shares import estimated_prevalence, label_strata, stated_prevalence


@dataclass(frozen=True)
class _Model:
    found: Classified
    chosen: Candidate
    calibration: Calibration

    def predictors(self, mixtures: list[Mixture], offsets: Floats | None) -> list[Predictor]:
        return predictors(self.found, self.chosen, mixtures, offsets, self.calibration)

    def hold_out(self) -> HoldOut:
        regression = self.found.regression
        return hold_out(self.chosen, regression.inverse_root if regression and self.calibration.weight else None)


def with_labels(everyone: Cohort, census: Census, overall: Mixture) -> Steps[Ending]:
    found = yield from classify(everyone, overall)
    chosen, calibration = yield from calibrate(found)
    (cohort, chosen, views), strata = yield from together(
        converge(found.cohort, census, chosen, "refit" if found.suspicions else "pool"),
        label_strata(found.cohort, chosen),
    )
    prevalence = stated_prevalence(everyone, cohort.classes)
    # Suspect sites, unlabelled groups and labels chosen by their margin would all pass for other shares.
    if prevalence is None and not (found.suspicions or strata or chosen.mixture.clusters > len(cohort.classes)):
        offsets = chosen.effects.offsets
        shift = 0 if offsets is None else np.average(offsets, 0, np.where(cohort.included, cohort.sizes, 0))
        prevalence = estimated_prevalence(found.labels, overall, overall.centres[0] - shift)
    pooled = _Model(found, chosen, replace(calibration, prevalence=prevalence))
    site_predictors = pooled.predictors(views.mixtures, chosen.effects.offsets)
    hold_outs = [pooled.hold_out()] * cohort.sites

    families = [_vouched_for(sites, found.suspicions) for sites in views.families]
    can_part = not cohort.budgeted and chosen.mixture.clusters == len(cohort.classes)
    models = yield from _unreported(together(*(_family_model(pooled, sites) for sites in families if can_part)))
    apart = []
    for sites, model in zip(families, models, strict=False):
        if model:
            effects = model.chosen.effects
            own = model.predictors(effects.mixtures(model.chosen.mixture, cohort.sites), effects.offsets)
            held = model.hold_out()
            for site in sites.tolist():
                site_predictors[site] = own[site]
                hold_outs[site] = held
                apart.append(site)
    if strata:
        hold_outs = [replace(held, strata=(own,)) for held, own in zip(hold_outs, strata, strict=True)]
    return Ending(
        replace(cohort, included=cohort.included | np.isin(np.arange(cohort.sites), apart)),
        chosen,
        views,
        found.suspicions,
        predictor=pooled.predictors([chosen.mixture], None)[0],
        site_predictors=site_predictors,
        cells=found.cells,
        hold_outs=hold_outs,
        notes=(
            *findings.on_families(cohort, families, apart),
            *findings.on_dropped_classes(everyone.classes, cohort.classes),
            *findings.on_prevalence(cohort, prevalence),
            *findings.on_active_labels(bool(strata)),
        ),
    )


def _vouched_for(family: Integers, suspicions: Sequence[Suspicion]) -> Integers:
    """Return the family without its sites whose labels are suspect, if those are a minority."""
    trusted = np.setdiff1d(family, [own.site for own in suspicions if own.of_labels])
    return trusted if 2 * len(trusted) > len(family) else family


def _family_model(pooled: _Model, sites: Integers) -> Steps[_Model | None]:
    """Fit a model to one family. None if the pooled model does better on the family's held-out labels."""
    cohort = pooled.found.cohort.only(sites)
    overall = yield from one_cluster(cohort)
    found = yield from classify(cohort, overall, pooled.chosen)
    chosen, calibration = yield from calibrate(found)
    (chosen,), own_score, pooled_score = yield from together(
        descend(cohort, [chosen], "pool", cohort.plan.method.max_rounds, STEP_SHARE),
        brier_score(found, chosen, calibration),
        brier_score(replace(pooled.found, cohort=cohort), pooled.chosen, pooled.calibration),
    )
    if pooled_score < own_score:
        return None
    return _Model(found, chosen, replace(calibration, prevalence=pooled.calibration.prevalence))


def _unreported(steps: Steps[list[_Model | None]]) -> Steps[list[_Model | None]]:
    """Run the steps without reporting their J, since the history is that of the whole federation."""
    results = None
    while True:
        try:
            action = steps.send(results)
        except StopIteration as end:
            returned: list[_Model | None] = end.value
            return returned
        results = None if isinstance(action, Step) else (yield action)
