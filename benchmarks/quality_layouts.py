"""Both layouts, with faulty sites: `joint` beside each site alone, `induced`, and scikit-learn on pooled data.

Scores are the accuracy in % on the unlabelled objects of sound sites, or with no labels the adjusted Rand index.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from quality_tables import Choice
from s2cfcm.experiments.federation import SiteTables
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
ROW_SITES, COLUMN_SITES = 6, 4
SEEDS, HEART_SEEDS = 3, 10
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
        table = SiteTables("columns", views).pool.table
        keys = {"features": [[f"{site}: *"] for site in range(len(views))]}  # as pooling names them
        yield from (Case("mfeat, six views", "mfeat", table, "columns", keys, seed) for seed in range(seeds))


def heart_cases(folder: Path, seeds: int) -> Iterator[Case]:
    schema = Schema.model_validate({"missing": {"chol": ["0"]}, "classes": {"ill": ["1", "2", "3", "4"]}})
    hospitals = {path.stem: read_table(path, schema) for path in sorted(folder.glob("*.csv"))}
    if hospitals:
        table = SiteTables("rows", hospitals).pool.table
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


def run(choice: Choice) -> None:
    seeds = choice.seeds or SEEDS
    tables = {path: read_table(path, Schema()) for path in choice.paths("tables/*")}
    if unlabelled := [path for path, table in tables.items() if not table.labels]:
        raise SystemExit(f"{unlabelled[0]} has no column `label`")
    cases = [
        scenario_case(scenario, path, table, seed)
        for scenario in choice.among(SCENARIOS)
        for path, table in tables.items()
        for seed in range(seeds)
    ]
    if choice.data and choice.wants("mfeat"):
        cases += mfeat_cases(choice.data / "mfeat", seeds)
    if choice.data and choice.wants("heart"):
        cases += heart_cases(choice.data / "heart", choice.seeds or HEART_SEEDS)
    if cases:
        report(cases, choice.each(Case.measure, cases), choice.every_table)
