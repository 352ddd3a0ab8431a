"""A study's report: which method is ahead, by how much, and how that changes over a sweep."""

from collections.abc import Callable, Sequence
from statistics import fmean

from s2cfcm.report import study_plots
from s2cfcm.report.markup import Content, Markup, folded, join, tag
from s2cfcm.report.page import Answer, Section, figure, long_table, notes_section, page, section
from s2cfcm.report.phrases import MISSING, counted, in_words, number, shortened
from s2cfcm.report.records import Estimate, Study
from s2cfcm.report.study_plots import SHARES, score_name, written, written_difference

_QUALITIES = (*SHARES, "ari", "nmi")  # scores of which more is better
_MOST_CELLS = 3000
_MOST_RIVALS = 6
_MOST_SWEEPS = 3


def study_page(study: Study) -> str:
    rivals = [method for method in study.methods if method != study.method]
    opening = [_completion(study), _headline(study), *(_against(study, rival) for rival in rivals[:_MOST_RIVALS])]
    about = [
        f"{study.layout} layout",
        counted(study.repeats, "repeat"),
        f"{counted(len(study.settings), 'setting')} of {in_words(study.swept)}" if study.swept else None,
    ]
    sections = [_sweeps(study), _comparison(study), _scores(study), _sites(study), _failures(study)]
    return page(
        f"A study of {shortened(study.method)}" + f" against {in_words(rivals, 4)}" * bool(rivals),
        " · ".join(filter(None, about)),
        [answer for answer in opening if answer],
        [*sections, notes_section(study.notes)],
        f"Intervals are Student's t at {study.confidence:.0%}, each taken alone. results.csv has every trial.",
    )


def _completion(study: Study) -> Answer:
    question = "Did every trial finish?"
    if not study.failed and not study.unconverged:
        return Answer(question, "Yes", f"{counted(study.trials, 'trial')} ran, and none stopped short.", "good")
    troubles = []
    sentences = []
    if study.failed:
        troubles.append(f"{study.failed:,} failed")
        sentences.append("The means leave out failed trials.")
    if study.unconverged:
        troubles.append(f"{study.unconverged:,} did not converge")
        sentences.append("Trials that stopped at max_rounds are counted.")
    detail = " ".join(sentences)
    return Answer(question, f"Of {counted(study.trials, 'trial')}, {in_words(troubles)}", detail, "warning")


def _extremes(entries: Sequence[Estimate], method: str, score: str) -> tuple[list[Estimate], Estimate, Estimate] | None:
    own = sorted((e for e in entries if (e.method, e.score) == (method, score)), key=lambda entry: entry.mean)
    return (own, own[0], own[-1]) if own else None


def _interval(entry: Estimate, write: Callable[[str, float | None], str]) -> str:
    return "" if entry.low is None else f"{write(entry.score, entry.low)} to {write(entry.score, entry.high)}"


def _spread(study: Study, least: Estimate, most: Estimate, write: Callable[[str, float | None], str]) -> str:
    if least is not most:
        ends = (f"{write(e.score, e.mean)} with {shortened(study.describe(e.setting), 80)}" for e in (least, most))
        return "From {} to {}.".format(*ends)
    if most.low is None:
        return "One repeat gives no interval."
    return f"The {study.confidence:.0%} interval is {_interval(most, write)}."


def _headline(study: Study) -> Answer | None:
    if not (found := _extremes(study.means, study.method, study.headline)):
        return None
    _, least, most = found
    span = " to ".join(dict.fromkeys(written(study.headline, entry.mean) for entry in (least, most)))
    name = score_name(study.headline)
    verdict = f"{name[:1].upper()}{name[1:]}: {span}"
    return Answer(f"How did {shortened(study.method)} do?", verdict, _spread(study, least, most, written))


def _against(study: Study, rival: str) -> Answer | None:
    if study.headline not in _QUALITIES or not (found := _extremes(study.differences, rival, study.headline)):
        return None
    entries, least, most = found
    question = f"Is it better than {shortened(rival)}?"
    count = len(entries)
    ahead, behind = (sum(entry.sign == sign for entry in entries) for sign in (1, -1))
    mean = written_difference(study.headline, fmean(entry.mean for entry in entries))
    detail = (
        f"The {'mean ' * (count > 1)}difference is {mean} {'points of' if study.headline in SHARES else 'in'} "
        f"{score_name(study.headline)}. {_spread(study, least, most, written_difference)}"
    )
    if not ahead and not behind:
        return Answer(question, "No clear difference" if study.repeats > 1 else "Too few repeats to tell", detail)
    if ahead and behind:
        return Answer(question, f"Better in {ahead:,} and worse in {behind:,} of {count:,} settings", detail)
    clear = ahead or behind
    detail += " In the other settings it may be chance." * (clear < count)
    where = "" if count == 1 else " in every setting" if clear == count else f" in {clear:,} of {count:,} settings"
    if ahead:
        return Answer(question, f"Yes{',' * bool(where)}{where}", detail, "good")
    return Answer(question, f"No, it is worse{where}", detail, "warning")


