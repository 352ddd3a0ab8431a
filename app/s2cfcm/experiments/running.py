"""An experiment file in, a folder of results out."""

from collections.abc import Callable, Sequence
from pathlib import Path

from s2cfcm.simulation.running import simulate
from s2cfcm.summary import Summary
from s2cfcm_common.settings.experiment import Experiment
from s2cfcm_common.settings.loading import dump, load
from s2cfcm_common.storage import resumable_folder
from s2cfcm_coordinator.driver import State


def run(
    experiment: str | Path,
    out: str | Path,
    *,
    overrides: Sequence[str] = (),
    in_process: bool = False,
    overwrite: bool = False,
    resume: bool = False,
    watch: Callable[[State], None] | None = None,
) -> Summary:
    """Simulate the federation in an experiment file, write its results to `out`, and return its summary.

    Each site is a process of its own, reached over gRPC, unless `in_process`. `overrides` are
    `key=value` strings, as for `--set`. `watch` sees the coordinator's state after every exchange.
    """
    settings = load(Path(experiment), Experiment, overrides)
    with resumable_folder(Path(out), overwrite, resume) as (folder, checkpoints):
        (folder / "experiment.yaml").write_text(dump(settings.resolved(folder)), encoding="utf-8")
        return simulate(settings, folder, in_process, watch, checkpoints)
