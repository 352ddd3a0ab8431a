"""The sites: what each gained, whether any is suspect, the weights that they give each other, and how they differ."""

from collections.abc import Collection, Sequence
from urllib.parse import quote

import numpy as np

from s2cfcm.report.blocks import Axis, Bar, Card, Cell, ReportTable, Row, Tone
from s2cfcm.report.phrases import (
    MISSING,
    counted,
    decimal,
    in_words,
    number,
    percent,
    points,
    sentences,
    shortened,
    signed,
)
from s2cfcm.report.records import Run, SiteStanding
from s2cfcm_coordinator.summary import DifferenceEntry

FEW_SITES = 12  # up to this many keep their own order

_LOW_WEIGHT = 0.5  # of the expected β
_NEARLY_ALL = 0.9
_MAX_REASONS = 3
_TONES: dict[int, Tone] = {1: "good", 0: "plain", -1: "warning"}


def in_order(run: Run) -> Sequence[int]:
    return run.by_weight() if len(run.sites) > FEW_SITES else range(len(run.sites))


def gains(run: Run) -> Card:
    question = "Did the sites gain?"
    standings = dict(zip(run.sites, run.standings, strict=True))
    if all(own.gain is None for own in run.standings):
        return Card(question, "Not measured", _why_no_gain(run))
    gained = [name for name, own in standings.items() if own.sign > 0]
    lost = [name for name, own in standings.items() if own.sign < 0 and not own.kept_own_model]
    kept = [name for name, own in standings.items() if own.kept_own_model]
    unknown = [name for name, own in standings.items() if own.gain is None]
    pooled = run.pooled_standing()
    sign = pooled.sign if pooled else 0
    if pooled and sign:
        verdict = f"{'Yes, by' if sign > 0 else 'No, they lost'} {_change(pooled)} on average"
    elif gained or lost:
        verdict = f"{len(gained):,} of {counted(len(run.sites), 'site')} clearly gained"
    else:
        verdict = "No clear difference"
    detail = sentences(
        _accuracies(pooled) if pooled else None,
        f"The gain is beyond chance at {in_words(gained, 3)}." if gained else None,
        f"The shared model does worse than working alone at {in_words(lost, 3)}." if lost else None,
        None if sign or gained or lost else "With this few held-out labels, the differences could be chance.",
        f"A site that kept its own model counts as unchanged: {in_words(kept, 3)}." if kept else None,
        f"It could not be measured at {in_words(unknown, 3)}." if unknown else None,
    )
    tone = _TONES[sign]
    if lost:
        tone = "warning"
    elif gained and not sign:
        tone = "good"
    return Card(question, verdict, detail, tone)


def own_gain(run: Run, standing: SiteStanding) -> Card:
    question = "Did this site gain?"
    if standing.gain is None:
        return Card(question, "Not measured", _why_no_gain(run))
    detail = _accuracies(standing)
    loss = "No, it lost"
    if standing.kept_own_model:
        detail += " It kept its own model, fitted to its own objects."
        loss = "No, it would have lost"
    verdicts = {1: f"Yes, by {_change(standing)}", 0: "No clear difference", -1: f"{loss} {_change(standing)}"}
    return Card(question, verdicts[standing.sign], detail, _TONES[standing.sign])


