"""Many trials into one folder."""

from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from s2cfcm.experiments.journal import journal
from s2cfcm.experiments.sources import Sources
from s2cfcm.experiments.summaries import summarise_study
from s2cfcm.experiments.tables import write_results, write_sheets
from s2cfcm.experiments.trials import list_trials
from s2cfcm.experiments.workers import run_trials
from s2cfcm.summary import Summary
from s2cfcm_common.errors import InputError, RunError
from s2cfcm_common.settings.sweeps import Design

Tally = Callable[[int, int, int], None]  # trials done, of which failed, and in all


def run_study(
    design: Design, sources: Sources, fingerprint: str, folder: Path, checkpoints: Path, tally: Tally | None
) -> Summary:
    """Run the trials that `checkpoints` lacks, and write the tables of all."""
    trials = list_trials(design, sources)
    with journal(checkpoints, fingerprint) as (finished, add):
        pending = [trial for trial in trials if trial.key not in finished]
        failed = 0
        if tally:
            tally(len(finished), failed, len(trials))
        with closing(run_trials(pending, design.study.workers, design.study.scheduler)) as coming:
            for result in coming:
                add(result)
                failed += result.status == "failed"
                if tally:
                    tally(len(finished), failed, len(trials))
    results = [finished[trial.key] for trial in trials]
    if failed == len(trials):
        raise (InputError if results[0].bad_input else RunError)(f"Every trial failed. The first: {results[0].error}")
    summary = summarise_study(design, results)
    write_results(design, results, folder)
    write_sheets(summary, folder)
    return summary
