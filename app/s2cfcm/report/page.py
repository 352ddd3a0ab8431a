"""A report as HTML: one file with no script, which loads nothing."""

from collections.abc import Iterable, Sequence
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined, Template
from markupsafe import Markup

from s2cfcm.report.blocks import Card, ReportTable, Section, colour
from s2cfcm.report.phrases import legible

# Widths, in letters.
_PHONE = 50
_DESKTOP = 110
_BAR = 18
_LONGEST_WORD = 18  # a longer one is broken


def page(title: str, about: Iterable[str], answers: Sequence[Card], sections: Iterable[Section], footer: str) -> str:
    """Sections with nothing to show are left out."""
    present = [section for section in sections if any(section.blocks)]
    html = _template().render(title=title, about=filter(None, about), answers=answers, sections=present, footer=footer)
    return legible(html).lstrip()


def _layout(table: ReportTable) -> tuple[str, list[int]]:
    """How a table avoids scrolling sideways, and the letters that each column of figures needs.

    plain: it fits a phone. stacked: there, figures go under their row's name. labelled: they also wrap, each with its
    heading. tiled: they do so on any screen.
    """
    shown = table.cells[: table.folds[1].stop]
    widths = [
        1 + max(_longest_word(heading), *(_longest_word(row[k].text, *row[k].details) for row in shown))
        for k, heading in enumerate(table.header)
    ]
    figures = widths[table.text_columns :] or [1]
    prose = any(len(cell.text) > _PHONE or cell.flags for row in shown for cell in row[: table.text_columns])
    if sum(widths) + 2 * len(widths) > _DESKTOP:
        return "tiled", figures
    if sum(widths) + len(widths) + (_BAR if table.axis else 0) <= _PHONE and not prose:
        return "plain", figures
    return "stacked" if sum(figures) <= _PHONE else "labelled", figures


def _longest_word(*texts: str) -> int:
    return min(max(map(len, " ".join(texts).split(" ")), default=0), _LONGEST_WORD)


@cache
def _template() -> Template:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        optimized=False,  # a process renders few pages, so compiling is most of the cost
    )
    style, _, _ = PackageLoader(__package__).get_source(environment, "style.css")
    environment.filters["kind"] = lambda block: type(block).__name__
    return environment.get_template("page.html", globals={"style": Markup(style), "colour": colour, "layout": _layout})
