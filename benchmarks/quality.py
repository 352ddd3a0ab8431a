"""The quality table: `joint` at its defaults beside each site alone, `induced`, and scikit-learn on pooled data.

    python benchmarks/quality.py --data FOLDER [--tables OTHER_FOLDER]

FOLDER holds `tables/`, and perhaps `mfeat/` and `heart/`. Each table has its classes in a column `label`.
Scores are the accuracy in % on the unlabelled objects of sound sites, or with no labels the adjusted Rand index.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
from joblib import Parallel, delayed

from s2cfcm.experiments.federation import Federation
from s2cfcm.experiments.methods import fit
from s2cfcm.experiments.scoring import score
from s2cfcm.experiments.splitting import split_table
from s2cfcm_common.errors import S2CFCMError
from s2cfcm_common.settings.method import Layout, Method
from s2cfcm_common.settings.schema import Schema
from s2cfcm_common.settings.split import Fault, Split
from s2cfcm_site.tables import Coded, Table, read_table
from timing import show

SCENARIOS = ("even", "skewed", "scrambled", "mislabelled", "views", "misjoined", "unlabelled")
COLUMNS = {
    "alone": "alone",
    "induced": "induced",
    "logistic": "pooled logistic",
    "label_spreading": "pooled spreading or k-means",
    "joint": "joint",
}
ROW_SITES, COLUMN_SITES, HEART_SEEDS = 6, 4, 10
USUAL = {"objects": 3000, "labelled": 0.05, "least_labels": 4}


@dataclass(frozen=True)
class Case:
    scenario: str
    name: str
    table: Table
    layout: Layout
    keys: dict[str, Any]
    seed: int

    def measure(self) -> dict[str, float]:
        """Each method's score; NaN where it failed."""
        split = Split.model_construct(data=self.name, **USUAL | self.keys)
        federation = split_table(self.table, self.layout, split, self.seed)
        assert self.table.labels
        clusters = "auto" if split.labelled else len(self.table.labels.levels)
        method = Method(layout=self.layout, clusters=clusters, seed=self.seed)
        names = ["alone", "logistic", "label_spreading"] if split.labelled else ["kmeans"]
        row = {}
        for name in [*names, *["induced"] * (self.layout == "rows"), "joint"]:
            try:
                scores = score(federation, fit(name, method, federation))[0]
            except S2CFCMError as error:
                print(f"{name} failed on {self.name}, {self.scenario}, seed {self.seed}: {error}")
                scores = {}
            value = scores.get("accuracy" if split.labelled else "ari")
            row["label_spreading" if name == "kmeans" else name] = np.nan if value is None else value
            if name == "joint" and (beta := scores.get("faulty_beta")) is not None:
                row["faulty_beta"] = beta
        return row


def scenario_case(scenario: str, path: Path, table: Table, seed: int) -> Case:
    keys: dict[str, Any] = {
        "even": {},
        "skewed": {"skew": 0.5},
        "scrambled": {"faults": [Fault(scrambled=1)]},
        "mislabelled": {"faults": [Fault(wrong_labels=1)]},
        "unlabelled": {"skew": 0.5, "labelled": 0.0},
    }
    name = path.name.partition(".")[0]
    if scenario in keys:
        return Case(scenario, name, table, "rows", {"sites": ROW_SITES} | keys[scenario], seed)
    shuffled = np.random.default_rng(seed).permutation(list(table.columns))
    views = [view.tolist() for view in np.array_split(shuffled, min(COLUMN_SITES, len(shuffled)))]
    if scenario == "views":
        return Case(scenario, name, table, "columns", {"features": views}, seed)
    # One more site holds the first one's features under the wrong ids.
    keys = {"features": [*views, views[0]], "faults": [Fault(sites=[len(views) + 1], misjoined=1)]}
    return Case(scenario, name, table, "columns", keys, seed)


def mfeat_cases(folder: Path, seeds: int) -> Iterator[Case]:
    views = {path.name: read_table(path, Schema()) for path in sorted(folder.glob("*.csv*"))}
    if views:
        table = Federation("columns", views).pool.table
        keys = {"features": [[f"{site}: *"] for site in range(len(views))]}  # as pooling names them
        yield from (Case("mfeat, six views", "mfeat", table, "columns", keys, seed) for seed in range(seeds))


