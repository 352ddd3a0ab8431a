"""What a run's report says first, in plain words."""

from collections.abc import Sequence
from statistics import fmean

import numpy as np

from s2cfcm.report.page import Answer
from s2cfcm.report.phrases import counted, in_words, number, percent, shortened
from s2cfcm.report.records import HiddenScores, Run
from s2cfcm.report.run_plots import centre_text
from s2cfcm_site.overview import CLEAR, Overview, Profiles

_LEVEL = 0.0005  # a gain that rounds to nothing
_HARDLY_HEARD = 0.5  # of the expected β
_NEARLY_ALL = 0.9
_NOTABLE = 0.25  # standard deviations from the mean of all


def convergence(run: Run) -> Answer:
    question, rounds = "Did it converge?", counted(len(run.history), "round")
    stages = list(dict.fromkeys(entry.stage for entry in run.history))
    ending = f"J ended at {number(run.history[-1].objective, 5)}"
    if run.converged:
        where = f"in each stage: {in_words(stages)}" if len(stages) > 1 else "within the tolerance"
        return Answer(question, f"Yes, in {rounds}", f"It settled {where}. {ending}.", "good")
    detail = f"A stage reached max_rounds while it was still moving, and {ending}. Raise max_rounds and run again."
    return Answer(question, f"No, it stopped after {rounds}", detail, "warning")


def traits(profiles: Profiles, clusters: Sequence[int], most: int) -> list[str]:
    """For each cluster, the features that set it apart: `high petal length (5.55), 98% island = Dream`."""
    contrasts = profiles.contrasts()

    def trait(cluster: int, feature: int) -> str:
        name = shortened(profiles.features[feature], 40)
        value = centre_text(profiles, feature, profiles.centres[cluster][feature])
        if profiles.is_category(feature):
            return f"{value} {name}"
        return f"{'high' if contrasts[cluster, feature] > 0 else 'low'} {name} ({value})"

    return [
        ", ".join(trait(c, k) for k in np.argsort(-abs(contrasts[c]))[:most] if abs(contrasts[c, k]) >= _NOTABLE)
        for c in clusters
    ]


def clusters(profiles: Profiles) -> Answer:
    sizes, classes = profiles.sizes, list(dict.fromkeys(name for name in profiles.classes if name is not None))
    verdict, total, spare = counted(len(sizes), "cluster"), max(sum(sizes), 1), profiles.classes.count(None)
    if len(classes) == len(sizes):
        verdict += ", one for each class"
    elif classes:
        verdict += f" for {counted(len(classes), 'class', 'classes')}"
    sentences = [f"The {'classes are' if len(classes) > 1 else 'class is'} {in_words(classes, 10)}."] * bool(classes)
    if classes and spare:
        sentences.append(f"Nobody labelled {counted(spare, 'cluster')}.")
    if len(sizes) > 1:
        least, most = percent(min(sizes) / total, 0), percent(max(sizes) / total, 0)
        share = f"about {most}" if least == most else f"from {least} to {most}"
        sentences.append(f"Each cluster holds {share} of the {total:,} objects.")
        if profiles.features:
            telling = [profiles.features[k] for k in profiles.ranking()[:3]]
            sentences.append(f"They differ most in {in_words(telling)}.")
    return Answer("What are the clusters?", verdict, " ".join(sentences) or f"It holds all {total:,} objects.")


