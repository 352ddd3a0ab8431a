"""A federation of files on this machine."""

import secrets
import shutil
import tempfile
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np

from s2cfcm.simulation.direct import DirectLink
from s2cfcm.simulation.processes import site_processes
from s2cfcm.summary import Summary, applied_model, federation_model, summarise
from s2cfcm_common.settings.experiment import Experiment
from s2cfcm_common.settings.loading import validate
from s2cfcm_common.settings.policy import Policy
from s2cfcm_common.settings.schema import Schema
from s2cfcm_common.settings.selection import with_mergers
from s2cfcm_common.storage import foreign_files, whole_file, write_private
from s2cfcm_common.warming import warm_usual
from s2cfcm_coordinator.checkpoints import Checkpoints
from s2cfcm_coordinator.driver import State, Watch
from s2cfcm_coordinator.link import Link
from s2cfcm_coordinator.plan import Plan
from s2cfcm_coordinator.running import drive
from s2cfcm_coordinator.transcripts import Transcripts
from s2cfcm_site.model import SiteModel
from s2cfcm_site.results import MODEL_FILE, TRANSCRIPT_FILE
from s2cfcm_site.simulated import SimulatedSite

_MEANINGS = {"missing", "categorical", "categories", "standardise_rows", "scales"}  # keys of a schema


def simulate(
    experiment: Experiment,
    folder: Path,
    in_process: bool,
    watch: Watch | None,
    checkpoints: Path | None = None,
    record: bool = False,
) -> Summary:
    """Run the experiment's `sites` into `folder`, going on from `checkpoints` if it has any.

    The caller writes the summary and the report, since it may have more to say.
    """
    plan = Plan(experiment, tuple(site.name for site in experiment.sites))
    transcripts = Transcripts(plan.sites) if record else None
    applied = applied_model(experiment)
    if applied:
        experiment = _with_applied_schema(experiment)
    with ExitStack() as stack:
        work = checkpoints or Path(stack.enter_context(tempfile.TemporaryDirectory(dir=folder)))
        journal = Checkpoints(work, plan, keeps_last=False)
        state = journal.load() or State.begin(plan.sites)
        sites = _sites(experiment, work, record)
        journal.begin(state)
        with ExitStack() as running:
            running.enter_context(journal.saving_on_failure())
            if in_process:
                link: Link = DirectLink({name: site.build(name) for name, site in sites.items()})
            else:
                link = running.enter_context(site_processes(sites, experiment.precision))
                warm_usual(experiment.precision)
            recording = transcripts.record if transcripts else None
            outcome, state = drive(plan, link, watch, state, journal, recording, applied)
        # The audit logs stay in the checkpoint too, until the results are whole.
        collect = partial(_move_or_copy, foreign_files(work))
        shutil.copytree(work / "sites", folder / "sites", copy_function=collect)
    if model := federation_model(outcome):
        model.save(folder / MODEL_FILE, with_mergers(experiment.table_schema, experiment.mergers))
    if transcripts:
        for decoded in folder.glob(f"sites/*/{TRANSCRIPT_FILE}"):
            with np.load(decoded) as arrays:
                transcripts.arrays[decoded.parent.name] |= arrays
            decoded.unlink()
        transcripts.save(folder / "transcripts")
    return summarise(plan, outcome, state)


def _with_applied_schema(experiment: Experiment) -> Experiment:
    """Fill in what cells mean from the applied run's schema, wherever the experiment does not say."""
    assert experiment.apply
    _, earlier = SiteModel.load(experiment.apply / MODEL_FILE)
    keys = earlier.model_dump(include=_MEANINGS) | experiment.table_schema.model_dump(exclude_defaults=True)
    schema = validate(keys, Schema, "schema, with that of the applied run")
    return experiment.model_copy(update={"table_schema": schema})


def _sites(experiment: Experiment, work: Path, record: bool) -> dict[str, SimulatedSite]:
    if not (work / "id.secret").exists():
        with whole_file(work / "id.secret") as draft:
            write_private(draft, secrets.token_hex(32).encode())
    policy = Policy.simulating(experiment)
    secret = (work / "id.secret").read_text("utf-8")
    sites = {}
    for site in experiment.sites:
        data, schema = experiment.source_of(site)
        out = work / "sites" / site.name
        applied = experiment.apply / "sites" / site.name if experiment.apply else None
        sites[site.name] = SimulatedSite(
            data=data,
            table_schema=schema,
            policy=policy,
            secret=secret,
            seed=experiment.seed,
            out=out,
            applied=applied,
            recording=record,
        )
    return sites


def _move_or_copy(foreign: set[Path], source: str, target: str) -> object:
    if Path(source) in foreign:
        return None
    return (shutil.copy if source.endswith("audit.jsonl") else shutil.move)(source, target)
