"""HTML and SVG in which every string is text unless it was built here."""

import re
from collections.abc import Iterable, Sequence
from html import escape
from typing import TypeAlias

# XML forbids these, and the direction overrides would reorder the text around a name.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


class Markup(str):
    """A string that is already escaped."""


Content: TypeAlias = str | Iterable["Content"] | None


def join(*parts: Content) -> Markup:
    return Markup("".join(_escaped(part) for part in parts))


def _escaped(part: Content) -> str:
    if isinstance(part, Markup):
        return part
    if isinstance(part, str):
        return escape(_UNPRINTABLE.sub("\ufffd", part))
    return "" if part is None else join(*part)


def tag(name: str, /, *children: Content, **attributes: str | float | None) -> Markup:
    """An element. In an attribute's name `_` stands for `-`, and a trailing one is dropped, as in `class_`."""
    written = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{_escaped(value) if isinstance(value, str) else round(value, 2)}"'
        for key, value in attributes.items()
        if value is not None
    )
    return Markup(f"<{name}{written}>{join(*children)}</{name}>")


def table(header: Sequence[Content], rows: Iterable[Sequence[Content]], text_columns: int = 1) -> Markup:
    """A table whose first `text_columns` hold words, and the rest numbers."""

    def line(cell: str, cells: Sequence[Content]) -> Markup:
        return tag("tr", (tag(cell, part, class_="t" if k < text_columns else None) for k, part in enumerate(cells)))

    whole = tag("table", tag("thead", line("th", header)), tag("tbody", (line("td", row) for row in rows)))
    return tag("div", whole, class_="scroll")


def folded(title: str, *content: Content) -> Markup:
    return tag("details", tag("summary", title), content)
