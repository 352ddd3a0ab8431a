"""Drawing with matplotlib: a figure's frame, lines, and a table as a forest plot or a heat map."""

import io
import math
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, ParamSpec

import numpy as np
from matplotlib import rc_context
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator
from numpy.typing import ArrayLike

from s2cfcm.report.blocks import Chart, ReportTable, Scatter, colour
from s2cfcm.report.phrases import legible, sentences, shortened
from s2cfcm_common.errors import InputError
from s2cfcm_common.storage import whole_file

NARROW = 4.8  # inches: text stays legible when a phone scales it down
WIDE = 7.2  # a journal's page
GREY = colour(-1)

_MARKERS = "os^DvP"
_DIVERGING = LinearSegmentedColormap.from_list("contrast", ["#6aa9d9", "white", "#eea15b"])  # black text reads on all
_MAX_BARS = 40
_MAX_WRITTEN = 600  # cells of a heat map
_SAVING: Any = {"svg.fonttype": "none", "svg.hashsalt": "s2cfcm"}
_UNDATED: dict[str, dict[str, None]] = {
    "png": {},
    "pdf": {"CreationDate": None},
    "svg": dict.fromkeys(("Date", "Creator", "Format", "Type")),
}
_P = ParamSpec("_P")

without_tex = rc_context({"text.usetex": False, "text.parse_math": True})
"""Decorates whatever puts users' text in a figure, so that `literal` is enough whatever their matplotlibrc says."""


class Plot(Figure):
    """A matplotlib figure, with a `caption`. It displays in a notebook."""

    caption = ""

    @property
    def svg(self) -> str:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph")  # the reader's own fonts draw an SVG's text
            source = self.encoded("svg").decode()
        return source[source.index("<svg") :].strip()

    def encoded(self, kind: str) -> bytes:
        """The file's content, which is the same each time."""
        content = io.BytesIO()
        with rc_context(_SAVING):
            self.savefig(content, format=kind, dpi=300, metadata=_UNDATED[kind])
        return content.getvalue()

    def save(self, path: str | Path) -> None:
        """As PNG at 300 dots an inch, PDF or SVG, by the name's ending."""
        kind = Path(path).suffix.lower()[1:]
        if kind not in _UNDATED:
            raise InputError(f"{path}: name a file that ends in .png, .pdf or .svg, or use savefig.")
        with whole_file(Path(path)) as draft:
            draft.write_bytes(self.svg.encode() if kind == "svg" else self.encoded(kind))

    def _repr_svg_(self) -> str:
        return self.svg


def inline(draw: Callable[_P, Plot], *arguments: _P.args, **options: _P.kwargs) -> Chart:
    """For a page, whose theme gives the colours of ink and paper."""
    inks = ("text.color", "axes.edgecolor", "axes.labelcolor", "xtick.color", "ytick.color")
    theme: Any = dict.fromkeys(inks, "black") | {"savefig.transparent": True, "font.size": 10}
    with rc_context(theme):
        plot = draw(*arguments, **options)
        return Chart(plot.svg.replace("stroke: #000000", "stroke: currentColor"), plot.caption)


def literal(text: str, most: int = 44) -> str:
    """Dollars would otherwise start a formula."""
    return legible(shortened(" ".join(text.split()), most)).replace("$", r"\$")


def frame(caption: str, width: float = NARROW, height: float = 3.2) -> Plot:
    plot = Plot((width, height), layout="constrained")
    plot.caption = caption
    return plot


def label(axes: Axes, across: str = "", up: str = "") -> None:
    axes.set_xlabel(literal(across, 60))
    axes.set_ylabel(literal(up))
    axes.spines[["top", "right"]].set_visible(False)