def gains(run: Run) -> Answer:
    question = "Did each site gain?"
    known = {name: s.gain for name, s in zip(run.sites, run.standings, strict=True) if s.gain is not None}
    kept = [name for name, standing in zip(run.sites, run.standings, strict=True) if standing.kept_own_model]
    if not known:
        return Answer(question, "Not measured", _why_no_gain(run))
    gained = [name for name, gain in known.items() if gain >= _LEVEL]
    lost = sorted((name for name, gain in known.items() if gain <= -_LEVEL), key=known.__getitem__)
    unknown = [name for name in run.sites if name not in known]
    if len(gained) == len(run.sites):
        verdict = "Yes, both gained" if len(gained) == 2 else f"Yes, all {len(gained):,} gained"
    else:
        verdict = f"{len(gained):,} of {counted(len(known), 'site')}{' measured' * bool(unknown)} gained"
    sentences = ["Held-out accuracy is the same together as alone."] * (not gained and not lost)
    if gained:
        rise = f"{100 * fmean(known[name] for name in gained):.1f} points"
        sentences.append(f"Where held-out accuracy rose, it rose by {rise} on average against working alone.")
    if fell := [name for name in lost if name not in kept]:
        sentences.append(f"The shared model does worse than working alone at {in_words(fell, 3)}.")
    if kept:
        own = "its own model, which does" if len(kept) == 1 else "their own models, which do"
        sentences.append(
            f"{'Site' if len(kept) == 1 else 'Sites'} {in_words(kept, 3)} kept {own} at least as well there."
        )
    sentences += [f"It could not be measured at {in_words(unknown, 3)}."] * bool(unknown)
    return Answer(question, verdict, " ".join(sentences), "warning" if lost else "good" if gained else "plain")


def own_gain(run: Run, site: int) -> Answer:
    question, standing = "Did this site gain?", run.standings[site]
    if standing.gain is None:
        return Answer(question, "Not measured", _why_no_gain(run))
    detail = (
        f"Accuracy on its held-out labels is {percent(standing.accuracy_together)} together and "
        f"{percent(standing.accuracy_alone)} alone."
        + " It kept its own model, so its results come from its data alone."
        * standing.kept_own_model
    )
    if abs(standing.gain) < _LEVEL:
        return Answer(question, "It made no difference", detail)
    change = f"{100 * abs(standing.gain):.1f} points"
    if standing.gain > 0:
        return Answer(question, f"Yes, by {change}", detail, "good")
    return Answer(question, f"No, it {'would have ' * standing.kept_own_model}lost {change}", detail, "warning")


def _why_no_gain(run: Run) -> str:
    cause = "this run held none out" if any(run.labelled) else "no site has labels"
    return f"Gain is accuracy on a site's held-out labels, together against alone, and {cause}."


def suspects(run: Run) -> Answer:
    question = "Is any site suspect?"
    order = run.least_heard()
    found, least = [run.sites[site] for site in order if run.standings[site].suspect], run.standings[order[0]]
    name = shortened(run.sites[order[0]])
    share = f"{percent(least.hearing, 0)} of the weight expected for it"
    if found:
        advice = (
            "Check that its ids name the same objects as theirs. Its features may also just say something else."
            if run.layout == "columns"
            else "Check its columns, units and labels. Its objects may also just be of another kind."
        )
        verdict = f"Yes: {in_words(found, 3)}" if len(found) <= 3 else f"Yes, {len(found):,} sites"
        others = f" The others are {in_words(found[1:])}." * (len(found) > 3)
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
        return Answer(
            question, "No", f"The least heard, {name}, gets only {share}, but nothing else points to a fault."
        )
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
        verdict, indices = f"{percent(scores.accuracy)} accurate", f"macro F1 {percent(scores.macro_f1)}, {indices}"
    return Answer("How good is it, by the hidden labels?", verdict, f"On unlabelled objects: {indices}.")


def certainty(overview: Overview) -> Answer | None:
    if not overview.doubts:
        return None
    first = in_words([shortened(doubt.id, 30) for doubt in overview.doubts[:3]])
    objects = counted(overview.unlabelled, "unlabelled object")
    return Answer(
        "How sure is it, and what should be labelled next?",
        f"{100 * overview.clear // max(overview.unlabelled, 1)}% of {objects} are clear-cut",
        f"These have at least {CLEAR:.0%} of their membership in one group. The least certain, by id: {first}.",
    )
