"""The plot that only a site can draw."""

from collections import Counter

import numpy as np

from s2cfcm.report.axes import Scale
from s2cfcm.report.canvas import FAINT, INK, RULE, SOFT, WHITE, Canvas, Plot, Style, style, widest
from s2cfcm_site.overview import Overview

LETTERS = "ABCDEFGHIJ"  # mark the least certain; numbers would pass for classes

_MOST_GROUPS = 21
_HEIGHT = 480


def projection(overview: Overview) -> Plot:
    points = overview.points
    doubts = overview.doubts[: len(LETTERS)]
    canvas = Canvas()
    groups = np.array(points.groups)
    labelled = np.array(points.labelled)
    named = sorted(group for group, _ in Counter(points.groups).most_common(_MOST_GROUPS))
    rest = ~np.isin(groups, named)
    keys = [(overview.groups[group], style(k)) for k, group in enumerate(named)]
    top = canvas.legend(keys + [("others", Style(FAINT))] * bool(rest.any()))
    bottom = top + (_HEIGHT // 2 if overview.flat else _HEIGHT)
    x = Scale.around([*points.x, *(doubt.x for doubt in doubts)], pad=0.03).over(0, canvas.width)
    y = Scale.around([*points.y, *(doubt.y for doubt in doubts)], pad=0.05).over(bottom, top)
    canvas.stroke(f"M1 {top}H{canvas.width - 1}V{bottom}H1z", RULE)

    across, down = np.array(x.each(points.x)), np.array(y.each(points.y))
    radius = 3.6 if len(groups) < 700 else 2.6
    outlined = labelled & (labelled.mean() < 0.5)  # most points outlined would hide their colours
    canvas.marks(across[rest], down[rest], Style(FAINT), radius, 0.6)
    for chosen, opacity, edge in ((~outlined, 0.6, None), (outlined, None, INK)):
        for k, group in enumerate(named):
            own = chosen & (groups == group)
            canvas.marks(across[own], down[own], style(k), radius + 0.6 * bool(edge), opacity, edge)

    taken: list[tuple[float, float, float]] = []

    def free_place(left: float, height: float, reach: float) -> tuple[float, float]:
        """The nearest height at which a label covers no earlier one."""
        left = float(np.clip(left, reach + 2, canvas.width - reach - 2))
        heights = (height + 19 * step for step in sorted(range(-12, 13), key=abs))
        inside = (h for h in heights if top + 9 < h < bottom - 9)
        clear = (h for h in inside if all(abs(left - a) > reach + r or abs(h - b) > 18 for a, b, r in taken))
        taken.append((left, next(clear, height), reach))
        return taken[-1][:2]

    for letter, doubt in zip(LETTERS, doubts, strict=False):
        left, height = free_place(x.at(doubt.x), y.at(doubt.y), 9)
        canvas.line([x.at(doubt.x), left], [y.at(doubt.y), height], SOFT)
        canvas.marks([left], [height], Style(INK), 8.5)
        canvas.text(left, height, letter, "middle", 10, WHITE, bold=True)
    for k, group in enumerate(named):
        own = groups == group
        name = overview.groups[group]
        room = widest([name], 13, 190) * 1.06
        left, height = free_place(float(np.median(across[own])), float(np.median(down[own])), room / 2 + 8)
        canvas.badge(left, height, room + 12, style(k).colour)
        canvas.text(left, height, name, "middle", 13, INK, bold=True, room=room / 1.05)

    shown = f"A sample of {len(groups):,} of the {overview.objects:,}" if len(groups) < overview.objects else "The"
    several = len(overview.profiles.sizes) > 1
    direction = "that best separates the clusters" if several else "that shows the most spread"
    caption = (
        f"{shown} objects, seen from the direction {direction}."
        + " Height only spreads them out." * overview.flat
        + " Clusters that overlap here may be apart in other directions." * (several and not overview.flat)
        + " Outlined objects are labelled." * bool(outlined.any())
        + " Letters on black mark the least certain." * bool(doubts)
    )
    return canvas.plot(bottom + 2, caption)