def suspects(run: Run) -> Card:
    question = "Is any site suspect?"
    order = run.by_weight()
    if found := [site for site in order if run.standings[site].suspect]:
        names = in_words([run.sites[site] for site in found], _MAX_REASONS)
        first, *others = (_reason(run, site) for site in found[:_MAX_REASONS])
        return Card(question, f"Yes: {names}", first, "warning", others, [first, *others])
    if len(run.sites) == 2:
        return Card(question, "Two sites cannot tell", "It takes a third to say which of two that differ is at fault.")
    if apart := _apart(run):
        detail = (
            f"Nearly all the objects of {in_words(apart, 3)} are in clusters that the others hardly use. "
            "Unless they are of another kind, check the columns and units there."
        )
        return Card(question, f"None was set aside, but look at {in_words(apart, 3)}", detail, "warning")
    if all(abs(standing.relative_weight - 1) < 1e-9 for standing in run.standings):
        return Card(
            question, "None stands out", "The weights (β) kept their starting values, so they single out no site."
        )
    least = run.standings[order[0]]
    name = shortened(run.sites[order[0]])
    detail = f"The lowest weight is that of {name}: {least.relative_weight:.0%} of what would be expected."
    if least.relative_weight < _LOW_WEIGHT:
        detail += " Nothing else points to a fault, and a sound site gets less if its data differ from its peers'."
        return Card(question, "No", detail)
    return Card(question, "No", "None disagrees with the others enough to be set aside.", "good")


def listing(run: Run, linked: Collection[str] = ()) -> ReportTable | None:
    """`linked` names the sites whose own reports lie beside the page."""
    if run.alone:
        return None
    order = in_order(run)
    columns: dict[str, Row] = {
        "Site": [_named(run, site, linked) for site in order],
        "Objects": [f"{run.objects[site]:,}" for site in order],
        "Labelled": [f"{run.labelled[site]:,}" if run.labels else MISSING for site in order],
        "Weight from peers": [percent(run.standings[site].relative_weight, 0) for site in order if len(run.sites) > 2]
        or [MISSING],
    }
    note = sentences(
        "A weight of 100% is what a site would be expected to get, and near 0% it is ignored."
        if len(run.sites) > 2
        else None,
        "The sites with the least come first." if len(run.sites) > FEW_SITES else None,
        "Each name opens the site's own report." if linked else None,
    )
    return ReportTable.of_columns("Who took part", columns, note)


def accuracies(run: Run) -> ReportTable | None:
    order = [site for site in in_order(run) if run.standings[site].accuracy_together is not None]
    if run.alone or not order:
        return None
    shown = [run.standings[site] for site in order]
    columns: dict[str, Row] = {
        "Site": [_named(run, site) for site in order],
        "Held out": [f"{own.tested:,}" for own in shown],
        "Alone": [percent(own.accuracy_alone) for own in shown],
        "Together": [percent(own.accuracy_together) for own in shown],
        "Gain": [points(own.gain) for own in shown],
        "Contribution": [points(own.contribution) for own in shown],
    }
    compared = any(own.accuracy_alone is not None for own in shown)
    gives = any(own.contribution is not None for own in shown)
    note = sentences(
        "Together (dot) is the shared model's accuracy, which is rough where there are few labels.",
        "Alone (ring) is that of the site's own model, and the gain is in points." if compared else None,
        "Contribution is how many points the site adds to its peers' accuracy." if gives else None,
        "A site that kept its own model ends with its accuracy alone."
        if any(o.kept_own_model for o in shown)
        else None,
    )
    return ReportTable.of_columns(
        "Accuracy on held-out labels",
        columns,
        note,
        axis=Axis("Accuracy: alone (ring) and together (dot)", 3 if compared else 2, write=lambda x: percent(x, 0)),
        bars=[
            Bar(own.accuracy_together or 0, before=own.accuracy_alone, series=1 if (own.gain or 0) < 0 else 0)
            for own in shown
        ],
    )


def hidden_scores(run: Run) -> ReportTable | None:
    if run.alone or not run.scores or not run.scores.by_site:
        return None
    scores = run.scores.by_site
    columns: dict[str, Row] = {
        "Site": list(map(shortened, scores)),
        "Accuracy": [percent(own.get("accuracy")) for own in scores.values()],
        "Macro F1": [percent(own.get("macro_f1")) for own in scores.values()],
        "ARI": [decimal(own.get("ari"), 3) for own in scores.values()],
        "NMI": [decimal(own.get("nmi"), 3) for own in scores.values()],
    }
    note = "Of the model that each site ends with. ARI and NMI compare groupings: 1 is the same, and 0 chance."
    return ReportTable.of_columns("Scores on the hidden labels", columns, note)