def line(axes: Axes, x: ArrayLike, y: ArrayLike, series: int, **options: Any) -> Artist:
    """Series differ in shape as well as colour."""
    look: dict[str, Any] = {
        "color": colour(series),
        "marker": _MARKERS[series % len(_MARKERS)],
        "markersize": 4,
        "markevery": max(np.size(x) // 25, 1),
    }
    return axes.plot(x, y, **look | options)[0]


def legend(plot: Plot, keys: Sequence[tuple[str, Artist]]) -> None:
    """Above the panels, which keep their height."""
    names = [literal(name, 30) for name, _ in keys]
    across = max(int(11 * plot.get_figwidth()) // (max(map(len, names), default=0) + 7), 1)
    plot.legend([artist for _, artist in keys], names, loc="outside upper center", ncols=across, frameon=False)
    plot.set_figheight(plot.get_figheight() + 0.22 * math.ceil(len(keys) / across))


@without_tex
def forest(*tables: ReportTable, width: float = WIDE) -> Plot:
    """A panel for each table: its names at the left, its bars or intervals, and their figures at the right."""
    heights = [0.27 * min(len(table.rows), _MAX_BARS) + 0.8 for table in tables]
    plot = frame(sentences(*map(_caption, tables)), width, sum(heights))
    for axes, table in zip(plot.subplots(len(tables), squeeze=False, height_ratios=heights).flat, tables, strict=True):
        _bars(axes, table)
        if len(tables) > 1:
            axes.set_title(literal(table.title), loc="left", fontweight="bold", fontsize="medium")
    return plot


def _bars(axes: Axes, table: ReportTable) -> None:
    assert table.axis
    axis = table.axis
    rows = table.cells[:_MAX_BARS]
    for place, (row, bar) in enumerate(zip(rows, table.bars, strict=False)):
        figure = literal(" ".join([row[axis.column].text, *row[axis.column].details]))
        axes.text(1.02, place, figure, transform=axes.get_yaxis_transform(), va="center")
        if bar and axis.filled:
            axes.barh(place, bar.value, 0.6, color=bar.colour)
        elif bar:
            axes.plot([min(bar.ends), max(bar.ends)], [place, place], color=bar.colour)
            if bar.before is not None:
                axes.plot(bar.before, place, "o", color=GREY, markerfacecolor="white")
            axes.plot(bar.value, place, "o", color=bar.colour)
    if axis.reference is not None:
        axes.axvline(axis.reference, color=GREY, linestyle="--", linewidth=0.8)
    axes.update_datalim([(end, 0) for end in table.limits])
    if axis.logarithmic:
        low, high = table.limits
        axes.set_xscale("log")
        if high / low > 4:
            axes.xaxis.set_major_locator(LogLocator(base=2 if high / low < 200 else 10))
        else:
            axes.xaxis.set_major_locator(MaxNLocator(5))
        axes.xaxis.set_minor_locator(NullLocator())
    else:
        axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter(lambda value, _: axis.write(value))
    names = [literal(", ".join(cell.text for cell in row[: axis.name_columns])) for row in rows]
    axes.set_yticks(range(len(rows)), names)
    axes.set_ylim(len(rows) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0)
    label(axes, axis.title)


@without_tex
def heat_map(table: ReportTable, most: int = 100) -> Plot:
    """The `most` first rows of a table whose cells are shaded."""
    rows = table.cells[:most]
    columns = [literal(name, 24) for name in table.header[1:]]
    written = len(rows) * len(columns) <= _MAX_WRITTEN
    cell_width, cell_height = (0.75, 0.27) if written else (0.16, 0.16)
    crowded = not written or max(map(len, columns)) > 10
    width = max(2.6 + cell_width * len(columns), NARROW)
    plot = frame(_caption(table, most), width, cell_height * len(rows) + (1.6 if crowded else 0.5))
    axes = plot.subplots()
    shades = [[cell.shade for cell in row[1:]] for row in rows]
    axes.pcolormesh(shades, cmap=_DIVERGING, vmin=-1, vmax=1, edgecolors="white", linewidth=0.5)
    for down, row in enumerate(rows if written else ()):
        for across, cell in enumerate(row[1:]):
            axes.text(across + 0.5, down + 0.5, literal(cell.text), ha="center", va="center", color="black")
    axes.set_xticks(np.arange(len(columns)) + 0.5, columns, rotation=90 if crowded else 0)
    axes.set_yticks(np.arange(len(rows)) + 0.5, [literal(row[0].text, 32) for row in rows])
    axes.tick_params(length=0, labeltop=True, labelbottom=False)
    axes.invert_yaxis()
    axes.spines[:].set_visible(False)
    return plot


@without_tex
def scatter(plane: Scatter) -> Plot:
    plot = frame(plane.caption, WIDE, 4.5)
    axes = plot.subplots()
    keys = []
    for series, (name, points) in enumerate(plane.series):
        x, y = np.reshape(points, (-1, 2)).T
        keys.append((name, line(axes, x, y, series, linestyle="", markevery=1, alpha=0.75)))
    axes.plot(*np.reshape(plane.ringed, (-1, 2)).T, "o", color="black", fillstyle="none", markersize=9)
    axes.set(xticks=[], yticks=[], xlim=(0, 100), ylim=(100, 0))
    legend(plot, keys)
    return plot


def _caption(table: ReportTable, most: int = _MAX_BARS) -> str:
    cut = f"These are the first {most} of {len(table.rows):,} rows." if len(table.rows) > most else None
    return sentences(f"{table.title}.", table.legend, cut)
