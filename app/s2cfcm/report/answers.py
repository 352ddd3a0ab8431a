"""What a run's report says first, in plain words."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from s2cfcm.report import notes
from s2cfcm.report.page import Answer
from s2cfcm.report.phrases import counted, in_words, number, percent, shortened
from s2cfcm.report.records import HiddenScores, Run, Standing
from s2cfcm.report.run_plots import centre_text
from s2cfcm_site.overview import CLEAR, Overview, Profiles

TRAITS = "what sets it apart (its centre vs all objects)"

_HARDLY_HEARD = 0.5  # of the expected β
_NEARLY_ALL = 0.9
_MOST_REASONS = 3
_LONGEST_NOTE = 600
_NOTABLE = 0.25  # standard deviations from the mean of all


def convergence(run: Run) -> Answer:
    question = "Did it converge?"
    rounds = counted(len(run.history), "round")
    stages = list(dict.fromkeys(entry.stage for entry in run.history))
    ending = f"J ended at {number(run.history[-1].objective, 5)}"
    if run.converged:
        where = f"after the stages {in_words(stages)}" if len(stages) > 1 else "within the tolerance"
        return Answer(question, f"Yes, in {rounds}", f"It settled {where}. {ending}.", "good")
    detail = f"A stage reached max_rounds while it was still moving, and {ending}. Raise max_rounds and run again."
    return Answer(question, f"No, it stopped after {rounds}", detail, "warning")


def traits(profiles: Profiles, clusters: Sequence[int], most: int = 3) -> list[str]:
    """For each cluster, what sets it apart from all objects: `high mass (5,100 vs 4,400), sex = male (98% vs 50%)`."""
    contrasts = profiles.contrasts()
    overall = profiles.overall()

    def trait(cluster: int, feature: int) -> str:
        own, usual = (centre_text(profiles, feature, row[feature]) for row in (profiles.centres[cluster], overall))
        direction = "" if profiles.is_category(feature) else "high " if contrasts[cluster, feature] > 0 else "low "
        return f"{direction}{shortened(profiles.features[feature], 40)} ({own} vs {usual})"

    def phrase(cluster: int) -> str:
        # Of two categories that tell as much, the one that the cluster has reads better than the one that it lacks.
        strengths = abs(contrasts[cluster]) + 1e-3 * contrasts[cluster]
        notable = [k for k in np.argsort(-strengths).tolist() if abs(contrasts[cluster, k]) >= _NOTABLE]
        return ", ".join(trait(cluster, k) for k in _one_a_column(profiles, notable, most))

    return [phrase(cluster) or "close to the mean of all" for cluster in clusters]


def _one_a_column(profiles: Profiles, features: Sequence[int], most: int) -> list[int]:
    first: dict[str, int] = {}
    for feature in features:
        first.setdefault(profiles.column(feature), feature)
    return list(first.values())[:most]


def clusters(run: Run, profiles: Profiles) -> Answer:
    sizes = profiles.sizes
    total = max(sum(sizes), 1)
    classes = list(dict.fromkeys(name for name in profiles.classes if name is not None))
    verdict = counted(len(sizes), "cluster")
    sentences = []
    if classes:
        one_each = len(classes) == len(sizes)
        verdict += ", one for each class" if one_each else f" for {counted(len(classes), 'class', 'classes')}"
        sentences.append(f"The {'classes are' if len(classes) > 1 else 'class is'} {in_words(classes, 10)}.")
        if spare := profiles.classes.count(None):
            sentences.append(f"Nobody labelled {counted(spare, 'cluster')}.")
    if len(sizes) > 1:
        least, most = percent(min(sizes) / total, 0), percent(max(sizes) / total, 0)
        share = f"about {most}" if least == most else f"from {least} to {most}"
        sentences.append(f"Each cluster holds {share} of the {total:,} objects.")
        if profiles.features:
            telling = [profiles.column(k) for k in _one_a_column(profiles, profiles.ranking().tolist(), 3)]
            sentences.append(f"They differ most in {in_words(telling)}.")
    else:
        sentences.append(f"It holds all {counted(total, 'object')}.")
    doubts = [shortened(note, _LONGEST_NOTE) for note in notes.on_the_count(run)[:1] + notes.on_coinciding(run)[:1]]
    return Answer("What are the clusters?", verdict, " ".join(doubts + sentences), "warning" if doubts else "plain")


def gains(run: Run) -> Answer:
    question = "Did the sites gain?"
    standings = dict(zip(run.sites, run.standings, strict=True))
    if all(own.gain is None for own in run.standings):
        return Answer(question, "Not measured", _why_no_gain(run))
    gained = [name for name, own in standings.items() if own.sign > 0]
    lost = [name for name, own in standings.items() if own.sign < 0 and not own.kept_own_model]
    pooled = run.pooled_standing()
    sign = pooled.sign if pooled else 0
    if pooled and sign:
        verdict = f"{'Yes, by' if sign > 0 else 'No, they lost'} {_change(pooled)} on average"
    elif gained or lost:
        verdict = f"{len(gained):,} of {counted(len(run.sites), 'site')} clearly gained"
    else:
        verdict = "No clear difference"

    sentences = [_accuracies(pooled)] if pooled else []
    if gained:
        sentences.append(f"The gain is beyond chance at {in_words(gained, 3)}.")
    if lost:
        sentences.append(f"The shared model does worse than working alone at {in_words(lost, 3)}.")
    if not (sign or gained or lost):
        sentences.append("With this many held-out labels, the differences could be chance.")
    kept = [name for name, own in standings.items() if own.kept_own_model]
    if len(kept) == 1:
        sentences.append(f"Site {shortened(kept[0])} kept its own model.")
    elif kept:
        sentences.append(f"Sites {in_words(kept, 3)} kept their own models.")
    if unknown := [name for name, own in standings.items() if own.gain is None]:
        sentences.append(f"It could not be measured at {in_words(unknown, 3)}.")
    return Answer(question, verdict, " ".join(sentences), _tone(-1 if lost else sign or len(gained)))


def own_gain(run: Run, standing: Standing) -> Answer:
    question = "Did this site gain?"
    if standing.gain is None:
        return Answer(question, "Not measured", _why_no_gain(run))
    detail = _accuracies(standing)
    loss = "No, it lost"
    if standing.kept_own_model:
        detail += " It kept its own model, fitted to its own objects."
        loss = "No, it would have lost"
    verdicts = {1: f"Yes, by {_change(standing)}", 0: "No clear difference", -1: f"{loss} {_change(standing)}"}
    return Answer(question, verdicts[standing.sign], detail, _tone(standing.sign))


def _accuracies(standing: Standing) -> str:
    return (
        f"Accuracy on {counted(standing.tested, 'held-out label')} is {percent(standing.accuracy_together)} together "
        f"and {percent(standing.accuracy_alone)} alone."
    )


def _change(standing: Standing) -> str:
    return f"{100 * abs(standing.gain or 0):.1f} points"


def _tone(sign: int) -> Literal["good", "warning", "plain"]:
    return "good" if sign > 0 else "warning" if sign < 0 else "plain"


def _why_no_gain(run: Run) -> str:
    cause = "this run held none out" if any(run.labelled) else "no site has labels"
    if run.privacy and run.privacy.guaranteed:
        cause = "under a privacy budget no site tells how it does alone"
    return f"Gain is accuracy on a site's held-out labels, together against alone, and {cause}."


def suspects(run: Run) -> Answer:
    question = "Is any site suspect?"
    order = run.least_heard()
    found = [run.sites[site] for site in order if run.standings[site].suspect]
    least = run.standings[order[0]]
    name = shortened(run.sites[order[0]])
    share = f"{percent(least.hearing, 0)} of the weight expected for it"
    if found:
        advice = (
            "Check that its ids name the same objects as theirs. Its features may also just say something else."
            if run.layout == "columns"
            else "Check its columns, units and labels. Its objects may also just be of another kind."
        )
        verdict = f"Yes: {in_words(found, 3)}" if len(found) <= 3 else f"Yes, {len(found):,} sites"
        others = f" They are {in_words(found, 6)}." * (len(found) > 3)
        if reasons := list(notes.reasons(run).items())[:_MOST_REASONS]:
            given = " ".join(f"{shortened(site)}: {shortened(reason, _LONGEST_NOTE)}" for site, reason in reasons)
            return Answer(question, verdict, given + others, "warning")
        why = (
            f"From its peers, {name} gets {share}."
            if least.hearing < _HARDLY_HEARD
            else f"Peers have set {name} aside."
        )
        return Answer(question, verdict, f"{why} {advice}{others}", "warning")
    if len(run.sites) == 2:
        return Answer(question, "Two sites cannot tell", "Each has only one peer to listen to, so β judges nothing.")
    if apart := _apart(run):
        detail = (
            f"Nearly all the objects of {in_words(apart, 3)} are in clusters that "
            "the others hardly use. Unless they are of another kind, check the columns and units there."
        )
        return Answer(question, f"Not by β, but look at {in_words(apart, 3)}", detail, "warning")
    if all(abs(standing.hearing - 1) < 1e-9 for standing in run.standings):
        return Answer(question, "None stands out", "β stayed at its prior, so it says nothing about any site.")
    if least.hearing < _HARDLY_HEARD:
        detail = f"The least heard, {name}, gets {share}, but nothing else points to a fault."
        if run.layout == "columns":
            detail += " A sound site is heard less if it knows other things than its peers."
        return Answer(question, "No", detail)
    return Answer(question, "No", f"Peers listen to every site. The least heard, {name}, gets {share}.", "good")


def _apart(run: Run) -> list[str]:
    """Sites that have clusters to themselves and little else, while the others share theirs. β can miss these."""
    held = np.array(run.sizes)
    own = (held * (held > _NEARLY_ALL * held.sum(0))).sum(1) > _NEARLY_ALL * held.sum(1)
    return [run.sites[site] for site in np.flatnonzero(own)] if own.mean() < 0.5 else []


def hidden_scores(scores: HiddenScores) -> Answer:
    indices = f"adjusted Rand index {number(scores.ari)}, normalised mutual information {number(scores.nmi)}"
    verdict = f"Adjusted Rand index {number(scores.ari)}"
    if scores.accuracy is not None:
        verdict = f"{percent(scores.accuracy)} accurate"
        indices = f"macro F1 {percent(scores.macro_f1)}, {indices}"
    return Answer("How good is it, by the hidden labels?", verdict, f"On unlabelled objects: {indices}.")


def certainty(overview: Overview) -> Answer | None:
    if not overview.unlabelled or len(overview.groups) < 2:
        return None
    objects = counted(overview.unlabelled, "unlabelled object")
    detail = f"These have at least {CLEAR:.0%} of their membership in one {overview.kind}."
    if overview.doubts:
        names = in_words([shortened(doubt.id, 30) for doubt in overview.doubts[:3]])
        detail += f" The least certain, by {'row' if overview.by_row else 'id'}: {names}."
    verdict = f"{100 * overview.clear // overview.unlabelled}% of {objects} are clear-cut"
    return Answer("How sure is it?", verdict, detail)
