"""Without labels: are there groups, how many, how stable are they, and are they just the sites?"""

from collections.abc import Sequence

import numpy as np

from s2cfcm.report.blocks import Axis, Bar, Card, ReportTable, Row, Tone
from s2cfcm.report.clusters import Trait
from s2cfcm.report.phrases import counted, decimal, in_words, number, percent, sentences, shortened
from s2cfcm.report.records import Run

_STRONG_EVIDENCE = 10  # a difference in BIC, after Kass and Raftery (1995)
_AMPLE_EVIDENCE = 100  # their scale takes the model to be right, and real groups are never quite Gaussian
_STABLE = 0.75  # Jaccard indices, after Hennig (2008)
_DOUBTFUL = 0.6
_LOW_AGREEMENT = 0.65  # an adjusted Rand index: poor recovery, after Steinley (2004)
_PARTLY_SITES = 0.2  # normalised mutual information
LARGELY_SITES = 0.4


def any_groups(run: Run) -> Card:
    question = "Are there distinct groups?"
    bics = {entry.clusters: entry.bic for entry in run.evidence}
    several = [bic for count, bic in bics.items() if count > 1]
    caveat = "The noise of a privacy budget can hide real groups." if run.privacy and run.privacy.guaranteed else ""
    if len(run.totals) == 1 and "clusters" not in run.settings:
        detail = f"The {sum(run.totals):,} objects are best described as one population, so there is one cluster."
        return Card(
            question, "None were found", detail, "warning", covers=_saying(run, "no distinct groups"), caveat=caveat
        )
    if 1 not in bics or not several:
        return Card(question, "Not tested", "This run did not compare its clusters with a single population.")
    margin = bics[1] - min(several)
    if margin <= 0:
        detail = "One population fits the data better than any clusters, so these may be arbitrary slices of it."
        return Card(question, "There may be none", detail, "warning", caveat=caveat)
    detail = (
        f"Several clusters fit the data better than one: their BIC is lower by {number(margin, 2)}. "
        f"A difference of {_STRONG_EVIDENCE} counts as strong."
    )
    if margin < _STRONG_EVIDENCE:
        return Card(question, "The evidence is weak", detail, "warning", caveat=caveat)
    if margin < _AMPLE_EVIDENCE:
        caveat = "One population that is skewed, or a gradient from mild to severe, can also give a margin this small."
        return Card(question, "Probably", detail, caveat=caveat)
    return Card(question, "Yes, by strong evidence", detail, "good")


def how_many(run: Run, traits: Sequence[Trait]) -> Card:
    count = len(run.totals)
    total = max(sum(run.totals), 1)
    classes = list(dict.fromkeys(name for name in run.cluster_classes if name is not None))
    verdict = counted(count, "cluster")
    parts = []
    if classes:
        verdict += (
            ", one for each class" if len(classes) == count else f" for {counted(len(classes), 'class', 'classes')}"
        )
        parts.append(f"The {'classes are' if len(classes) > 1 else 'class is'} {in_words(classes, 10)}.")
        if spare := run.cluster_classes.count(None):
            parts.append(f"Nobody labelled {counted(spare, 'cluster')}.")
    elif not run.applied:
        verdict += ", as was asked for" if "clusters" in run.settings else ", chosen from the data"
    if count > 1:
        least, most = (percent(size / total, 0) for size in (min(run.totals), max(run.totals)))
        share = f"about {most}" if least == most else f"from {least} to {most}"
        parts.append(f"Each holds {share} of the {total:,} objects.")
        if columns := list(dict.fromkeys(trait.column for trait in traits)):
            parts.append(f"They differ most in {in_words(columns[:3])}.")
    rivals = sorted((entry for entry in run.evidence if entry.clusters != count), key=lambda entry: entry.bic)
    doubts = run.warnings("clusters")
    own_bic = next((entry.bic for entry in run.evidence if entry.clusters == count), None)
    if rivals and own_bic is not None and not doubts and abs(rivals[0].bic - own_bic) < _STRONG_EVIDENCE:
        parts.append(f"{counted(rivals[0].clusters, 'cluster')} would fit about as well.")
    question = "What are the clusters?" if classes or run.applied else "How many are there?"
    return Card(question, verdict, sentences(*doubts, *parts), "warning" if doubts else "plain", covers=doubts)


