"""An experiment file in, a folder of results out."""

import json
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from os import PathLike, fspath
from pathlib import Path
from typing import Any

import numpy as np

from s2cfcm import display
from s2cfcm.experiments.notebook import ShownSummary
from s2cfcm.experiments.provenance import Provenance
from s2cfcm.experiments.single import run_single
from s2cfcm.experiments.sources import Sources
from s2cfcm.experiments.studies import run_study
from s2cfcm.experiments.terminal import trial_progress
from s2cfcm.report import write_report
from s2cfcm.summary import Summary, finished_summary, with_notes, write_results
from s2cfcm_common.errors import InputError
from s2cfcm_common.settings.split import BUNDLED
from s2cfcm_common.settings.sweeps import Design, load_design
from s2cfcm_common.storage import resumable_folder


def run(
    experiment: str | PathLike[str] | Mapping[str, Any] | Design,
    out: str | PathLike[str],
    *,
    overrides: Mapping[str, Any] | Sequence[str] = (),
    in_process: bool = False,
    overwrite: bool = False,
    resume: bool = False,
    progress: bool = True,
    record: bool = False,
) -> Summary:
    """Run an experiment as `s2cfcm run` does, write its results to the folder `out`, and return its summary.

    experiment: a YAML file, or a dict of its keys, whose paths are then relative to the working directory.
    overrides: changes to it, such as {"split.labelled": 0.1}, or a list of `KEY=VALUE` as for `--set`.
    in_process: call the sites directly, rather than as a process each over gRPC. A study's trials always do.
    overwrite: replace earlier results in `out`.
    resume: go on with an interrupted run, or return a finished one as it stands.
    progress: show rounds or trials on standard error.
    record: also write every number that each party could decode, as `out`/transcripts/PARTY.npz.

    Example: run({"layout": "rows", "split": {"data": "wine"}, "repeats": 5, "compare": ["alone"]}, "results")
    """
    design = experiment if isinstance(experiment, Design) else _design(experiment, overrides)
    if record and not design.single:
        raise InputError("Transcripts are of one run, and this is a study of many. Record one of its settings alone.")
    out = Path(out)
    sources = Sources()
    provenance = Provenance.of(design, sources)
    if resume and provenance.is_recorded_in(out) and (summary := finished_summary(out)):
        return ShownSummary(summary)
    inputs = _inputs(design, provenance)
    with resumable_folder(out, overwrite, resume, inputs, _expected_names(design)) as (folder, checkpoints):
        provenance.write(folder)
        changes = provenance.changes_since(design.folder)
        if design.single:
            with display.progress() if progress else nullcontext() as watch:
                summary = run_single(design, sources, folder, checkpoints, in_process, watch, record)
        else:
            with trial_progress(out) if progress else nullcontext() as tally:
                summary = run_study(design, sources, provenance.fingerprint, folder, checkpoints, tally)
        summary = with_notes(summary, [*changes, *sources.notes(), *summary["notes"]])
        write_results(summary, folder)
        write_report(folder)
    return ShownSummary(summary)


def _inputs(design: Design, provenance: Provenance) -> list[Path]:
    tables = [Path(name) for name in provenance.digests if name not in BUNDLED]
    earlier = [folder / "summary.json" for folder in (design.study.apply, design.study.numbered_as) if folder]
    return [Path(design.document.source), *tables, *earlier]


def _expected_names(design: Design) -> list[str]:
    """Results whose names a user's own files may well have. To refuse those now spares the work."""
    names = ["experiment.yaml", "provenance.json", "report.html"]
    if design.single and design.study.layout == "rows":
        names.append("model.npz")
    if design.single and design.study.table1:
        names.append("table1.csv")
    if design.single and design.study.outcomes:
        names.append("outcomes.csv")
    if design.study.split or not design.single:
        names.append("results.csv")
    if not design.single:
        names += ["results.md", "results.tex"]
    return names


def _design(
    experiment: str | PathLike[str] | Mapping[str, Any], overrides: Mapping[str, Any] | Sequence[str]
) -> Design:
    if isinstance(overrides, Mapping):
        overrides = [f"{key}={_as_json(value)}" for key, value in overrides.items()]
    elif isinstance(overrides, str):
        overrides = [overrides]
    keys = json.loads(_as_json(dict(experiment))) if isinstance(experiment, Mapping) else Path(experiment)
    return load_design(keys, overrides)


def _as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=_plain)


def _plain(value: Any) -> Any:
    if isinstance(value, PathLike):
        return fspath(value)
    if isinstance(value, range | np.ndarray | np.generic):
        return np.asarray(value).tolist()
    raise InputError(
        f"An experiment holds numbers, text, paths, lists and dicts, not a {type(value).__name__}. "
        "Save a table as a file and name that, or fit it with S2CFCM."
    )
