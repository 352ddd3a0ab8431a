"""A study's results as tables: every trial as CSV, and the summary for a terminal, Markdown and LaTeX."""

import csv
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from s2cfcm.experiments.scoring import AGAINST_LABELS
from s2cfcm.experiments.summaries import Entry, score_names
from s2cfcm.experiments.trials import TrialResult
from s2cfcm.report.latex import escaped
from s2cfcm.summary import Summary
from s2cfcm_common.settings.sweeps import Design
from s2cfcm_site.tables.memberships import inert

_SCORES = {
    "accuracy": "Accuracy %",
    "macro_f1": "Macro F1 %",
    "ari": "ARI",
    "nmi": "NMI",
    "faulty_beta": "Faulty β",
    "bic": "BIC",
}
_COSTS = {"rounds": "Rounds", "bytes": "Traffic in kB", "seconds": "Seconds"}
_TITLES = _SCORES | _COSTS
_MAX_METHODS_ACROSS = 5  # a page's width
# Each one's factor and decimals.
_UNITS = {"accuracy": (100, 1), "macro_f1": (100, 1), "rounds": (1, 1), "bytes": (1e-3, 0), "bic": (1, 0)}

_Cells = dict[tuple[int, str, str], str]  # by setting, method and score


@dataclass(frozen=True)
class Sheet:
    title: str
    header: list[str]
    rows: list[list[str]]
    keys: int  # how many columns name a row


