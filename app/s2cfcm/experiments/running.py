"""An experiment file in, a folder of results out."""

import json
from collections.abc import Sequence
from pathlib import Path

from s2cfcm.experiments.provenance import Provenance
from s2cfcm.experiments.single import run_split
from s2cfcm.experiments.sources import Sources
from s2cfcm.experiments.studies import Tally, run_study
from s2cfcm.experiments.trials import list_trials
from s2cfcm.report import write_report
from s2cfcm.simulation.running import simulate
from s2cfcm.summary import Summary
from s2cfcm_common.settings.sweeps import Design, load_design
from s2cfcm_common.storage import CHECKPOINTS, resumable_folder
from s2cfcm_coordinator.driver import Watch


def run(
    experiment: str | Path | Design,
    out: str | Path,
    *,
    overrides: Sequence[str] = (),
    in_process: bool = False,
    overwrite: bool = False,
    resume: bool = False,
    watch: Watch | None = None,
    tally: Tally | None = None,
) -> Summary:
    """Run an experiment file, write its results to `out`, and return its summary.

    `overrides` are `key=value` strings, as for `--set`. With `resume`, an interrupted run goes on,
    and a finished one is returned as it stands.

    In one federation each site is a process of its own, reached over gRPC, unless `in_process`, and
    `watch` sees the coordinator's state after every exchange. In a study each trial runs within one
    process, and `tally` is told how many are done, how many of those failed, and how many there are.
    """
    design = experiment if isinstance(experiment, Design) else load_design(Path(experiment), overrides)
    out, sources = Path(out), Sources()
    provenance = Provenance.of(design, sources)
    if resume and (out / "summary.json").exists() and not (out / CHECKPOINTS).exists() and provenance.made(out):
        return dict(json.loads((out / "summary.json").read_bytes()))
    with resumable_folder(out, overwrite, resume) as (folder, checkpoints):
        provenance.write(folder)
        if design.single and not design.study.split:
            return simulate(design.study.federation(), folder, in_process, watch, checkpoints)
        trials = list_trials(design, sources)
        notes = provenance.changes_since(Path(design.document.source).parent) + sources.notes()
        if design.single:
            summary = run_split(design, trials[0], notes, folder, checkpoints, in_process, watch)
        else:
            summary = run_study(design, trials, provenance.fingerprint, notes, folder, checkpoints, tally)
        write_report(folder)
        return summary
