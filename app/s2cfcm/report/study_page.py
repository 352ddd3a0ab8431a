"""A study's report: which method is ahead, by how much, and how that changes over a sweep."""

from collections import Counter
from collections.abc import Sequence

from s2cfcm.report import scores
from s2cfcm.report.blocks import Block, Card, Cell, ReportTable, Row, Section
from s2cfcm.report.page import page
from s2cfcm.report.phrases import capitalised, counted, in_words, sentences, shortened
from s2cfcm.report.records import Estimate, StudyRecord
from s2cfcm.report.scores import METHODS, QUALITIES, SHARES, heading, score_name, setting_of, written

_MAX_RIVALS = 6
_MAX_NOTES = 200
# Whether more is better. The plain partition coefficient and entropy are left out: they always favour few clusters.
_INDICES = {
    "bic": False,
    "validity_xie_beni": False,
    "validity_davies_bouldin": False,
    "validity_modified_partition_coefficient": True,
}


def study_page(study: StudyRecord) -> str:
    rivals = study.methods[1:]
    lead = study.lead_score
    glossary = [
        f"{shortened(method)}: {METHODS.get(method, 'a variant that the experiment defines')}."
        for method in study.methods
    ]
    sections = [
        Section("Methods compared" if rivals else "Method", [glossary]),
        Section("Sweep", _sweep(study)),
        Section(
            "Scores", [scores.comparison(study, lead, paired=True), scores.comparison(study, lead), *_others(study)]
        ),
        Section("Sites", [_sites(study)]),
        Section("Failed trials", [_failures(study)]),
        Section("Notes", [[shortened(note, 600) for note in study.notes[:_MAX_NOTES]]]),
    ]
    about = [
        f"{study.layout} layout",
        counted(study.repeats, "repeat"),
        f"{counted(len(study.settings), 'setting')} of {in_words(study.swept)}" if study.swept else "",
    ]
    title = sentences(f"A study of {shortened(study.method)}", f"against {in_words(rivals, 4)}" if rivals else None)
    footer = f"Intervals are Student's t at {study.confidence:.0%}, each taken alone. results.csv has every trial."
    return page(title, about, opening(study), sections, footer)


def opening(study: StudyRecord) -> list[Card]:
    if study.lead_score in QUALITIES:
        found = [_quality(study), *(_against(study, rival) for rival in study.methods[1:][:_MAX_RIVALS])]
    else:
        found = [_best_fit(study)]
    completion = _completion(study)
    return list(filter(None, [completion, *found] if completion.tone == "warning" else [*found, completion]))


def _completion(study: StudyRecord) -> Card:
    question = "Did every trial finish?"
    if not study.failed and not study.unconverged:
        return Card(question, "Yes", f"{counted(study.trials, 'trial')} ran, and none stopped short.", "good")
    troubles = {}
    if study.failed:
        troubles[f"{study.failed:,} failed"] = "The means leave out failed trials."
    if study.unconverged:
        troubles[f"{study.unconverged:,} did not converge"] = "Trials that stopped at max_rounds are counted."
    verdict = f"Of {counted(study.trials, 'trial')}, {in_words(list(troubles))}"
    return Card(question, verdict, sentences(*troubles.values()), "warning")


def _ranked(entries: Sequence[Estimate], method: str, score: str) -> list[Estimate]:
    return sorted((own for own in entries if (own.method, own.score) == (method, score)), key=lambda own: own.mean)


def _range(study: StudyRecord, ranked: Sequence[Estimate], paired: bool) -> str:
    """The least and the most, each with its setting; or the only one, with its interval."""

    def stated(own: Estimate) -> str:
        return sentences(
            written(own.score, own.mean, paired), *(f"with {text}" for text in setting_of(study, own.setting))
        )

    if len(ranked) > 1 and len({written(own.score, own.mean, paired) for own in ranked}) == 1:
        return f"{written(ranked[0].score, ranked[0].mean, paired)} in each of {len(ranked):,} settings"
    if len(ranked) > 1:
        return f"from {stated(ranked[0])} to {stated(ranked[-1])}"
    interval = scores.interval(ranked[0], paired)
    return sentences(stated(ranked[0]), f"({study.confidence:.0%} interval {interval})" if interval else None)


def _quality(study: StudyRecord) -> Card | None:
    score = study.lead_score
    if not (ranked := _ranked(study.means, study.method, score)):
        return None
    span = " to ".join(dict.fromkeys(written(score, own.mean) for own in (ranked[0], ranked[-1])))
    detail = sentences(_meaning(study.method), f"On the hidden labels it scores {_range(study, ranked, False)}.")
    return Card(f"How did {shortened(study.method)} do?", f"{capitalised(score_name(score))}: {span}", detail)


