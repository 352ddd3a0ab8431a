"""Scales with round ticks, and the panels that they frame."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

from s2cfcm.report.canvas import FAINT, INK, RULE, Canvas, widest


@dataclass(frozen=True)
class Scale:
    """Maps values from `low` to `high` on to pixels from `start` to `end`."""

    low: float
    high: float
    ticks: Sequence[tuple[float, str]] = ()
    start: float = 0
    end: float = 1

    @classmethod
    def around(
        cls, values: Iterable[float], ticks: int = 5, *, percent: bool = False, whole: bool = False, pad: float = 0.06
    ) -> Self:
        """A scale that holds the values. `whole` keeps its ticks to whole numbers."""
        values = list(values) or [0.0]
        low, high = min(values), max(values)
        if high - low <= 1e-9 * max(abs(low), abs(high), 1e-3):
            reach = 0.5 if whole else 0.05 * abs(low) or 0.05
            low, high = low - reach, high + reach
        low, high = low - pad * (high - low), high + pad * (high - low)
        power = 10.0 ** math.floor(math.log10((high - low) / ticks))
        step = max(power * next(k for k in (1, 2, 5, 10) if k * power * (ticks + 1) >= high - low), whole)
        marked = [k * step for k in range(math.ceil(low / step), math.floor(high / step) + 1)]
        return cls(low, high, [(value, _tick(value, step, percent)) for value in marked])

    def over(self, start: float, end: float) -> Self:
        return replace(self, start=start, end=end)

    def at(self, value: float) -> float:
        return self.start + (value - self.low) / (self.high - self.low) * (self.end - self.start)

    def each(self, values: Iterable[float]) -> list[float]:
        return [self.at(value) for value in values]


def _tick(value: float, step: float, percent: bool) -> str:
    if percent:
        value = 100 * value
        step = 100 * step
    if value and not 1e-5 < abs(value) < 1e7:
        return f"{value:.{math.ceil(math.log10(abs(value) / step)) + 1}g}".replace("-", "−")
    decimals = max(0, -math.floor(math.log10(step) + 1e-9)) if value else 0
    return f"{value:,.{decimals}f}{'%' * percent}".replace("-", "−")


@dataclass(frozen=True)
class Box:
    left: float
    top: float
    width: float
    height: float

    @property
    def bottom(self) -> float:
        return self.top + self.height


def grid(canvas: Canvas, count: int, top: float, height: float, most_across: int = 3) -> list[Box]:
    """Room for `count` panels, in rows."""
    across = math.ceil(count / math.ceil(count / most_across))
    width = (canvas.width + 20) / across
    return [Box(k % across * width, top + k // across * (height + 10), width - 20, height) for k in range(count)]


def panel(canvas: Canvas, box: Box, x: Scale, y: Scale, title: str, x_title: str) -> tuple[Scale, Scale]:
    """Draw a frame in the box, and return the scales in its pixels."""
    left = box.left + widest(label for _, label in y.ticks) + 8
    right = box.left + box.width - 16
    x, y = x.over(left, right), y.over(box.bottom - 38, box.top + 26)
    canvas.text(box.left, box.top + 9, title, size=13, colour=INK, bold=True, room=box.width * 0.92)
    for value, label in y.ticks:
        canvas.line([left, right], [y.at(value)] * 2, RULE)
        canvas.text(left - 6, y.at(value), label, "end", 11)
    canvas.line([left, right], [y.start] * 2, FAINT)
    for value, label in x.ticks:
        canvas.line([x.at(value)] * 2, [y.start, y.start + 4], FAINT)
        canvas.text(x.at(value), y.start + 13, label, "middle", 11, room=(right - left) / len(x.ticks))
    canvas.text((left + right) / 2, y.start + 30, x_title, "middle", room=right - left)
    return x, y


def ladder(
    canvas: Canvas, names: Sequence[str], x: Scale, top: float, x_title: str, right: float
) -> tuple[Scale, Scale]:
    """Draw a frame with a row for each name, leaving `right` pixels free. The rows' scale ends 42 above the foot."""
    room = widest(names, most=canvas.width * 0.36)
    x = x.over(room + 12, canvas.width - right)
    y = Scale(-0.5, len(names) - 0.5, (), top, top + 24 * len(names))
    for value, label in x.ticks:
        canvas.line([x.at(value)] * 2, [y.start, y.end], RULE)
        canvas.text(x.at(value), y.end + 11, label, "middle", 11)
    for row, name in enumerate(names):
        canvas.text(room, y.at(row), name, "end", colour=INK, room=room)
    canvas.text((x.start + x.end) / 2, y.end + 30, x_title, "middle", room=x.end - x.start)
    return x, y
