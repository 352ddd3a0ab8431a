"""What the terminal shows of a study."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from s2cfcm import display
from s2cfcm.experiments.studies import Tally
from s2cfcm.experiments.tables import main_sheets
from s2cfcm.report import study_page
from s2cfcm.report.records import StudyRecord, read_summary
from s2cfcm.summary import Summary
from s2cfcm_common.errors import RunError
from s2cfcm_common.storage import is_unfinished

_LOG_LINES = 10
_MAX_ROWS = 60
_MAX_NOTES = 5


@contextmanager
def trial_progress(out: Path) -> Iterator[Tally]:
    """Yield a tally that draws a bar, or logs a few lines where there is no terminal."""
    console = display.console(stderr=True)
    logged = -1
    columns = TextColumn("Trials"), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn(), "{task.description}"
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("Reading the tables.", total=None)

        def tally(done: int, failed: int, total: int) -> None:
            nonlocal logged
            failures = f"({failed:,} failed)" if failed else ""
            bar.update(task, completed=done, total=total, description=failures)
            if not console.is_terminal and logged < done * _LOG_LINES // total:
                logged = done * _LOG_LINES // total
                display.say(f"Trials: {done:,} of {total:,} {failures}".strip())

        try:
            yield tally
        except BaseException as stop:
            if not isinstance(stop, Exception) and is_unfinished(out):  # a signal; errors give their remedy
                display.say("Finished trials are kept. Run the same command with --resume to go on.")
            raise


def conclude_study(summary: Summary, out: Path) -> int:
    """Print a study's tables, and return its exit status."""
    study = read_summary(summary)
    assert isinstance(study, StudyRecord)
    display.show_answers(study_page.opening(study))
    for sheet in main_sheets(summary):
        header = [name.rpartition(".")[2] for name in sheet.header]  # whole keys crowd a terminal
        header = header if len(set(header)) == len(header) else sheet.header
        display.show_table(sheet.title, header, sheet.rows[:_MAX_ROWS])
        if len(sheet.rows) > _MAX_ROWS:
            print(f"results.md has {len(sheet.rows) - _MAX_ROWS:,} more rows.")
    display.show_notes(summary["notes"], _MAX_NOTES)
    if summary["unconverged"]:
        print(f"{summary['unconverged']:,} of {summary['trials']:,} trials stopped at max_rounds without converging.")
    if summary["failed"]:
        first = summary["failures"][0]
        print(f"{summary['failed']:,} of {summary['trials']:,} trials failed; results.csv says why.")
        print(f"The first, {first['method']} in setting {first['setting']}: {first['error']}")
    display.point_to(out)
    if summary["failed"]:
        return RunError.exit_status
    return 0 if summary["converged"] else display.UNCONVERGED
