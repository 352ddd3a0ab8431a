"""Drawing in SVG: text, lines and marks, in colours and shapes that colour blindness leaves distinct."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from s2cfcm.report.markup import Markup, tag
from s2cfcm.report.phrases import ems, shortened
from s2cfcm_common.errors import InputError
from s2cfcm_common.storage import whole_file

WIDE = 960
INK, SOFT, FAINT, RULE, WHITE = "#1c2530", "#566170", "#aab3bf", "#e4e8ed", "#ffffff"

_FONT = '"Helvetica Neue", "Liberation Sans", Arial, sans-serif'
# Okabe and Ito's colours, without the yellow. Seven colours and six shapes pair up in 42 ways.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#333333")
_SHAPES = (
    "m{-1} 0a{1} {1} 0 1 0 {2} 0a{1} {1} 0 1 0 {-2} 0z",
    "m{-.9} {-.9}h{1.8}v{1.8}h{-1.8}z",
    "m0 {-1.3}l{1.2} {2.1}h{-2.4}z",
    "m0 {-1.3}l{1.3} {1.3}l{-1.3} {1.3}l{-1.3} {-1.3}z",
    "m0 {1.3}l{1.2} {-2.1}h{-2.4}z",
    "m{-.4} {-1.2}h{.8}v{.8}h{.8}v{.8}h{-.8}v{.8}h{-.8}v{-.8}h{-.8}v{-.8}h{.8}z",
)


@dataclass(frozen=True, repr=False)
class Plot:
    """A picture that displays in a notebook. `svg` is its source."""

    svg: Markup
    caption: str
    width: float

    def save(self, path: str | Path) -> None:
        if Path(path).suffix.lower() != ".svg":
            raise InputError(f"{path}: plots are saved as SVG. Name a file that ends in .svg.")
        with whole_file(Path(path)) as draft:
            draft.write_text(self.svg + "\n", encoding="utf-8")

    def figure(self) -> Markup:
        return tag("figure", self.svg, tag("figcaption", self.caption), class_="wide" if self.width > 600 else None)

    def _repr_svg_(self) -> str:
        return str(self.svg)

    def __repr__(self) -> str:
        return f"<Plot: {self.caption}>"


@dataclass(frozen=True)
class Style:
    colour: str
    shape: int = 0
    hollow: bool = False


def style(number: int) -> Style:
    return Style(_COLOURS[number % len(_COLOURS)], number % len(_SHAPES))


def fitted(text: str, room: float, size: float = 12) -> str:
    """Text cut to fit in `room` pixels."""
    most = min(len(text), int(room / size * 3))
    while most > 3 and ems(shortened(text, most)) * size > room:
        most -= 1
    return shortened(text, max(most, 3))


def widest(texts: Iterable[str], size: float = 12, most: float = 240) -> float:
    return min(max((ems(text[:100]) for text in texts), default=0) * size + 0.1, most)


class Canvas:
    def __init__(self, width: float = WIDE) -> None:
        self.width = width
        self._parts: list[Markup] = []

    def text(
        self,
        x: float,
        y: float,
        words: str,
        anchor: str = "start",
        size: float = 12,
        colour: str = SOFT,
        *,
        bold: bool = False,
        turn: int = 0,
        room: float | None = None,
    ) -> None:
        """Text whose middle is at height `y`. If it is cut to fit `room`, hovering shows more."""
        shown = words if room is None else fitted(words, room, size)
        element = tag(
            "text",
            shown,
            tag("title", shortened(words, 200)) if shown != words else None,
            x=x,
            y=y + 0.35 * size,
            text_anchor=None if anchor == "start" else anchor,
            font_size=None if size == 12 else size,
            font_weight="bold" if bold else None,
            fill=None if colour == SOFT else colour,
            transform=f"rotate({-turn} {x:.1f} {y:.1f})" if turn else None,
        )
        self._parts.append(element)

    def badge(self, x: float, y: float, width: float, colour: str) -> None:
        """A white ground for one line of text, centred on a point."""
        shape = {"x": x - width / 2, "y": y - 9, "width": width, "height": 18, "rx": 5}
        self._parts.append(tag("rect", **shape, fill=WHITE, fill_opacity=0.92, stroke=colour, stroke_width=1.6))

    def area(self, outline: str, colour: str, opacity: float | None = None) -> None:
        self._parts.append(tag("path", d=Markup(outline), fill=colour, fill_opacity=opacity))

    def box(self, x: float, y: float, width: float, height: float, colour: str) -> None:
        self.area(f"M{x:.1f} {y:.1f}h{width:.1f}v{height:.1f}h{-width:.1f}z", colour)

    def stroke(self, route: str, colour: str, width: float = 1, dashed: bool = False) -> None:
        dashes = "4 4" if dashed else None
        self._parts.append(
            tag("path", d=Markup(route), fill="none", stroke=colour, stroke_width=width, stroke_dasharray=dashes)
        )

    def line(self, x: Sequence[float], y: Sequence[float], colour: str, width: float = 1, dashed: bool = False) -> None:
        self.stroke(route(x, y), colour, width, dashed)

    def marks(
        self,
        x: Iterable[float],
        y: Iterable[float],
        look: Style,
        radius: float = 3.5,
        opacity: float | None = None,
        edge: str | None = None,
    ) -> None:
        """All the marks as one path, which keeps thousands of them small and quick."""
        first, *rest = _SHAPES[look.shape].split("{")
        shape = first + "".join(f"{float(k) * radius:.4g}{tail}" for k, tail in (part.split("}") for part in rest))
        outline = Markup("".join(f"M{a:.1f} {b:.1f}{shape}" for a, b in zip(x, y, strict=True)))
        fill, edge = (WHITE, look.colour) if look.hollow else (look.colour, edge)
        if outline:
            self._parts.append(
                tag("path", d=outline, fill=fill, fill_opacity=opacity, stroke=edge, stroke_width=1.3 if edge else None)
            )

    def legend(self, entries: Sequence[tuple[str, Style]], left: float = 0, top: float = 0) -> float:
        """Keys in rows from `top`. Returns the height at which they end."""
        x, y = left, top + 9
        for name, look in entries:
            room = widest([name], most=200)
            if x > left and x + room + 16 > self.width:
                x, y = left, y + 19
            self.marks([x + 6], [y], look, 4)
            self.text(x + 16, y, name, colour=INK, room=room)
            x += room + 32
        return y + 15 if entries else top

    def plot(self, height: float, caption: str) -> Plot:
        svg = tag(
            "svg",
            tag("rect", width="100%", height="100%", fill=WHITE),
            self._parts,
            xmlns="http://www.w3.org/2000/svg",
            viewBox=f"0 0 {self.width:.0f} {height:.0f}",
            width=round(self.width),
            height=round(height),
            role="img",
            aria_label=caption,
            font_family=_FONT,
            font_size=12,
            fill=SOFT,
            stroke_linejoin="round",
        )
        return Plot(svg, caption, self.width)


def route(x: Iterable[float], y: Iterable[float]) -> str:
    return "M" + " ".join(f"{a:.1f} {b:.1f}" for a, b in zip(x, y, strict=True))
