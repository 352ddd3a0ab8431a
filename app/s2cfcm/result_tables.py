"""A summary's Table 1, outcomes and survival curves as flat tables."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeAlias

import polars as pl

from s2cfcm_common.storage import whole_file
from s2cfcm_site.tables.memberships import inert

Rows: TypeAlias = list[dict[str, Any]]

_ESTIMATES = "n", "events", "estimate", "low", "high"
_CURVE = "time", "at_risk", "survival", "low", "high"
_FIGURES = "mean", "sd", "q1", "median", "q3", "share"
COLUMNS = {
    "table1": ("variable", "level", "cluster", "n", "missing", *_FIGURES, "count", "smd", "role", "site"),
    "outcomes": ("outcome", "cluster", *_ESTIMATES, "kind", "p"),
    "outcomes_by_site": ("outcome", "site", "cluster", *_ESTIMATES),
    "survival": ("outcome", "cluster", *_CURVE),
}
_TEXT = "variable", "level", "role", "site", "outcome", "kind"
_COUNTS = "cluster", "n", "missing", "count", "events", "at_risk"


def tables(summary: Mapping[str, Any]) -> dict[str, tuple[tuple[str, ...], Rows]]:
    """Each table's columns and rows."""
    rows: dict[str, Rows] = {name: [] for name in COLUMNS} | {"table1": summary.get("table1", [])}
    for outcome in summary.get("outcomes", ()):
        named = {"outcome": outcome["outcome"]}
        test = outcome["test"]
        about = {"kind": outcome["kind"], "p": test and test["p"]}
        rows["outcomes"] += [named | own | about for own in outcome["clusters"]]
        for site in outcome["by_site"]:
            rows["outcomes_by_site"] += [named | {"site": site["site"]} | own for own in site["clusters"]]
        for curve in outcome["curves"]:
            points = zip(*(curve[name] for name in _CURVE), strict=True)
            rows["survival"] += [
                named | {"cluster": curve["cluster"]} | dict(zip(_CURVE, point, strict=True)) for point in points
            ]
    return {name: (COLUMNS[name], own) for name, own in rows.items()}


def frames(summary: Mapping[str, Any]) -> dict[str, pl.DataFrame]:
    """Table 1's `cluster` is text, since it may be `all`."""

    def series(table: str, column: str, rows: Rows) -> pl.Series:
        cells = [row[column] for row in rows]
        if column in _TEXT or (table, column) == ("table1", "cluster"):
            return pl.Series(column, [None if cell is None else str(cell) for cell in cells], pl.String)
        return pl.Series(column, cells, pl.Int64 if column in _COUNTS else pl.Float64)

    return {
        name: pl.DataFrame([series(name, column, rows) for column in columns])
        for name, (columns, rows) in tables(summary).items()
    }


def write_tables(summary: Mapping[str, Any], folder: Path) -> None:
    """A CSV file for each table that has rows."""
    for name, frame in frames(summary).items():
        if len(frame):
            frame = frame.with_columns(inert(column).alias(column.name) for column in frame if column.name in _TEXT)
            with whole_file(folder / f"{name}.csv") as draft, draft.open("wb") as file:
                frame.write_csv(file)
