"""A matrix in colour, with its numbers wherever they fit."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from s2cfcm.report.canvas import INK, SOFT, WHITE, WIDE, Canvas, Plot, widest
from s2cfcm_common.arrays import Floats

MOST_SIDE = 100  # rows or columns whose names can still be read

_LEVELS = 25
_BLUES = ((244, 248, 252), (166, 205, 230), (62, 142, 196), (8, 61, 119))
_BLUE_TO_ORANGE = ((24, 98, 165), (140, 190, 224), (248, 248, 248), (250, 186, 115), (184, 74, 0))


@dataclass(frozen=True)
class Shading:
    """Light to dark blue from zero, or blue through white to orange if `low` is negative."""

    low: float
    high: float
    low_label: str
    high_label: str

    def palette(self) -> list[tuple[str, str]]:
        """For each level, its colour and one that can be read on it."""
        stops = np.array(_BLUE_TO_ORANGE if self.low < 0 else _BLUES)
        places = np.linspace(0, len(stops) - 1, _LEVELS)
        colours = np.column_stack([np.interp(places, range(len(stops)), channel) for channel in stops.T]).astype(int)
        dark = (colours / 255) ** 2.2 @ (0.2126, 0.7152, 0.0722) < 0.179
        return [
            ("#{:02x}{:02x}{:02x}".format(*colour), WHITE if is_dark else "#000000")
            for colour, is_dark in zip(colours, dark, strict=True)
        ]


def heat_map(
    values: Floats,
    shading: Shading,
    rows: Sequence[str],
    columns: Sequence[str],
    written: Callable[[int, int], str],
    corner: tuple[str, str],
    caption: str,
) -> Plot:
    """NaN leaves a cell blank. `written` gives a cell's text, and `corner` says what rows and columns are."""
    tall = float(np.clip(800 // len(rows), 8, 36 if len(rows) <= 6 else 28 if len(rows) <= 12 else 23))
    row_size = min(12, tall)
    room = max(widest(rows, row_size, 240 if len(columns) <= 24 else 110), widest(corner[:1]))
    left = room + 8
    wide = float(min((WIDE - left - 40) // len(columns), max(78, widest(columns, most=150) // 1 + 8)))
    size = min(12, wide)
    upright = widest(columns, size) <= wide - 2
    turn, reach = (0, wide) if upright else (40 if wide > 24 else 90, widest(columns, size, 130))
    top = 20 + (20 if upright else 12 + reach * (0.65 if turn == 40 else 1))
    right = left + wide * len(columns)
    bottom = top + tall * len(rows)
    key = widest([shading.low_label], 11) + 8
    key_left = max(left, key)
    overhang = max(0.77 * reach - wide / 2, 0) if turn == 40 else 0
    canvas = Canvas(max(right + overhang + 2, key_left + 160 + widest([shading.high_label], 11), 360))

    canvas.text(left, 8, corner[1], bold=True)
    canvas.text(room, top - 11, corner[0], "end", bold=True)
    for row, name in enumerate(rows):
        canvas.text(room, top + (row + 0.5) * tall, name, "end", row_size, INK, room=room)
    for column, name in enumerate(columns):
        x, y = left + (column + 0.5) * wide, top - (11 if upright else 7)
        canvas.text(x, y, name, "middle" if upright else "start", size, INK, turn=turn, room=reach)

    palette = shading.palette()
    gap = 1.5 if min(wide, tall) > 14 else 0
    levels = (np.clip((values - shading.low) / (shading.high - shading.low or 1), 0, 1) * (_LEVELS - 1)).round()
    cell = f"h{wide - gap:g}v{tall - gap:g}h{gap - wide:g}z"
    for level, (colour, _) in enumerate(palette):
        corners = (np.argwhere(levels == level) * (tall, wide) + (top, left)).round().astype(int).tolist()
        if corners:
            canvas.area("".join(f"M{x} {y}{cell}" for y, x in corners), colour)
        canvas.box(key_left + 6 * level, bottom + 12, 6.4, 9, colour)
    if not gap:  # or a pale column at the edge would pass for margin
        canvas.stroke(f"M{left:.0f} {top:.0f}H{right:.0f}V{bottom:.0f}H{left:.0f}z", SOFT, 0.6)
    canvas.text(key_left - 6, bottom + 16, shading.low_label, "end", 11)
    canvas.text(key_left + 6 * _LEVELS + 6, bottom + 16, shading.high_label, size=11)

    if wide >= 26 and tall >= 16:
        for row, column in np.argwhere(~np.isnan(values)).tolist():
            words = written(row, column)
            ink = palette[int(levels[row, column])][1]
            x, y = left + (column + 0.5) * wide - 0.7, top + (row + 0.5) * tall - 0.7
            canvas.text(x, y, words, "middle", min(12, (wide - 2) / widest([words], 1)), ink)
    return canvas.plot(bottom + 28, caption)