def write_results(design: Design, results: Sequence[TrialResult], folder: Path) -> None:
    names = list(dict.fromkeys([*AGAINST_LABELS, *score_names(results)]))
    settings = [[_as_cell(_text(value)) for value in setting.values.values()] for setting in design.settings]
    methods = {method: _as_cell(method) for method in design.methods}
    with (folder / "results.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["setting", *design.swept, "repeat", "method", "status", *names, "error"])
        for result in results:
            setting, repeat, method = result.key
            scores = map(result.scores.get, names)
            error = _as_cell(result.error)
            writer.writerow([setting, *settings[setting], repeat, methods[method], result.status, *scores, error])


def write_sheets(summary: Summary, folder: Path) -> None:
    scores = [name for name in _SCORES if name in summary["scores"]]
    costs = [name for name in _COSTS if name in summary["scores"]]
    paired = [name for name in scores if name in AGAINST_LABELS]
    found = sheets(summary, scores, paired) + sheets(summary, costs, [] if paired else [summary["headline"]])
    (folder / "results.md").write_text(as_markdown(found), encoding="utf-8")
    (folder / "results.tex").write_text("\n".join(map(_latex, found)), encoding="utf-8")


def main_sheets(summary: Summary) -> list[Sheet]:
    """The few tables to read first."""
    headline = summary["headline"]
    scores = [name for name in dict.fromkeys([headline, "ari", "faulty_beta"]) if name in summary["scores"]]
    return sheets(summary, scores, [headline])


def site_sheet(summary: Summary) -> Sheet:
    """How one trial did against the hidden labels, with the overall scores in the last row."""

    def row(name: str, scores: dict[str, float | None]) -> list[str]:
        shapes = {"accuracy": ".1%", "ari": ".3f"}
        return [name, *("" if scores[key] is None else format(scores[key], shape) for key, shape in shapes.items())]

    sites = summary["scores"]["by_site"]
    faulty = summary["faulty"]
    rows = [row(f"{name} (faulty)" if name in faulty else name, site) for name, site in sites.items()]
    rows.append(row("sound sites" if 0 < len(faulty) < len(sites) else "all sites", summary["scores"]))
    return Sheet("Scores on unlabelled objects", ["site", "accuracy", "ARI"], rows, 1)


def sheets(summary: Summary, scores: Sequence[str], paired: Sequence[str]) -> list[Sheet]:
    """The means of `scores`, and the differences in `paired` if there is any method to differ from."""
    repeats = summary["repeats"]
    basis = f"mean of {repeats} repeats ± {summary['confidence']:.0%} interval" if repeats > 1 else "one repeat"
    versus = f"{summary['method']} minus each method on the same splits, {basis} (repeats higher:lower)"
    side_by_side = len(summary["settings"]) > 1 and 1 < len(summary["methods"]) <= _MAX_METHODS_ACROSS
    found = []
    for entries, names, caption in ((summary["means"], scores, basis), (summary["differences"], paired, versus)):
        cells = {(e["setting"], e["method"], e["score"]): _cell(e, repeats) for e in entries if e["score"] in names}
        if side_by_side:
            found += [_methods_across(summary, cells, name, caption) for name in names]
        else:
            found.append(_scores_across(summary, cells, names, caption))
    return [sheet for sheet in found if sheet.rows]


def _methods_across(summary: Summary, cells: _Cells, score: str, caption: str) -> Sheet:
    present = {method for _, method, name in cells if name == score}
    methods = [method for method in summary["methods"] if method in present]
    rows = []
    for setting, values in enumerate(summary["settings"]):
        if any(row := [cells.get((setting, method, score), "") for method in methods]):
            rows.append([*_swept(values), *row])
    return Sheet(f"{_TITLES[score]}: {caption}", [*summary["swept"], *methods], rows, len(summary["swept"]))


def _scores_across(summary: Summary, cells: _Cells, scores: Sequence[str], caption: str) -> Sheet:
    rows = []
    for setting, values in enumerate(summary["settings"]):
        for method in summary["methods"]:
            if any(row := [cells.get((setting, method, score), "") for score in scores]):
                rows.append([*_swept(values), method, *row])
    subject = "Costs" if _COSTS.keys() >= set(scores) else "Scores"
    header = [*summary["swept"], "Method", *(_TITLES[name] for name in scores)]
    return Sheet(f"{subject}: {caption}", header, rows, len(summary["swept"]) + 1)


def _swept(values: dict[str, Any]) -> list[str]:
    return [_text(value) or "default" for value in values.values()]


def _cell(entry: Entry, repeats: int) -> str:
    factor, decimals = _UNITS.get(entry["score"], (1, 3))
    paired = "wins" in entry
    sign = "+" if paired else ""
    cell = f"{entry['mean'] * factor:{sign}z,.{decimals}f}".replace("-", "−")
    if entry["high"] is not None:
        cell += f" ± {(entry['high'] - entry['mean']) * factor:,.{decimals}f}"
    if paired:
        cell += f" ({entry['wins']}:{entry['losses']})"
    if entry["n"] < repeats:
        cell += f" ({entry['n']} of {repeats})"
    return cell


def _text(value: Any) -> str:
    if value is None:
        return ""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _as_cell(text: str) -> str:
    return (inert(pl.Series([text]))[0] or "") if text and not text[0].isalnum() else text


def as_markdown(found: Sequence[Sheet]) -> str:
    return "\n".join(map(_markdown, found))


def _markdown(sheet: Sheet) -> str:
    def line(cells: Sequence[str]) -> str:
        # An underscore within a word is not emphasis, and keys are full of them.
        plain = (re.sub(r"[\\`*\[\]<>|$&~]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(c.split())) for c in cells)
        return f"| {' | '.join(plain)} |\n"

    rule = "|" + "---|" * sheet.keys + "--:|" * (len(sheet.header) - sheet.keys) + "\n"
    return f"{sheet.title}\n\n{line(sheet.header)}{rule}{''.join(map(line, sheet.rows))}"


def _latex(sheet: Sheet) -> str:
    def line(cells: Sequence[str]) -> str:
        return " & ".join(map(escaped, cells)) + " \\\\\n"

    columns = "l" * sheet.keys + "r" * (len(sheet.header) - sheet.keys)
    return (
        "% Needs \\usepackage{booktabs}\n\\begin{table}\n\\centering\\small\n"
        f"\\caption{{{escaped(sheet.title)}}}\n\\begin{{tabular}}{{{columns}}}\n\\toprule\n{line(sheet.header)}"
        f"\\midrule\n{''.join(map(line, sheet.rows))}\\bottomrule\n\\end{{tabular}}\n\\end{{table}}\n"
    )
