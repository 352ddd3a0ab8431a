"""The frame of a report: one file with no script, which loads nothing."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files
from typing import Literal

from s2cfcm.report.canvas import Plot
from s2cfcm.report.markup import Content, Markup, folded, join, table, tag
from s2cfcm.report.phrases import shortened

_HEAD = Markup(
    '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
    "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">"
)
_SIGNS = {"good": "✓", "warning": "!", "plain": "i"}
_MOST_NOTES = 200


@dataclass(frozen=True)
class Answer:
    """One of the questions that a report opens with."""

    question: str
    verdict: str
    detail: str
    tone: Literal["good", "warning", "plain"] = "plain"


@dataclass(frozen=True)
class Section:
    title: str
    body: Markup

    @property
    def anchor(self) -> str:
        return self.title.lower().replace(" ", "-")


def section(title: str, lead: Content, *content: Content) -> Section:
    return Section(title, join(tag("p", lead, class_="lead") if lead else None, content))


def page(title: str, about: str, answers: Sequence[Answer], sections: Sequence[Section | None], footer: str) -> str:
    present = [part for part in sections if part]
    style = Markup(files(__package__).joinpath("style.css").read_text(encoding="utf-8"))
    body = join(
        tag("header", tag("p", "s2cfcm report", class_="brand"), tag("h1", title), tag("p", about, class_="about")),
        tag("div", map(_card, answers), class_="answers"),
        tag("nav", (tag("a", part.title, href=f"#{part.anchor}") for part in present)),
        (tag("section", tag("h2", part.title), part.body, id=part.anchor) for part in present),
        tag("footer", footer),
    )
    head = tag("head", _HEAD, tag("title", f"{title} · s2cfcm"), tag("style", style))
    return f"<!doctype html>\n{tag('html', head, tag('body', tag('main', body)), lang='en')}\n"


def _card(answer: Answer) -> Markup:
    return tag(
        "div",
        tag("h2", answer.question),
        tag("p", tag("span", _SIGNS[answer.tone], class_="sign", aria_hidden="true"), answer.verdict, class_="verdict"),
        tag("p", answer.detail),
        class_=f"answer {answer.tone}",
    )


def figure(plot: Plot | None) -> Markup | None:
    return plot.figure() if plot else None


def long_table(
    header: Sequence[Content],
    rows: Sequence[Sequence[Content]],
    total: int = 0,
    source: str = "",
    text_columns: int = 1,
    first: int = 15,
) -> Markup:
    """The `first` rows, then the others folded away. `source` is the file that has all `total` of them."""
    first = len(rows) if len(rows) <= first + 5 else first
    rest = table(header, rows[first:], text_columns)
    return join(
        table(header, rows[:first], text_columns),
        folded(f"{len(rows) - first:,} more", rest) if rows[first:] else None,
        tag("p", f"{source} has all {total:,}.", class_="lead") if total > len(rows) else None,
    )


def notes_section(notes: Sequence[str]) -> Section:
    items = [tag("li", shortened(note, 600)) for note in notes[:_MOST_NOTES]]
    return section(
        "Notes",
        None if notes else "None.",
        tag("ul", items[:12]) if items else None,
        folded(f"{len(items) - 12} more", tag("ul", items[12:])) if items[12:] else None,
        tag("p", f"summary.json has all {len(notes):,}.", class_="lead") if len(notes) > len(items) else None,
    )