def heart_cases(folder: Path, seeds: int) -> Iterator[Case]:
    schema = Schema.model_validate({"missing": {"chol": ["0"]}, "classes": {"ill": ["1", "2", "3", "4"]}})
    hospitals = {path.stem: read_table(path, schema) for path in sorted(folder.glob("*.csv"))}
    if hospitals:
        table = Federation("rows", hospitals).pool.table
        places = np.repeat(np.arange(len(hospitals), dtype=np.int32), [own.rows for own in hospitals.values()])
        table = replace(table, columns=table.columns | {"hospital": Coded(tuple(hospitals), places)})
        keys = {"by": "hospital", "labelled": 0.1}
        yield from (Case("heart, four hospitals", "heart", table, "rows", keys, seed) for seed in range(seeds))


def cells(scenario: str, rows: Sequence[dict[str, float]]) -> list[str]:
    means = {name: fmean(row[name] for row in rows) for name in rows[0]}
    scale, decimals = (1, 3) if scenario == "unlabelled" else (100, 1)
    scores = [f"{means[name] * scale:.{decimals}f}" if name in means else "" for name in COLUMNS]
    return [*scores, f"{means['faulty_beta']:.3f}" if "faulty_beta" in means else ""]


def report(cases: Sequence[Case], rows: Sequence[dict[str, float]], every_table: bool) -> None:
    by_scenario, by_table = defaultdict(list), defaultdict(list)
    for case, row in zip(cases, rows, strict=True):
        by_scenario[case.scenario].append(row)
        by_table[case.scenario, case.name].append(row)
    header = [*COLUMNS.values(), "faulty site's β"]
    show("Quality", ["scenario", *header], [[name, *cells(name, own)] for name, own in by_scenario.items()])
    lines, losses = [], []
    for (scenario, name), own in by_table.items():
        lines.append([scenario, name, *cells(scenario, own)])
        means = {method: fmean(row[method] for row in own) for method in COLUMNS if method in own[0]}
        if better := [COLUMNS[m] for m, mean in means.items() if mean > means["joint"] or np.isnan(means["joint"])]:
            losses.append([*lines[-1], ", ".join(better)])
    if every_table:
        show("Every table", ["scenario", "table", *header], lines)
    show(f"Where joint loses: {len(losses)} of {len(lines)} cases", ["scenario", "table", *header, "to"], losses)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, help="a folder with tables/, and perhaps mfeat/ and heart/")
    parser.add_argument("--tables", type=Path, help="a folder of other tables, to score in place of those")
    parser.add_argument("--only", nargs="+", metavar="NAME", help="these tables alone, such as iris or heart")
    parser.add_argument("--scenarios", nargs="+", choices=SCENARIOS, default=SCENARIOS)
    parser.add_argument("--seeds", type=int, help=f"by default 3, and {HEART_SEEDS} for heart")
    parser.add_argument("--every-table", action="store_true", help="also print each table's scores")
    parser.add_argument("--workers", type=int, default=1)
    options = parser.parse_args()
    if not (options.data or options.tables):
        print("The quality table needs labelled tables: pass --data or --tables.")
        return

    def wanted(name: str) -> bool:
        return not options.only or name in options.only

    seeds, folder = options.seeds or 3, options.tables or options.data / "tables"
    paths = [path for path in sorted(folder.glob("[!.]*")) if {".csv", ".parquet"} & set(path.suffixes)]
    tables = {path: read_table(path, Schema()) for path in paths if wanted(path.name.partition(".")[0])}
    if unlabelled := [path for path, table in tables.items() if not table.labels]:
        parser.error(f"{unlabelled[0]} has no column `label`")
    cases = [
        scenario_case(scenario, path, table, seed)
        for scenario in options.scenarios
        for path, table in tables.items()
        for seed in range(seeds)
    ]
    if not options.tables and wanted("mfeat"):
        cases += mfeat_cases(options.data / "mfeat", seeds)
    if not options.tables and wanted("heart"):
        cases += heart_cases(options.data / "heart", options.seeds or HEART_SEEDS)
    if not cases:
        parser.error(f"no tables in {folder}")
    rows = [cases[0].measure()]  # here, so that workers find the kernels compiled
    rows += Parallel(options.workers)(delayed(case.measure)() for case in cases[1:])
    report(cases, rows, options.every_table)


if __name__ == "__main__":
    main()
