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
from s2cfcm.experiments.trials import Result
from s2cfcm.summary import Summary
from s2cfcm_common.settings.sweeps import Design
from s2cfcm_site.tables.memberships import inert

_TITLES = {"accuracy": "Accuracy %", "macro_f1": "Macro F1 %", "ari": "ARI", "nmi": "NMI", "faulty_beta": "Faulty β"}
_TITLES |= {"rounds": "Rounds", "bytes": "kB", "seconds": "Seconds"}
_UNITS = {"accuracy": (100, 1), "macro_f1": (100, 1), "rounds": (1, 1), "bytes": (1e-3, 0)}  # factor, decimals
_LATEX = {char: f"\\{char}" for char in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "*": "{*}",
    "±": r"$\pm$",
    "β": r"$\beta$",
    "−": "$-$",
}


@dataclass(frozen=True)
class Sheet:
    title: str
    header: list[str]
    rows: list[list[str]]
    keys: int  # how many columns name a row


def write_results(design: Design, results: Sequence[Result], folder: Path) -> None:
    names = list(dict.fromkeys([*AGAINST_LABELS, *score_names(results)]))
    settings = [[_as_cell(_text(value)) for value in setting.values.values()] for setting in design.settings]
    methods = {method: _as_cell(method) for method in design.methods}
    with (folder / "results.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["setting", *design.swept, "repeat", "method", "status", *names, "error"])
        for result in results:
            setting, repeat, method = result.key
            scores, error = map(result.scores.get, names), _as_cell(result.error)
            writer.writerow([setting, *settings[setting], repeat, methods[method], result.status, *scores, error])


def write_sheets(summary: Summary, folder: Path) -> None:
    scores = [name for name in _TITLES if name in summary["scores"]]
    found = sheets(summary, scores, [name for name in scores if name in AGAINST_LABELS] or [summary["headline"]])
    (folder / "results.md").write_text("\n".join(map(_markdown, found)), encoding="utf-8")
    (folder / "results.tex").write_text("\n".join(map(_latex, found)), encoding="utf-8")


def sheets(summary: Summary, scores: Sequence[str], paired: Sequence[str]) -> list[Sheet]:
    """The means of `scores`, and the differences in `paired` if there is any method to differ from."""
    repeats, own = summary["repeats"], summary["method"]
    basis = f"mean of {repeats} repeats ± {summary['confidence']:.0%} interval" if repeats > 1 else "one repeat"
    found = [
        _sheet(summary, f"Scores: {basis}", summary["means"], scores),
        _sheet(summary, f"{own} minus each method on the same splits: {basis}", summary["differences"], paired),
    ]
    return [sheet for sheet in found if sheet.rows]


def _sheet(summary: Summary, title: str, entries: Sequence[Entry], scores: Sequence[str]) -> Sheet:
    lines: dict[tuple[int, str], dict[str, Entry]] = {}
    for entry in entries:
        if entry["score"] in scores:
            lines.setdefault((entry["setting"], entry["method"]), {})[entry["score"]] = entry
    paired = any("wins" in entry for entry in entries[:1])
    rows = []
    for setting, method in sorted(lines, key=lambda line: (line[0], summary["methods"].index(line[1]))):
        cells = lines[setting, method]
        first = next(cells[name] for name in scores if name in cells)
        name = method if first["n"] == summary["repeats"] else f"{method} ({first['n']} of {summary['repeats']})"
        row = [*(_text(value) or "default" for value in summary["settings"][setting].values()), name]
        row += [_cell(cells[score], paired) if score in cells else "" for score in scores]
        rows.append(row + ([f"{first['wins']}:{first['losses']}"] if paired else []))
    header = [*summary["swept"], "Method", *(_TITLES[name] for name in scores), *(["Higher:lower"] * paired)]
    return Sheet(title, header, rows, len(summary["swept"]) + 1)


def _cell(entry: Entry, signed: bool) -> str:
    factor, decimals = _UNITS.get(entry["score"], (1, 3))
    mean = f"{entry['mean'] * factor:{'+' * signed}z,.{decimals}f}".replace("-", "−")
    return mean if entry["high"] is None else f"{mean} ± {(entry['high'] - entry['mean']) * factor:,.{decimals}f}"


def _text(value: Any) -> str:
    return value if isinstance(value, str) else "" if value is None else json.dumps(value, ensure_ascii=False)


def _as_cell(text: str) -> str:
    return (inert(pl.Series([text]))[0] or "") if text and not text[0].isalnum() else text


def _markdown(sheet: Sheet) -> str:
    def line(cells: Sequence[str]) -> str:
        # An underscore within a word is not emphasis, and keys are full of them.
        escaped = (re.sub(r"[\\`*\[\]<>|$&~]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(c.split())) for c in cells)
        return f"| {' | '.join(escaped)} |\n"

    rule = "|" + "---|" * sheet.keys + "--:|" * (len(sheet.header) - sheet.keys) + "\n"
    return f"{sheet.title}\n\n{line(sheet.header)}{rule}{''.join(map(line, sheet.rows))}"


def _latex(sheet: Sheet) -> str:
    def escaped(text: str) -> str:
        return " ".join(text.split()).translate(str.maketrans(_LATEX))

    def line(cells: Sequence[str]) -> str:
        return " & ".join(map(escaped, cells)) + " \\\\\n"

    columns = "l" * sheet.keys + "r" * (len(sheet.header) - sheet.keys)
    return (
        "% Needs \\usepackage{booktabs}\n\\begin{table}\n\\centering\\small\n"
        f"\\caption{{{escaped(sheet.title)}}}\n\\begin{{tabular}}{{{columns}}}\n\\toprule\n{line(sheet.header)}"
        f"\\midrule\n{''.join(map(line, sheet.rows))}\\bottomrule\n\\end{{tabular}}\n\\end{{table}}\n"
    )
