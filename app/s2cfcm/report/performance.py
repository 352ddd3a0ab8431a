"""How well the classes are told apart on held-out labels, for the terminal and the report."""

from s2cfcm.report.page import Answer
from s2cfcm.report.phrases import MISSING, counted, percent, shortened
from s2cfcm.report.records import Performance, Run


def headline(found: Performance) -> str:
    labels = counted(found.tested, "held-out label")
    return f"Accuracy on {labels}: {percent(found.accuracy, 0)}, against {percent(found.baseline, 0)} for the majority"


def answer(run: Run) -> Answer | None:
    if not (found := run.performance):
        return None
    whose = " of the federation" if len(run.sites) > 1 else ""
    sentences = [
        f"That is on {counted(found.tested, 'held-out label')}{whose}.",
        f"Always naming the largest class would be right for {percent(found.baseline, 0)}.",
    ]
    rarer = min(found.classes, key=lambda own: own.share)
    areas = [own.auc for own in found.classes if own.auc is not None]
    if len(found.classes) == 2 and rarer.sensitivity is not None and rarer.specificity is not None:
        sentences.append(
            f"For {shortened(rarer.name)}, sensitivity is {percent(rarer.sensitivity, 0)} "
            f"and specificity {percent(rarer.specificity, 0)}."
        )
    if areas:
        least, most = _area(min(areas)), _area(max(areas))
        sentences.append(f"The AUC is {most}." if least == most else f"The classes' AUCs run from {least} to {most}.")
    verdict = f"{percent(found.accuracy, 0)} accurate"
    question = "How well are the classes told apart?"
    if found.accuracy <= found.baseline:
        return Answer(question, f"{verdict}, no better than the majority", " ".join(sentences), "warning")
    return Answer(question, verdict, " ".join(sentences))


def meaning(run: Run) -> str:
    sentences = [
        "Each class against the rest, on labels that are held out in turn.",
        "Accuracy weights each class by its share of the objects, whatever its share of the labels.",
        "A figure is left out where there are too few labels.",
    ]
    if any(own.suspect for own in run.standings):
        sentences.append("Suspect sites' labels do not count.")
    if run.privacy and (run.privacy.noise or run.privacy.guaranteed):
        sentences.append("The counts behind all of them carry noise.")
    return " ".join(sentences)


def by_class(found: Performance, most: int) -> tuple[list[str], list[list[str]]]:
    """A table's header and rows, for the `most` largest classes."""
    by_share = sorted(range(len(found.classes)), key=lambda code: -found.classes[code].share)
    shown = [found.classes[code] for code in sorted(by_share[:most])]
    rows = [
        [
            shortened(own.name),
            percent(own.share, 0),
            f"{own.tested:,}",
            percent(own.sensitivity, 0),
            percent(own.specificity, 0),
            _area(own.auc),
        ]
        for own in shown
    ]
    return ["class", "share", "held out", "sensitivity", "specificity", "AUC"], rows


def _area(auc: float | None) -> str:
    return MISSING if auc is None else f"{auc:.2f}"
