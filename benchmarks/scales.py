"""The search for scales: its check values, granularity against ζ, and its speed beside pandas groupby.

python benchmarks/scales.py [--data FOLDER] [--quick]
"""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from s2cfcm_common.arrays import Integers
from s2cfcm_common.settings.schema import Schema
from s2cfcm_site.tables import Table, read_table, table_from_data
from s2cfcm_site.toolbox.scales.criteria import decisions_kept
from s2cfcm_site.toolbox.scales.ladders import Ladders
from s2cfcm_site.toolbox.scales.search import search_ladders, search_scales
from s2cfcm_site.toolbox.scales.settings import ScaleSettings
from timing import best_seconds, cores, show

# Features kept by the best of 150 random stepwise orders, on kept-or-dropped scales at ζ = 1.
CHECKS = {"kr-vs-kp": 29, "mushroom": 4, "divorce": 3, "scadi": 6}
SHARES = (1.0, 0.99, 0.95, 0.9, 0.8, 0.6)
TARGET = 20
SAMPLED = 60  # evaluations that pandas repeats; all of them would take it minutes


def generated() -> Table:
    rng = np.random.default_rng(0)
    cells = rng.integers(4, size=(5000, 20))
    return table_from_data(cells, (cells[:, :3].sum(1) + (cells[:, 3] > 1)) % 3, "generated")


def coarseness(name: str, table: Table, settings: ScaleSettings) -> list[object]:
    """Features kept, with each feature kept or dropped."""
    changes: list[dict[str, Any]] = [{"search": "stepwise"}, {"search": "stepwise", "orders": 150}, {}]
    kept = [len(search_scales(table, settings.model_copy(update={"bins": 0} | c)).scales.features) for c in changes]
    verdict = "" if name not in CHECKS else "met" if kept[-1] <= CHECKS[name] else "MISSED"
    return [name, len(table.columns), *kept, CHECKS.get(name, ""), verdict]


def against_share(name: str, table: Table, settings: ScaleSettings) -> list[object]:
    row: list[object] = [name]
    for share in SHARES:
        changes = ({"share": share, "search": search} for search in ("genetic", "stepwise"))
        row.append(
            " / ".join(f"{search_scales(table, settings.model_copy(update=c)).granularity:.3g}" for c in changes)
        )
    found = search_scales(table, settings.model_copy(update={"criterion": "accuracy"}))
    return [*row, f"{found.granularity:.3g} ({found.score:.1%} against {found.required:.1%})"]


def speed(name: str, table: Table, settings: ScaleSettings) -> list[object]:
    """The whole search, preparation and breeding included, against its bare evaluations by pandas."""
    ladders = Ladders.of(table, settings)
    criterion, asked = decisions_kept(ladders, 1.0), []

    def recorded(levels: Integers) -> float:
        asked.append(levels.copy())
        return criterion.score(levels)

    rng = np.random.default_rng(settings.seed)
    search_ladders(ladders, replace(criterion, score=recorded), settings, rng, lambda done: None)
    sample = [asked[place] for place in rng.permutation(len(asked))[:SAMPLED]]
    frame = pd.DataFrame(ladders.codes.T).assign(label=ladders.labels, everything=0)

    def labels_among_lookalikes(levels: Integers) -> Any:
        columns = ladders.chosen(levels).tolist() or ["everything"]
        return frame.groupby(columns, sort=False)["label"].transform("nunique").to_numpy()

    finest = labels_among_lookalikes(ladders.heights)

    def by_pandas() -> list[float]:
        return [float((labels_among_lookalikes(levels) == finest).mean()) for levels in sample]

    if by_pandas() != [criterion.score(levels) for levels in sample]:
        raise SystemExit(f"{name}: pandas and the search disagree")
    seconds = best_seconds({"own": lambda: search_scales(table, settings), "pandas": by_pandas}, repeats=2)
    whole = seconds["pandas"] * len(asked) / len(sample)
    ratio = whole / seconds["own"]
    return [name, f"{len(asked):,}", seconds["own"], whole, ratio, "met" if ratio >= TARGET else "MISSED"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder with categorical/*.csv; without it, a generated table")
    parser.add_argument("--quick", action="store_true", help="a tiny search, to see that the benchmark runs")
    options = parser.parse_args()
    paths = sorted(options.data.glob("categorical/*.csv")) if options.data else []
    tables = {path.stem: read_table(path, Schema()) for path in paths} or {"generated": generated()}
    settings = ScaleSettings(population=10, generations=1) if options.quick else ScaleSettings()
    with cores(1):
        kept = [coarseness(name, table, settings) for name, table in tables.items()]
        header = ["Table", "Features", "Stepwise", "Best of 150 orders", "Genetic", "Check", ""]
        show("Features kept at ζ = 1", header, kept)
        show(
            "Granularity against ζ, genetic / stepwise, with nested bins",
            ["Table", *(f"ζ = {share:g}" for share in SHARES), "Accuracy-preserving"],
            [against_share(name, table, settings) for name, table in tables.items()],
        )
        show(
            f"The search against pandas groupby, which is timed on {SAMPLED} of its evaluations and scaled up",
            ["Table", "Evaluations", "Search, s", "pandas, s", "Ratio", f"At least {TARGET}"],
            [speed(name, table, settings) for name, table in tables.items()],
        )
    if any(row[-1] == "MISSED" for row in kept):
        raise SystemExit("a check value was missed")


if __name__ == "__main__":
    main()