def _against(study: StudyRecord, rival: str) -> Card | None:
    score = study.lead_score
    if not (ranked := _ranked(study.differences, rival, score)):
        return None
    ahead, behind, unclear = ([own for own in ranked if own.sign == sign] for sign in (1, -1, 0))
    unit = f"points of {score_name(score)}" if score in SHARES else score_name(score)
    # Each kind of setting is quoted apart, so that one that may be chance never stands for a win.
    kinds = {"Clearly ahead": ahead, "Clearly behind": behind, "May be chance": unclear}
    points = [f"{name}: {_range(study, own, True)}." for name, own in kinds.items() if own]
    detail = sentences(_meaning(rival), f"The differences are in {unit}.")
    question = f"Is it better than {shortened(rival)}?"
    count = len(ranked)
    if not ahead and not behind:
        verdict = "No clear difference" if study.repeats > 1 else "Too few repeats to tell"
        return Card(question, verdict, detail, points=points)
    if ahead and behind:
        verdict = f"Better in {len(ahead):,} and worse in {len(behind):,} of {count:,} settings"
        return Card(question, verdict, detail, points=points)
    where = ""
    if count > 1:
        where = f" in {count - len(unclear):,} of {count:,} settings" if unclear else " in every setting"
    if ahead:
        return Card(question, f"Yes,{where}" if where else "Yes", detail, "good", points)
    return Card(question, f"No, it is worse{where}", detail, "warning", points)


def _best_fit(study: StudyRecord) -> Card | None:
    best = {}
    for score, more_is_better in _INDICES.items():
        if len(ranked := _ranked(study.means, study.method, score)) > 1:
            best[score] = shortened(study.describe(ranked[-1 if more_is_better else 0].setting), 100)
    detail = "No labels were hidden, so only indices of the clusters' own fit can judge."
    if not best:
        return Card("How good are the clusters?", "Not scored against labels", detail) if study.means else None
    favourite, votes = Counter(best.values()).most_common(1)[0]
    verdict = f"{favourite}, by {votes} of {counted(len(best), 'index', 'indices')}"
    points = [f"{capitalised(score_name(score))}: {setting}." for score, setting in best.items()]
    if "bic" not in best:
        detail += " None of them can show that there are no groups; a run that chooses the number can."
    return Card(
        "Which setting fits best?", verdict if 2 * votes > len(best) else "The indices disagree", detail, points=points
    )


def _meaning(method: str) -> str | None:
    return f"In “{method}”, {METHODS[method]}." if method in METHODS else None


def _sweep(study: StudyRecord) -> list[Block]:
    if not study.swept:
        return []
    from s2cfcm.report import charts, study_charts

    key = scores.main_key(study)
    panels = scores.panels(study, study.lead_score, key)
    if len(study.swept) == 1:  # there is room for a second score
        others = [
            score
            for score in ("faulty_beta", *QUALITIES, *_INDICES)
            if score in study.scores and score != study.lead_score
        ]
        panels += [panel for score in others[:1] for panel in scores.panels(study, score, key)]
    return [charts.inline(study_charts.sweep, study, key, [panel]) for panel in panels]


def _others(study: StudyRecord) -> list[ReportTable | None]:
    qualities = [score for score in study.scores if score in (*QUALITIES, "faulty_beta")]
    indices = [score for score in study.scores if score.startswith("validity_") or score == "bic"]
    costs = [score for score in study.scores if score not in (*qualities, *indices)]
    sound = ", at the sound sites" if "faulty_beta" in study.scores else ""
    return [
        scores.all_scores(study, f"Every score{sound}", qualities),
        scores.all_scores(study, "Every difference", [score for score in qualities if score in QUALITIES], paired=True),
        scores.all_scores(study, "Size and cost", costs),
        scores.all_scores(study, "Indices of fit", indices),
    ]


def _sites(study: StudyRecord) -> ReportTable | None:
    methods = [method for method in study.methods if any(e.scores.get(method) is not None for e in study.by_site)]
    if not methods:
        return None
    rows: list[Row] = [
        [
            *setting_of(study, entry.setting),
            Cell(shortened(entry.site), flags=["faulty"] if entry.faulty else []),
            *(written(study.headline, entry.scores.get(method)) for method in methods),
            written("faulty_beta", entry.beta),
        ]
        for entry in study.by_site
    ]
    names = heading(study, "Site")
    note = f"The weight is the mean share, β, that a site's peers give it under {shortened(study.method)}."
    title = f"{capitalised(score_name(study.headline))} at each site"
    return ReportTable(title, [*names, *map(shortened, methods), "Weight"], rows, note, len(names))


def _failures(study: StudyRecord) -> ReportTable | None:
    rows: list[Row] = [
        [*setting_of(study, entry.setting), shortened(entry.method), str(entry.repeat), shortened(entry.error, 400)]
        for entry in study.failures
    ]
    header = heading(study, "Method", "Repeat", "Why")
    note = f"results.csv has all {study.failed:,}."
    return ReportTable("Why they failed", header, rows, note, len(header), first=5) if rows else None
