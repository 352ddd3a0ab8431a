"""A table as LaTeX, in which users' text stays text."""

from itertools import zip_longest

from s2cfcm.report.blocks import ReportTable
from s2cfcm.report.phrases import legible, sentences

_SPECIAL = str.maketrans(
    {letter: f"\\{letter}" for letter in "&%$#_{}"}
    | {
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "[": "{[}",  # these two would be read as part of the line break before them
        "*": "{*}",
        "±": r"$\pm$",
        "β": r"$\beta$",
        "−": "$-$",
        "≥": r"$\ge$",
        "≤": r"$\le$",
        "\ufffd": "?",
    }
)
_MAX_LINES = 42  # on a page
_LONG_TEXT = 70  # letters, past which a column wraps


def escaped(text: str) -> str:
    return legible(" ".join(text.split())).translate(_SPECIAL)


def as_latex(table: ReportTable) -> str:
    """A long table goes on over several pages, and a wide one shrinks to fit."""
    pages: list[list[str]] = [[]]
    for row in table.cells:
        lines = list(zip_longest(*([cell.text, *cell.details] for cell in row), fillvalue=""))
        if len(pages[-1]) + len(lines) > _MAX_LINES:
            pages.append([])
        pages[-1] += [_line(line) for line in lines]
    longest = [max((len(row[k].text) for row in table.cells), default=0) for k in range(table.text_columns)]
    columns = "".join(r"p{0.5\linewidth}" if length > _LONG_TEXT else "l" for length in longest)
    columns += "r" * (len(table.header) - table.text_columns)
    source = [r"% Needs \usepackage{booktabs,graphicx}"]
    for place, body in enumerate(pages):
        caption = f"{table.title}, continued." if place else sentences(f"{table.title}.", table.note)
        source += [
            r"\begin{table}[htbp]",
            *([r"\addtocounter{table}{-1}"] if place else []),
            r"\centering\small",
            rf"\caption{{{escaped(caption)}}}\smallskip",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{{columns}}}",
            r"\toprule",
            _line(tuple(table.header)),
            r"\midrule",
            *body,
            r"\bottomrule",
            r"\end{tabular}}",
            r"\end{table}",
        ]
    return "\n".join(source) + "\n"


def _line(texts: tuple[str, ...]) -> str:
    return " & ".join(map(escaped, texts)) + r" \\"
