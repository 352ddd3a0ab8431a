"""What the terminal shows: progress on standard error, results on standard output."""

import re
import sys
import textwrap
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from rich import box
from rich.console import Console
from rich.progress import Progress
from rich.table import Table
from rich.text import Text

from s2cfcm.report import answers, blocks, classes, clusters, outcomes, privacy, sites
from s2cfcm.report.blocks import Card
from s2cfcm.report.phrases import counted, in_words
from s2cfcm.report.records import Run, read_run
from s2cfcm.summary import Summary
from s2cfcm_common.logs import printable
from s2cfcm_coordinator.driver import State, Watch

UNCONVERGED = 3
_MAX_SITES = 10
_MAX_ROWS = 20
_MAX_OUTCOMES = 5
_MAX_DIFFERENCES = 5
_MAX_NOTES = 12
_MAX_ALIKE = 2
_OPENING = re.compile(r"[^\W\d]+( [^\W\d]+)?")
_STYLES = {"good": "bold green", "warning": "bold yellow", "plain": "bold"}
_ROUNDS_A_LOG_LINE = 10
_WIDEST_NUMBER = 12


def console(stderr: bool = False) -> Console:
    """Markup is off because names and notes are users' text. A notebook is no terminal, whatever it claims."""
    terminal = (sys.stderr if stderr else sys.stdout).isatty()
    return Console(
        stderr=stderr, force_terminal=terminal, force_jupyter=False, markup=False, emoji=False, highlight=False
    )


def say(message: str) -> None:
    console(stderr=True).print(message, soft_wrap=True)


@contextmanager
def working(message: str) -> Iterator[None]:
    """A live line on a terminal, for work that cannot tell how far it is."""
    with console(stderr=True).status(message):
        yield


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[float], None]]:
    """Yield a function of the share that is done: a bar on a terminal, and elsewhere a line for each tenth."""
    screen = console(stderr=True)
    tenths = 0
    with Progress(console=screen, transient=True, disable=not screen.is_terminal) as bar:
        task = bar.add_task(title, total=1)

        def advance(done: float) -> None:
            nonlocal tenths
            bar.update(task, completed=done)
            if not screen.is_terminal and tenths < int(10 * done) < 10:
                tenths = int(10 * done)
                say(f"{title}: {done:.0%}")

        yield advance


@contextmanager
def progress() -> Iterator[Watch]:
    """Yield a watcher that keeps stage, round and J on a live line, and logs a few of them."""
    screen = console(stderr=True)
    shown = 0
    with screen.status("Reading the tables. A first run also compiles the kernels.") as status:

        def watch(state: State) -> None:
            nonlocal shown
            if len(state.history) == shown:
                return
            shown = len(state.history)
            step = state.history[-1].step
            line = f"{step.stage:<12} round {shown:>3}   J = {step.objective:.5f}"
            if step.stage == "apply":  # nothing is fitted, so there is no objective
                line = "Applying the earlier model."
            status.update(line)
            if shown == 1 or shown % _ROUNDS_A_LOG_LINE == 0 or state.history[-2].step.stage != step.stage:
                screen.print(line)

        yield watch


def conclude(summary: Summary, out: Path | None) -> int:
    """Print what a run found, beginning as its report does, and return its exit status."""
    run = read_run(summary)
    traits = clusters.traits_of(run)
    opening = answers.opening(run, traits)
    show_answers(opening)
    if len(run.totals) > 1:
        show(clusters.sizes(run, run.totals, traits))
    for outcome in run.outcomes[:_MAX_OUTCOMES]:
        show(outcomes.by_cluster(run, outcome))
    show(classes.by_class(run))
    show(sites.accuracies(run))
    show(sites.hidden_scores(run))
    show(sites.differences(run), _MAX_DIFFERENCES)
    has_suspect = any(own.suspect for own in run.standings)
    if not run.applied and (has_suspect or (run.has_classes and len(run.sites) > 2)):
        show(sites.beta(run, _MAX_SITES))
    if caveat := privacy.noisy_figures(run):
        print(f"{caveat}\n")
    show_notes(_condensed(answers.other_notes(run, opening), run.sites), _MAX_NOTES)
    if out:
        point_to(out)
    return exit_status(run)


def exit_status(run: Run) -> int:
    return 0 if run.converged else UNCONVERGED


def show_answers(found: Sequence[Card]) -> None:
    screen = console()
    for answer in found:
        verdict = Text(printable(answer.verdict), _STYLES[answer.tone])
        screen.print(answer.question, verdict, soft_wrap=True)
        for line in filter(None, [answer.detail, *answer.points, answer.caveat]):
            text = printable(line)
            print(textwrap.indent(textwrap.fill(text, screen.width - 3) if screen.is_terminal else text, "  "))
    screen.print()


def show_notes(lines: Sequence[str], most: int) -> None:
    for note in lines[:most]:
        print(f"Note: {printable(note)}")
    if len(lines) > most:
        print(f"The report has {counted(len(lines) - most, 'more note')}.")


def point_to(out: Path) -> None:
    print(f"Results are in {out}. Open {out / 'report.html'}")
    if (out / "paper/methods.txt").exists():
        print(f"Tables, figures and methods for a paper are in {out / 'paper'}")


def show(table: blocks.ReportTable | None, most: int = _MAX_ROWS) -> None:
    """One of the report's tables."""
    if table:
        rows = [[", ".join([cell.text, *cell.flags]) for cell in row] for row in table.cells[:most]]
        cut = f": the first {most} of {len(table.rows):,}" if len(table.rows) > most else ""
        show_table(table.title + cut, table.header, rows)


def _condensed(notes: Sequence[str], names: Sequence[str]) -> list[str]:
    """Where several sites have a note that opens with the same words, the first stands for them all."""
    known = set(names)
    kinds: dict[str | int, list[str]] = {}
    for place, note in enumerate(notes):
        site, _, text = note.partition(": ")
        opening = _OPENING.match(text) if site in known else None
        kinds.setdefault(opening[0] if opening else place, []).append(note)
    return [line for alike in kinds.values() for line in _folded(alike)]


def _folded(alike: list[str]) -> list[str]:
    by_site: dict[str, list[str]] = {}
    for note in alike:
        site, _, text = note.partition(": ")
        by_site.setdefault(site, []).append(text)
    if len(by_site) <= _MAX_ALIKE:
        return alike
    first, *others = by_site
    if all(by_site[site] == by_site[first] for site in others):
        return [f"{in_words(list(by_site), 3)}: {text}" for text in by_site[first]]
    lines = [f"{first}: {text}" for text in by_site[first]]
    lines[-1] += f" The report has notes like this for {in_words(others, 3)}."
    return lines


def show_table(title: str, header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False)
    for place, name in enumerate(header):
        narrow = all(len(row[place]) < _WIDEST_NUMBER for row in rows)
        table.add_column(printable(name), justify="right" if place and narrow else "left", overflow="fold")
    for row in rows:
        table.add_row(*map(printable, row))
    screen = console()
    screen.print(printable(title), style="bold", soft_wrap=True)
    screen.print(table)
    screen.print()
