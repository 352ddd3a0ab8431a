"""A study's scores and methods: their names, their figures and their tables."""

from collections.abc import Sequence

from s2cfcm.report.blocks import Axis, Bar, Cell, ReportTable, Row
from s2cfcm.report.phrases import (
    MISSING,
    byte_size,
    capitalised,
    decimal,
    number,
    percent,
    points,
    sentences,
    shortened,
    signed,
    spaced,
)
from s2cfcm.report.records import Estimate, StudyRecord

SHARES = ("accuracy", "macro_f1")
QUALITIES = (*SHARES, "ari", "nmi")  # against hidden labels; more is better
METHODS = {
    "joint": "the sites fit one model together, and keep their tables",
    "induced": "each site fits its own model and is drawn towards its peers' (the published baseline)",
    "alone": "each site fits its own table, with no help",
    "pooled": "all the tables are put in one place and fitted by the same model",
    "fixed_beta": "the sites fit one model, and each keeps its weight whether or not it agrees",
    "logistic": "logistic regression on the pooled tables' labelled objects",
    "label_spreading": "label spreading on the pooled tables",
    "kmeans": "k-means on the pooled tables",
}

_NAMES = {
    "macro_f1": "macro F1",
    "ari": "adjusted Rand index",
    "nmi": "normalised mutual information",
    "bic": "BIC",
    "faulty_beta": "weight of a faulty site",
    "found_clusters": "clusters found",
}
_MAX_PANELS = 12


def score_name(score: str) -> str:
    return _NAMES.get(score) or spaced(score.removeprefix("validity_"))


def written(score: str, value: float | None, paired: bool = False) -> str:
    if paired:
        return points(value) if score in SHARES else signed(value, 2)
    if score == "bytes" and value is not None:
        return byte_size(max(value, 0))
    if score in ("ari", "nmi", "faulty_beta"):
        return decimal(value, 3)
    return percent(value) if score in SHARES else number(value)


def interval(entry: Estimate, paired: bool = False) -> str:
    return "" if entry.low is None else " to ".join(written(entry.score, end, paired) for end in entry.interval)


def intervals(study: StudyRecord) -> str | None:
    return f"Intervals are {study.confidence:.0%}, over {study.repeats:,} repeats." if study.repeats > 1 else None


def main_key(study: StudyRecord) -> str:
    """The swept key with the most values."""
    return max(study.swept, key=lambda key: len({study.value(k, key) for k in range(len(study.settings))}))


def panels(study: StudyRecord, score: str, key: str) -> list[tuple[str, list[Estimate]]]:
    """A score's means, for each of the first combinations of the other swept keys."""
    found: dict[str, list[Estimate]] = {}
    for entry in study.means:
        if entry.score == score:
            found.setdefault(study.describe(entry.setting, without=key), []).append(entry)
    return list(found.items())[:_MAX_PANELS]


def setting_of(study: StudyRecord, setting: int) -> list[str]:
    """As a table's first cell, or none without a sweep."""
    return [shortened(study.describe(setting), 100)] if study.swept else []


def heading(study: StudyRecord, *others: str) -> list[str]:
    return ["Setting", *others] if study.swept else list(others)


def comparison(study: StudyRecord, score: str, paired: bool = False) -> ReportTable | None:
    """Each method's mean, or if `paired`, the study's own method less each other one."""
    entries = [entry for entry in (study.differences if paired else study.means) if entry.score == score]
    if not entries:
        return None
    name = score_name(score)
    title = capitalised(name)
    note = intervals(study)
    if paired:
        entries.sort(key=lambda entry: study.methods.index(entry.method))
        title = f"Lead of {shortened(study.method)} in {name}{', in points' if score in SHARES else ''}"
        note = sentences("Every method saw the same splits. A grey difference may be chance.", note)
    columns: dict[str, Row] = {}
    if study.swept:
        columns["Setting"] = [setting_of(study, own.setting)[0] for own in entries]
    if len(study.methods) > 1 or not study.swept:
        columns["Against" if paired else "Method"] = [shortened(own.method) for own in entries]
    names = len(columns)
    columns["Mean"] = [written(score, own.mean, paired) for own in entries]
    columns["Interval"] = [interval(own, paired) or MISSING for own in entries]
    bars = [
        Bar(own.mean, own.low, own.high, series=-1 if paired and not own.sign else study.methods.index(own.method))
        for own in entries
    ]
    axis = Axis(
        title, names, reference=0 if paired else None, write=lambda x: written(score, x, paired), name_columns=names
    )
    return ReportTable.of_columns(title, columns, note or "", text_columns=names, axis=axis, bars=bars)


def all_scores(study: StudyRecord, title: str, scores: Sequence[str], paired: bool = False) -> ReportTable | None:
    """A row for each setting and method, and a column for each score."""
    lines: dict[tuple[int, int], dict[str, Estimate]] = {}
    for entry in study.differences if paired else study.means:
        if entry.score in scores:
            lines.setdefault((entry.setting, study.methods.index(entry.method)), {})[entry.score] = entry
    rows: list[Row] = []
    for (setting, method), line in sorted(lines.items()):
        cells = [
            Cell(written(score, line[score].mean, paired), [interval(line[score], paired)])
            if score in line
            else MISSING
            for score in scores
        ]
        lead = next(iter(line.values()))
        tally = f"{lead.wins} / {lead.losses}" if paired else number(lead.n)
        rows.append([*setting_of(study, setting), shortened(study.methods[method]), *cells, tally])
    names = heading(study, "Against" if paired else "Method")
    header = [*names, *(capitalised(score_name(score)) for score in scores), "Higher / lower" if paired else "Repeats"]
    return ReportTable(title, header, rows, text_columns=len(names), folded=True) if rows else None
