"""The whole analysis: `prepare` asks all but its last questions, which can then share a run's last exchange."""

from collections.abc import Sequence
from dataclasses import dataclass

from s2cfcm_common.analysis import choosing, means, table1
from s2cfcm_common.analysis.choosing import Chosen
from s2cfcm_common.analysis.context import Context
from s2cfcm_common.analysis.events import Rates, count_events
from s2cfcm_common.analysis.records import ClusterTables, Finding, OutcomeResult, Table1Row
from s2cfcm_common.analysis.survival import Survival, follow_up
from s2cfcm_common.analysis.tabulation import Subject, Surveyed, survey, tabulate
from s2cfcm_common.arrays import Integers
from s2cfcm_common.notes import Note
from s2cfcm_common.queries.algorithms import Result, Steps, together
from s2cfcm_common.queries.describing import Commission

MAX_CLUSTERS = 100
# Shares of a privacy budget.
_FEATURES = 0.07
_DESCRIBED = 0.05
_OUTCOMES = 0.15
_SURVEY = 0.3  # the part of the last two shares that finds each column's range
# The least that a cluster's scale may be of all the objects'. A rare large value must still count in an outcome.
_MIN_SPREAD = 1 / 16
_MIN_OUTCOME_SPREAD = 1 / 2


def budget_share(commission: Commission) -> float:
    """The share of a budget that the analysis spends."""
    share = 0.0
    if commission.table1:
        share += _FEATURES
    if commission.table1 and commission.describe:
        share += _DESCRIBED
    if commission.outcomes:
        share += _OUTCOMES
    return share


@dataclass(frozen=True)
class Prepared:
    context: Context
    features: Surveyed
    described: Surveyed
    numeric: Surveyed  # the outcomes that are means
    numeric_share: float
    events: list[Rates | Survival]
    order: list[str]  # of the outcomes' columns
    notes: list[Note]

    def last_questions(self) -> Steps[list[Result | None]]:
        return together(
            tabulate(self.context, self.features, table1.WANTED, _FEATURES),
            tabulate(self.context, self.described, table1.WANTED, (1 - _SURVEY) * _DESCRIBED),
            tabulate(self.context, self.numeric, means.wanted(self.context), self.numeric_share),
        )

    def tables(self, results: Sequence[Result | None], sizes: Integers) -> ClusterTables:
        """`results` answer the last questions. `sizes` (sites, clusters) are those that the run shows."""
        rows: list[Table1Row] = []
        for surveyed, result in zip((self.features, self.described), results, strict=False):
            if result:
                by_name = table1.table1(self.context, surveyed, result, sizes.sum(0))
                rows += [row for subject in surveyed.subjects for row in by_name[subject.name]]
        outcomes: list[tuple[str, OutcomeResult]] = [
            (own.definition.endpoint.column, own.outcome(self.context, sizes)) for own in self.events
        ]
        if numeric := results[-1]:
            outcomes += [(own.outcome, own) for own in means.mean_outcomes(self.context, self.numeric, numeric, sizes)]
        outcomes.sort(key=lambda pair: self.order.index(pair[0]))
        findings = [Finding(**vars(note)) for note in self.notes]
        return ClusterTables(table1=rows, outcomes=[outcome for _, outcome in outcomes], findings=findings)


def prepare(context: Context, commission: Commission, features: Sequence[Subject], chosen: Chosen) -> Steps[Prepared]:
    notes = list(chosen.notes)
    if context.clusters > MAX_CLUSTERS:
        if commission.table1 or commission.outcomes:
            notes.append(Note(f"There is no Table 1, and there are no outcomes, for over {MAX_CLUSTERS} clusters."))
        commission = Commission()
        chosen = Chosen()
    features, on_features = choosing.within_limits(features if commission.table1 else ())
    described, on_described = choosing.within_limits(chosen.described if commission.table1 else ())
    notes += on_features + on_described
    of_features, of_described, of_outcomes = yield from together(
        # The fit has already paid a budget for the features' scales.
        survey(context, features, 0 if context.budgeted else _FEATURES, _MIN_SPREAD),
        survey(context, described, _SURVEY * _DESCRIBED, _MIN_SPREAD),
        survey(context, chosen.outcome_columns, _SURVEY * _OUTCOMES, _MIN_OUTCOME_SPREAD),
    )

    columns = {subject.name: subject for subject in of_outcomes.subjects}
    defined = [(own, choosing.definitions(columns[own.column], own)) for own in chosen.outcomes]
    definitions = [definition for _, found in defined for definition in found]
    eventless = [own for own, found in defined if not (found or columns[own.column].has_levels)]
    numeric = [own.column for own in eventless if not own.time]
    notes += [choosing.on_unclear_event(own.column) for own in eventless if own.time]
    share = (1 - _SURVEY) * _OUTCOMES / max(len(definitions) + len(numeric), 1)
    events = yield from together(
        *(
            follow_up(context, own, columns[own.endpoint.time], share)
            if own.endpoint.time
            else count_events(context, own, share)
            for own in definitions
        )
    )
    order = [own.column for own in chosen.outcomes]
    of_means = of_outcomes.only(numeric)
    return Prepared(context, of_features, of_described, of_means, share * len(numeric), events, order, notes)
