"""Many trials into one folder."""

from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path

from s2cfcm.experiments.journal import journal
from s2cfcm.experiments.summaries import summarise_study
from s2cfcm.experiments.tables import write_results, write_sheets
from s2cfcm.experiments.trials import Trial
from s2cfcm.experiments.workers import run_trials
from s2cfcm.summary import Summary, write_summary
from s2cfcm_common.errors import InputError, RunError
from s2cfcm_common.settings.sweeps import Design

Tally = Callable[[int, int, int], None]  # trials done, of which failed, and in all


def run_study(
    design: Design,
    trials: Sequence[Trial],
    fingerprint: str,
    notes: Sequence[str],
    folder: Path,
    checkpoints: Path,
    tally: Tally | None,
) -> Summary:
    with journal(checkpoints, fingerprint) as (finished, add):
        pending, failed = [trial for trial in trials if trial.key not in finished], 0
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
    summary = summarise_study(design, results, notes)
    write_results(design, results, folder)
    write_sheets(summary, folder)
    write_summary(summary, folder)
    return summary
