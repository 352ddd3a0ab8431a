"""Outcomes by cluster, and how an earlier run's clusters fare at other sites."""

from collections.abc import Sequence

from s2cfcm.report.blocks import Axis, Bar, Card, Cell, ReportTable, Row
from s2cfcm.report.clusters import largest
from s2cfcm.report.phrases import compact, decimal, in_words, number, p_value, percent, sentences, shortened, unbroken
from s2cfcm.report.records import Run
from s2cfcm_common.analysis.records import (
    ClusterEstimate,
    ExternalValidation,
    Heterogeneity,
    HypothesisTest,
    OutcomeResult,
)

_LEVEL = 0.05
_MAX_POINTS = 5
_ESTIMATES = {"rate": "Rate", "mean": "Mean", "survival": "Hazard ratio"}


def title(outcome: OutcomeResult) -> str:
    name = shortened(outcome.outcome)
    if outcome.kind == "survival":
        return f"{name} (time to event)"
    return name if outcome.level is None or " = " in name else f"{name} = {shortened(outcome.level, 40)}"


def how_they_differ(run: Run) -> Card:
    question = "How do their outcomes differ?"
    if not run.outcomes and run.settings.get("outcomes"):
        return Card(question, "Not compared", "The notes say why.")
    if not run.outcomes:
        return Card(
            question, "No outcomes were named", "List columns under the setting “outcomes” to compare them by cluster."
        )
    level = _LEVEL / len(run.outcomes)
    ranked = sorted(run.outcomes, key=lambda own: _p(own.adjusted_test or own.test))
    clear = [shortened(own.outcome) for own in ranked if _p(own.adjusted_test or own.test) < level]
    caveat = "These are associations, not effects."
    if len(ranked) > 1:
        caveat += f" With {len(ranked)} outcomes, a difference counts as clear if p is below {number(level, 2)}."
    verdict = f"Clearly in {in_words(clear, 3)}" if clear else "No clear difference"
    if not any(own.test or own.adjusted_test for own in ranked):
        verdict = "Too few objects or events to tell"
    return Card(question, verdict, caveat=caveat, points=[_contrast(run, own, level) for own in ranked[:_MAX_POINTS]])


def _contrast(run: Run, outcome: OutcomeResult, level: float) -> str:
    known = sorted((own for own in outcome.clusters if own.estimate is not None), key=lambda own: own.estimate or 0)
    if len(known) < 2:
        return f"{title(outcome)}: too few objects or events to compare."
    least, most = (f"{_write(outcome, own.estimate)} in {run.names[int(own.cluster)]}" for own in (known[0], known[-1]))
    text = f"{title(outcome)}: {_ESTIMATES[outcome.kind].lower()} from {least} to {most}"
    if test := outcome.adjusted_test or outcome.test:
        text += f" ({p_value(test.p)}{', allowing for site' if outcome.adjusted_test else ''})"
    only_between = outcome.adjusted_test and _p(outcome.test) < level <= _p(outcome.adjusted_test)
    return sentences(
        f"{text}.",
        "The sites' differences may explain it." if only_between else None,
        "The pattern differs between sites." if _p(outcome.heterogeneity) < level else None,
    )


def by_cluster(run: Run, outcome: OutcomeResult) -> ReportTable:
    survival = outcome.kind == "survival"
    entries = outcome.clusters if survival else [*outcome.clusters, outcome.overall]
    estimate = f"{_ESTIMATES[outcome.kind]} (95% CI)"
    columns: dict[str, Row] = {
        "Cluster": [*run.names, "All"][: len(entries)],
        "Objects": [number(own.n) for own in entries],
    }
    if outcome.kind != "mean":
        columns["Events"] = [number(own.events) for own in entries]
    columns[estimate] = [" ".join(_estimate(outcome, own)) for own in entries]
    stratified = ", stratified by site" if outcome.by_site else ""
    note = sentences(
        f"Hazard ratios are against {run.names[outcome.reference or 0]}{stratified}." if survival else None,
        _stated("Difference between clusters", outcome.test),
        _stated("Within sites", outcome.adjusted_test),
    )
    axis = Axis(
        estimate,
        len(columns) - 1,
        reference=1 if survival else outcome.overall.estimate,
        logarithmic=survival,
        key="" if survival else f"The dashed line is the {outcome.kind} of all.",
        write=lambda value: number(value) if outcome.kind != "rate" else f"{number(100 * value)}%",
    )
    bars = [_bar(own, survival) for own in entries]
    return ReportTable(
        title(outcome), list(columns), list(zip(*columns.values(), strict=True)), note, axis=axis, bars=bars
    )


def by_site(run: Run, outcome: OutcomeResult) -> ReportTable | None:
    if not outcome.by_site:
        return None
    groups = [(shortened(own.site), own.clusters) for own in outcome.by_site]
    note = _stated("Heterogeneity between sites", outcome.heterogeneity)
    return _side_by_side(run, outcome, f"{title(outcome)}, by site", groups, note, folded=True)


