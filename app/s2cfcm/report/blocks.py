"""What a report is made of. One table serves the page, the terminal, LaTeX and a figure, so they cannot disagree."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, Self, TypeAlias

from s2cfcm.report.phrases import MISSING, number, sentences

Tone: TypeAlias = Literal["good", "warning", "plain"]

# Okabe and Ito's colours, with grey for their yellow and black. Seven colours and six shapes pair up in 42 ways.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#858d99")

_MAX_ROWS = 300
_MAX_CELLS = 3000
_SPARE_ROWS = 5  # not worth folding away


@dataclass(frozen=True)
class Card:
    """One of the questions that a report opens with."""

    question: str
    verdict: str
    detail: str = ""
    tone: Tone = "plain"
    points: Sequence[str] = ()
    covers: Sequence[str] = ()  # the notes that it gives, or says in its own words
    caveat: str = ""


@dataclass(frozen=True)
class Cell:
    text: str
    details: Sequence[str] = ()  # further lines
    shade: float = 0.0  # from −1, far below the usual, to 1, far above
    flags: Sequence[str] = ()
    link: str = ""
    verbatim: bool = False  # to be copied
    sparklines: Sequence[Sequence[tuple[float, float]]] = ()  # their points, in per cent


@dataclass(frozen=True)
class Bar:
    """A row's figure, drawn beside it."""

    value: float
    low: float | None = None
    high: float | None = None
    before: float | None = None  # where it moved from
    series: int = 0

    @property
    def ends(self) -> list[float]:
        return [end for end in (self.value, self.low, self.high, self.before) if end is not None]

    @property
    def colour(self) -> str:
        return colour(self.series)


@dataclass(frozen=True)
class Axis:
    """What a table's bars are drawn against."""

    title: str
    column: int  # the one that states their values
    filled: bool = False  # bars from zero, rather than dots with intervals
    reference: float | None = None
    logarithmic: bool = False
    write: Callable[[float], str] = number
    covers: Sequence[float] = ()  # values that it shows, whatever the bars
    key: str = ""  # how to read the bars
    name_columns: int = 1  # those that name a bar in a figure


Row: TypeAlias = Sequence[str | Cell]


@dataclass(frozen=True)
class ReportTable:
    title: str
    header: Sequence[str]
    rows: Sequence[Row]
    note: str = ""
    text_columns: int = 1  # the first ones; the others hold figures
    axis: Axis | None = None
    bars: Sequence[Bar | None] = ()  # one for each row, with an axis
    first: int = 15  # a page folds the other rows away
    folded: bool = False

    @classmethod
    def of_columns(cls, title: str, columns: Mapping[str, Row], note: str = "", **options: Any) -> Self:
        """Leaves out the columns that hold nothing."""
        kept = {name: cells for name, cells in columns.items() if any(cell != MISSING for cell in cells)}
        return cls(title, list(kept), list(zip(*kept.values(), strict=True)), note, **options)

    @cached_property
    def cells(self) -> list[list[Cell]]:
        return [[Cell(cell) if isinstance(cell, str) else cell for cell in row] for row in self.rows]

    @property
    def legend(self) -> str:
        """The note, for where the bars are drawn too."""
        return sentences(self.note, self.axis.key if self.axis else None)

    @property
    def folds(self) -> tuple[range, range]:
        """The rows that a page shows at once, and those that it folds away. It leaves out any others."""
        count = min(len(self.rows), _MAX_ROWS, _MAX_CELLS // len(self.header))
        first = count if count <= self.first + _SPARE_ROWS else self.first
        return range(first), range(first, count)

    @cached_property
    def limits(self) -> tuple[float, float]:
        assert self.axis
        ends = [*self.axis.covers, *(end for bar in self.bars if bar for end in bar.ends)]
        if self.axis.filled:
            ends.append(0)
        if self.axis.reference is not None:
            ends.append(self.axis.reference)
        return min(ends, default=0), max(ends, default=0)

    def place(self, value: float) -> float:
        """How far along the axis a value lies, in per cent."""
        assert self.axis
        low, high, at = map(math.log if self.axis.logarithmic else float, (*self.limits, value))
        return round(100 * (at - low) / (high - low), 1) if high > low else 0.0


@dataclass(frozen=True)
class Chart:
    """matplotlib's SVG, the only markup that a page takes as it comes."""

    svg: str
    caption: str


@dataclass(frozen=True)
class Scatter:
    """Points placed in per cent, so that their marks and names keep their size on a phone."""

    series: list[tuple[str, list[tuple[float, float]]]]
    ringed: list[tuple[float, float]]
    caption: str


Block: TypeAlias = str | Cell | list[str] | ReportTable | Chart | Scatter
"""Text is a paragraph, a cell is a link, and a list has bullets."""


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block | None]
    folded: bool = False

    @property
    def anchor(self) -> str:
        return self.title.lower().replace(" ", "-")


def colour(series: int) -> str:
    return COLOURS[series % len(COLOURS)]
