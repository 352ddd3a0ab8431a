"""An experiment with one trial, run as a real federation of files."""

import time
from pathlib import Path

import polars as pl

from s2cfcm.experiments.federation import as_series
from s2cfcm.experiments.methods import Guess, federated
from s2cfcm.experiments.scoring import AGAINST_LABELS
from s2cfcm.experiments.sources import Sources
from s2cfcm.experiments.tables import write_results
from s2cfcm.experiments.trials import TrialResult, list_trials
from s2cfcm.simulation.running import simulate
from s2cfcm.summary import Summary
from s2cfcm_common.names import fold
from s2cfcm_common.settings.schema import Schema
from s2cfcm_common.settings.sweeps import Design
from s2cfcm_coordinator.driver import Watch
from s2cfcm_site.model import SiteModel
from s2cfcm_site.tables import Coded, Table


def run_single(
    design: Design,
    sources: Sources,
    folder: Path,
    checkpoints: Path,
    in_process: bool,
    watch: Watch | None,
    record: bool = False,
) -> Summary:
    """Run the experiment's `sites`, or else deal out its `split` as files, run those and score them."""
    if not design.study.split:
        return simulate(design.study.federation(), folder, in_process, watch, checkpoints, record)
    (trial,) = list_trials(design, sources)
    federation = trial.federation()
    sites = []
    (folder / "data").mkdir()
    for name, table in federation.tables.items():
        path = folder / "data" / f"{name}.parquet"
        sites.append({"name": name, "data": path, "schema": _write_table(table, path).model_dump()})
    began = time.perf_counter()
    summary = simulate(trial.study.federation(sites=sites, schema={}), folder, in_process, watch, checkpoints, record)
    seconds = time.perf_counter() - began
    guesses = [_read_guess(folder / "sites" / name) for name in federation.tables]
    result = TrialResult.of(trial.key, federation, federated(guesses, summary), seconds)
    write_results(design, [result], folder)
    summary["scores"] = {name: result.scores.get(name) for name in (*AGAINST_LABELS, "faulty_beta")}
    summary["scores"]["by_site"] = {site.site: {"accuracy": site.accuracy, "ari": site.ari} for site in result.sites}
    summary["faulty"] = [site.site for site in result.sites if site.faulty]
    return summary


def _write_table(table: Table, path: Path) -> Schema:
    """Write a site's file, and return the schema under which it reads back as it is."""
    taken = {fold(name) for name in table.columns}
    id_name = _unused("id", taken)
    label_name = _unused("label", taken)
    columns = {id_name: table.ids} | {name: as_series(column) for name, column in table.columns.items()}
    if table.labels:
        columns[label_name] = as_series(table.labels)
    with path.open("wb") as file:
        pl.DataFrame(columns).write_parquet(file)
    return Schema(
        id=id_name,
        label=label_name if table.labels else "",
        classes={name: [name] for name in table.labels.levels} if table.labels else {},
        categorical=[name for name, column in table.columns.items() if isinstance(column, Coded)],
        numeric=[name for name, column in table.columns.items() if not isinstance(column, Coded)],
    )


def _unused(name: str, taken: set[str]) -> str:
    return _unused(f"{name}_", taken) if name in taken else name


def _read_guess(folder: Path) -> Guess:
    model, _ = SiteModel.load(folder / "model.npz")
    written = pl.read_csv((folder / "memberships.csv").read_bytes(), infer_schema=False)
    return Guess.of(model, written[:, -len(model.clusters.classes) :].cast(pl.Float64).to_numpy())
