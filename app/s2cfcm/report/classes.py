"""How well the classes are told apart, on held-out labels and on any that a simulation hid."""

from s2cfcm.report.blocks import Card, ReportTable, Row
from s2cfcm.report.phrases import counted, decimal, number, percent, sentences, shortened
from s2cfcm.report.records import Run

_FEW_LABELS = 100


def told_apart(run: Run) -> Card | None:
    if not (found := run.performance):
        return None
    parts = [
        _basis(run, found.tested),
        f"Always naming the largest class would be right for {percent(found.baseline, 0)}.",
    ]
    rarer = min(found.classes, key=lambda own: own.share)
    if len(found.classes) == 2 and rarer.sensitivity is not None and rarer.specificity is not None:
        parts.append(
            f"For {shortened(rarer.name)}, sensitivity is {percent(rarer.sensitivity, 0)} "
            f"and specificity {percent(rarer.specificity, 0)}."
        )
    if areas := [own.auc for own in found.classes if own.auc is not None]:
        least = decimal(min(areas))
        most = decimal(max(areas))
        parts.append(f"The AUC is {most}." if least == most else f"The classes' AUCs run from {least} to {most}.")
    question = "How well are the classes told apart?"
    verdict = f"{percent(found.accuracy, 0)} accurate"
    if run.is_noisy and found.tested < _FEW_LABELS:
        verdict = f"Roughly {verdict}"
    if found.accuracy <= found.baseline:
        return Card(question, f"{verdict}, no better than the majority", sentences(*parts), "warning")
    return Card(question, verdict, sentences(*parts))


def _basis(run: Run, tested: int) -> str:
    """How many labels the accuracy rests on, and how far to trust it."""
    whose = "" if run.alone else " of the federation"
    if run.is_noisy:
        labels = f"about {counted(min(tested, run.labels or tested), 'held-out label')}"  # noise can overcount them
        caution = "With so few it is rough, and the noise in the counts can make these figures disagree."
    else:
        labels = counted(tested, "held-out label")
        caution = "With so few, it is rough."
    return sentences(f"That is on {labels}{whose}.", caution if tested < _FEW_LABELS else None)


def by_hidden_labels(run: Run) -> Card | None:
    if not (scores := run.scores) or scores.ari is None:
        return None
    indices = f"adjusted Rand index {number(scores.ari)}, normalised mutual information {number(scores.nmi)}"
    verdict = f"Adjusted Rand index {number(scores.ari)}"
    if scores.accuracy is not None:
        verdict = f"{percent(scores.accuracy)} accurate"
        indices = f"macro F1 {percent(scores.macro_f1)}, {indices}"
    return Card("How good is it, by the hidden labels?", verdict, f"On unlabelled objects: {indices}.")


def by_class(run: Run) -> ReportTable | None:
    if not run.performance:
        return None
    rows: list[Row] = [
        [
            shortened(own.name),
            percent(own.share, 0),
            f"{own.tested:,}",
            percent(own.sensitivity, 0),
            percent(own.specificity, 0),
            decimal(own.auc),
        ]
        for own in run.performance.classes
    ]
    note = sentences(
        "On labels that are held out in turn. A dash marks a figure with too few labels.",
        "Accuracy weights each class by its share of the objects, whatever its share of the labels.",
        "Suspect sites' labels do not count." if any(own.suspect for own in run.standings) else None,
    )
    header = ["Class", "Share", "Held out", "Sensitivity", "Specificity", "AUC"]
    return ReportTable("Each class against the rest", header, rows, note)