def _side_by_side(
    run: Run,
    outcome: OutcomeResult,
    heading: str,
    groups: Sequence[tuple[str, Sequence[ClusterEstimate]]],
    note: str | None,
    folded: bool = False,
) -> ReportTable:
    shown = largest(run.totals)
    rows: list[Row] = []
    for name, entries in groups:
        texts = (_estimate(outcome, entries[k]) for k in shown)
        rows.append([name, *(Cell(text, interval) for text, *interval in texts)])
    note = sentences(f"{_ESTIMATES[outcome.kind]}s with 95% intervals. A dash marks too few objects or events.", note)
    return ReportTable(heading, ["Where", *(run.names[k] for k in shown)], rows, note, folded=folded)


def recurrence(run: Run, validation: ExternalValidation) -> Card:
    """The coordinator's warnings decide, and the figures follow them."""
    doubts = run.warnings("validation")
    points = list(doubts)
    if known := [own.correlation for own in validation.profiles if own.correlation is not None]:
        span = " to ".join(dict.fromkeys(map(decimal, (min(known), max(known)))))
        points.append(f"Profiles correlate with the original's by {span}.")
    if (here := validation.fit.here) and (original := validation.fit.original):
        points.append(f"{here.untypical:.0%} of objects fit badly, against {original.untypical:.0%} originally.")
    other_shares = _p(validation.shares_test) < _LEVEL
    if test := validation.shares_test:
        points.append(
            f"The clusters' shares {'differ' if other_shares else 'do not clearly differ'} ({p_value(test.p)})."
        )
    if alike := [own.outcome for own in validation.agreement if own.p >= _LEVEL]:
        points.append(f"Their differences in {in_words(alike)} are compatible with the original's.")
    question = "Do the clusters hold here?"
    detail = f"The model found at {in_words(validation.sites)} was applied unchanged."
    if doubts:
        return Card(question, "There are doubts", detail, "warning", points, doubts)
    if not known:
        return Card(question, "Too little to compare", detail, points=points)
    verdict = "Yes, but in other proportions" if other_shares else "Nothing contradicts them"
    return Card(question, verdict, detail, "good", points)


def beside_the_original(run: Run) -> list[ReportTable]:
    """The clusters, and then each outcome."""
    return [_shares(run, run.validation), *_contrasts(run, run.validation)] if run.validation else []


def _shares(run: Run, validation: ExternalValidation) -> ReportTable:
    rows: list[Row] = [
        [run.names[own.cluster], percent(own.original, 0), percent(own.here, 0), decimal(profile.correlation)]
        for own, profile in zip(validation.shares, validation.profiles, strict=True)
    ]
    note = sentences(
        _stated("Difference in shares", validation.shares_test),
        "The correlation is of a cluster's standardised differences over the features, originally and here. One model "
        "assigns the objects in both, so a high one is expected, and outcomes are the stricter test.",
    )
    return ReportTable(
        "Clusters, originally and here",
        ["Cluster", "Original share", "Share here", "Profile correlation"],
        rows,
        note,
        axis=Axis("Share", 2, write=lambda x: percent(x, 0), covers=[0], key="The ring is the original share."),
        bars=[Bar(own.here, before=own.original, series=own.cluster) for own in validation.shares],
    )


def _contrasts(run: Run, validation: ExternalValidation) -> list[ReportTable]:
    originals = {own.outcome: own for own in validation.outcomes}
    tests = {own.outcome: own for own in validation.agreement}
    return [
        _side_by_side(
            run,
            own,
            f"{title(own)}, originally and here",
            [("Originally", originals[own.outcome].clusters), ("Here", own.clusters)],
            _stated("Change in the clusters' contrasts", tests.get(own.outcome)),
        )
        for own in run.outcomes
        if own.outcome in originals
    ]


def _write(outcome: OutcomeResult, value: float | None) -> str:
    if outcome.kind != "mean":
        return percent(value) if outcome.kind == "rate" else decimal(value)
    widths = [own.high - own.low for own in outcome.clusters if own.low is not None and own.high is not None]
    return compact(value, min(widths, default=None))


def _estimate(outcome: OutcomeResult, own: ClusterEstimate) -> list[str]:
    """The figure, and any interval."""
    if own.low is None:
        is_reference = own.cluster == outcome.reference and outcome.kind == "survival" and own.estimate
        return ["1", "(reference)"] if is_reference else [_write(outcome, own.estimate)]
    low, high = (_write(outcome, end).removesuffix("%") for end in (own.low, own.high))
    return [_write(outcome, own.estimate), unbroken(f"({low} to {high})")]


def _bar(own: ClusterEstimate, logarithmic: bool) -> Bar | None:
    series = -1 if own.cluster == "all" else own.cluster
    bar = None if own.estimate is None else Bar(own.estimate, own.low, own.high, series=series)
    return None if bar and logarithmic and min(bar.ends) <= 0 else bar


def _stated(subject: str, test: HypothesisTest | None) -> str | None:
    if not test:
        return None
    inconsistency = f", I² = {percent(test.i2, 0)}" if isinstance(test, Heterogeneity) else ""
    return f"{subject}: {p_value(test.p)}{inconsistency} ({test.name})."


def _p(test: HypothesisTest | None) -> float:
    """A test that could not be made shows nothing."""
    return test.p if test else 1