def how_stable(run: Run) -> Card:
    question = "How stable are they?"
    indices = dict(zip(run.names, run.stability or (), strict=False))
    if not indices or not run.resampling:
        return Card(question, "Not measured", "This run did not look for the clusters again in resamples of the data.")
    span = " to ".join(dict.fromkeys(map(decimal, (min(indices.values()), max(indices.values())))))
    parts = [
        f"Found again in {counted(run.resampling.resamples, 'resample')}, the clusters overlap with the originals "
        f"by {span} (Jaccard index; {_STABLE} or more is stable)."
    ]
    weak = [name for name, index in indices.items() if index < _STABLE]
    verdict = "Every cluster is stable"
    tone: Tone = "good"
    if weak:
        verdict = f"{len(weak):,} of {len(indices):,} {'is' if len(weak) == 1 else 'are'} not stable"
        parts.append(f"Do not rely on {in_words(weak)}.")
        tone = "warning"
    if without := _without_site(run):
        site = min(without, key=without.__getitem__)
        parts.append(
            f"With any one site left out, they agree with the originals by at least {decimal(without[site])} "
            "(adjusted Rand index)."
        )
        if without[site] < _LOW_AGREEMENT and not weak:
            verdict = f"Stable, but they depend on {shortened(site)}"
            tone = "warning"
    return Card(question, verdict, sentences(*parts), tone, covers=run.warnings("stability") if weak else ())


def just_the_sites(run: Run) -> Card | None:
    if run.site_nmi is None:
        return None
    held = np.array(run.sizes)
    from_site = held / np.maximum(held.sum(0), 1)
    site_shares = held.sum(1) / max(held.sum(), 1)
    site, cluster = np.unravel_index(np.argmax(from_site - site_shares[:, None]), held.shape)
    detail = (
        f"The most lopsided, {run.names[cluster]}, draws {from_site[site, cluster]:.0%} of its objects from "
        f"{shortened(run.sites[site])}, which holds {site_shares[site]:.0%} of all. Clusters and sites overlap by "
        f"{run.site_nmi:.2f}, where 1 would make them the same (normalised mutual information)."
    )
    question = "Are they just the sites?"
    if run.site_nmi >= LARGELY_SITES:
        detail += " Unless the sites hold different kinds of object, the clusters may only reflect how each measures."
        return Card(question, "Largely, yes", detail, "warning", covers=_saying(run, "coincide with the sites"))
    if run.site_nmi >= _PARTLY_SITES:
        return Card(question, "In part", detail, "warning")
    return Card(question, "No", detail, "good")


def evidence(run: Run) -> ReportTable | None:
    if len(run.evidence) < 2:
        return None
    best = min(entry.bic for entry in run.evidence)
    used = len(run.totals)
    rows: list[Row] = [
        [f"{own.clusters} (this result)" if own.clusters == used else str(own.clusters), decimal(own.bic - best, 1)]
        for own in run.evidence
    ]
    return ReportTable(
        "Fit by number of clusters",
        ["Clusters", "BIC above the best"],
        rows,
        f"Lower is a better fit, allowing for the model's size. A difference of {_STRONG_EVIDENCE} is strong.",
        axis=Axis("BIC above the best", 1, filled=True),
        bars=[Bar(own.bic - best, series=0 if own.clusters == used else -1) for own in run.evidence],
    )


def stability(run: Run) -> ReportTable | None:
    if not run.stability or not run.resampling:
        return None
    rows: list[Row] = [
        [name, decimal(index), _reading(index)] for name, index in zip(run.names, run.stability, strict=True)
    ]
    return ReportTable(
        "Stability of each cluster",
        ["Cluster", "Jaccard index", "Reading"],
        rows,
        f"A cluster's mean overlap with its counterpart in {counted(run.resampling.resamples, 'resample')}, "
        f"from 0 to 1. From {_STABLE} it counts as stable.",
        axis=Axis("Jaccard index", 1, filled=True, reference=_STABLE, covers=[1]),
        bars=[Bar(index, series=k) for k, index in enumerate(run.stability)],
    )


def without_each_site(run: Run) -> ReportTable | None:
    if not (without := _without_site(run)):
        return None
    return ReportTable(
        "Leaving out one site",
        ["Without", "Agreement"],
        [[shortened(site), decimal(index)] for site, index in without.items()],
        "The adjusted Rand index of the clusters found without a site against this result: 1 is the same, 0 is chance.",
        axis=Axis("Adjusted Rand index", 1, filled=True, covers=[1]),
        bars=[Bar(max(index, 0), series=-1) for index in without.values()],
    )


def _saying(run: Run, words: str) -> list[str]:
    return [note for note in run.warnings() if words in note]


def _without_site(run: Run) -> dict[str, float]:
    entries = run.resampling.without_site if run.resampling else []
    return {own.site: own.agreement for own in entries if own.agreement is not None}


def _reading(index: float) -> str:
    if index >= _STABLE:
        return "stable"
    return "doubtful" if index >= _DOUBTFUL else "unstable"