def beta(run: Run, most: int = FEW_SITES) -> ReportTable:
    order = in_order(run)[:most]
    names = [shortened(run.sites[site], 30) for site in order]
    weights = np.array([run.beta[site] for site in order])[:, order]
    shades = (-weights / (weights.max() or 1)).tolist()
    places = len(str(len(run.sites))) + 1
    rows: list[Row] = [
        [
            name,
            *(MISSING if i == j else Cell(decimal(weight, places), shade=shades[i][j]) for j, weight in enumerate(row)),
        ]
        for i, (name, row) in enumerate(zip(names, weights.tolist(), strict=True))
    ]
    note = sentences(
        "Each row's site shares a weight of 1, called β, among its peers, and gives more to those that agree with it. "
        "A pale column is a site that gets little weight: it may be at fault, or sound and different.",
        f"These are the {most} of {len(run.sites):,} sites that get the least weight."
        if len(run.sites) > most
        else None,
    )
    return ReportTable("The weight (β) that each site gives to its peers", ["Site", *names], rows, note)


def differences(run: Run) -> ReportTable | None:
    """Other units come first, since only the user can mend them."""
    if not run.differences:
        return None
    order = sorted(run.differences, key=lambda own: (not own.factor, -abs(own.deviations)))
    rows: list[Row] = [
        [shortened(own.site), shortened(own.feature), signed(own.offset, 2), signed(own.deviations, 2), _status(own)]
        for own in order
    ]
    note = (
        "How far a column runs above or below the federation's at one site, in its own units and in standard "
        "deviations. What the site's mix of clusters does not explain is removed, so that it is not taken for a group."
    )
    header = ["Site", "Column", "Offset", "In SDs", "Treatment"]
    return ReportTable("Columns that differ at a site", header, rows, note, text_columns=2, first=8)


def _named(run: Run, site: int, linked: Collection[str] = ()) -> Cell:
    name = run.sites[site]
    link = f"sites/{quote(name)}/report.html" if name in linked else ""
    return Cell(shortened(name), flags=run.standings[site].flags, link=link)


def _reason(run: Run, site: int) -> str:
    name = run.sites[site]
    if given := [note for note in run.warnings("suspect") if note.startswith(f"{name}: ")]:
        return given[0]
    own = run.standings[site]
    share = percent(own.relative_weight, 0)
    advice = (
        "that its ids name the same objects as theirs" if run.layout == "columns" else "its columns, units and labels"
    )
    return sentences(
        f"{shortened(name)}: It disagrees with its peers, who give it {share} of its expected weight.",
        None if own.gain is None else _accuracies(own),
        f"Check {advice}.",
    )


def _apart(run: Run) -> list[str]:
    """Sites that have clusters to themselves and little else, while the others share theirs. β can miss these."""
    held = np.array(run.sizes)
    dominates = held > _NEARLY_ALL * held.sum(0)  # (sites, clusters)
    is_apart = held.sum(1, where=dominates) > _NEARLY_ALL * held.sum(1)
    return [run.sites[site] for site in np.flatnonzero(is_apart)] if is_apart.mean() < 0.5 else []


def _accuracies(standing: SiteStanding) -> str:
    return (
        f"Accuracy on {counted(standing.tested, 'held-out label')} is {percent(standing.accuracy_together)} together "
        f"and {percent(standing.accuracy_alone)} alone."
    )


def _change(standing: SiteStanding) -> str:
    return f"{100 * abs(standing.gain or 0):.1f} points"


def _why_no_gain(run: Run) -> str:
    cause = "this run held none out" if any(run.labelled) else "no site has labels"
    if run.privacy and run.privacy.guaranteed:
        cause = "under a privacy budget no site reports its accuracy alone"
    return f"Gain is accuracy on a site's held-out labels, together against alone, and {cause}."


def _status(difference: DifferenceEntry) -> str:
    if difference.factor:
        return f"other units? × {number(difference.factor, 2)}"
    return "removed" if difference.removed else "left in"