def _sweeps(study: Study) -> Section | None:
    if not study.swept or not study.means:
        return None
    main = study_plots.main_key(study)
    keys = [main, *(key for key in study.swept if key != main)][:_MOST_SWEEPS]
    first, *others = (figure(study_plots.sweep(study, [study.headline], key)) for key in keys)
    rest = [score for score in study.scores if score != study.headline and not score.startswith("validity_")]
    return section(
        "Sweep",
        None,
        first,
        [folded(f"By {shortened(key)}", plot) for key, plot in zip(keys[1:], others, strict=True)],
        [tag("h3", "Other scores"), figure(study_plots.sweep(study, rest, main))] if rest and not others else None,
    )


def _estimates(
    study: Study, entries: Sequence[Estimate], scores: Sequence[str], write: Callable[[str, float | None], str]
) -> Markup:
    """A row for each setting and method, and a column for each score."""
    lines: dict[tuple[int, int], dict[str, Estimate]] = {}
    for entry in entries:
        if entry.score in scores:
            lines.setdefault((entry.setting, study.methods.index(entry.method)), {})[entry.score] = entry
    paired = write is written_difference

    def cell(entry: Estimate | None) -> Content:
        return [write(entry.score, entry.mean), tag("small", _interval(entry, write))] if entry else MISSING

    rows = []
    for (setting, method), line in sorted(lines.items())[: min(_MOST_CELLS // len(scores), 400)]:
        lead = line.get(scores[0]) or next(iter(line.values()))
        rows.append(
            [
                *_setting(study, setting),
                shortened(study.methods[method]),
                *(cell(line.get(score)) for score in scores),
                f"{lead.wins} / {lead.losses}" if paired else number(lead.n),
            ]
        )
    words = ["Setting"] * bool(study.swept) + ["Against" if paired else "Method"]
    header = [*words, *map(score_name, scores), "Higher / lower" if paired else "Repeats"]
    return long_table(header, rows, len(lines), "summary.json", len(words))


def _setting(study: Study, setting: int) -> list[str]:
    return [shortened(study.describe(setting), 100)] * bool(study.swept)


def _comparison(study: Study) -> Section | None:
    means = None if study.swept else figure(study_plots.comparison(study, study.headline))
    paired = figure(study_plots.differences(study, study.headline))
    if not paired:
        return section("Comparison", None, means) if means else None
    scores = [score for score in _QUALITIES if score in study.scores] or [study.headline]
    lead = "Every method saw the same splits, so the paired differences are sharper than the means' own intervals."
    differences = _estimates(study, study.differences, scores, written_difference)
    return section("Comparison", lead, means, paired, folded("The differences as a table", differences))


def _scores(study: Study) -> Section | None:
    if not study.means:
        return None
    indices = [score for score in study.scores if score.startswith("validity_")]
    main = [score for score in study.scores if score in _QUALITIES or score == "faulty_beta"]
    costs = [score for score in study.scores if score not in (*main, *indices)]
    groups = (("Quality", main), ("Size and cost", costs), ("Validity indices", indices))
    (_, first), *others = [(title, _estimates(study, study.means, held, written)) for title, held in groups if held]
    lead = "Means over the repeats, with their intervals below."
    lead += " Quality is scored on the sound sites." * ("faulty_beta" in study.scores)
    return section("Scores", lead, first, (folded(title, content) for title, content in others))


def _sites(study: Study) -> Section | None:
    methods = [method for method in study.methods if any(e.scores.get(method) is not None for e in study.by_site)]
    if not methods:
        return None
    rows = [
        [
            *_setting(study, entry.setting),
            join(shortened(entry.site), [" ", tag("span", "faulty", class_="flag")] * entry.faulty),
            *(written(study.headline, entry.scores.get(method)) for method in methods),
            written("faulty_beta", entry.beta),
        ]
        for entry in study.by_site[: min(_MOST_CELLS // len(methods), 500)]
    ]
    words = ["Setting"] * bool(study.swept) + ["Site"]
    header = [*words, *map(shortened, methods), "Mean β"]
    lead = f"Each site's mean {score_name(study.headline)}, and the β that its peers give it under {study.method}."
    return section("Sites", lead, long_table(header, rows, len(study.by_site), "summary.json", len(words)))


def _failures(study: Study) -> Section | None:
    if not study.failures:
        return None
    rows = [
        [*_setting(study, entry.setting), str(entry.repeat), shortened(entry.method), shortened(entry.error, 400)]
        for entry in study.failures[:100]
    ]
    header = ["Setting"] * bool(study.swept) + ["Repeat", "Method", "Why"]
    return section("Failed trials", None, long_table(header, rows, study.failed, "results.csv", len(header), first=5))
