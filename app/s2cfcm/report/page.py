"""The frame of a report: one file with no script, which loads nothing."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files
from typing import Literal

from s2cfcm.report.markup import Content, Markup, join, tag

_HEAD = Markup(
    '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
    "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">"
)
_SIGNS = {"good": "✓", "warning": "!", "plain": "i"}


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
