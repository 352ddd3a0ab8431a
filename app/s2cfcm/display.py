"""What the terminal shows: progress on standard error, results on standard output."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from rich import box
from rich.console import Console
from rich.progress import Progress
from rich.table import Table

from s2cfcm.report import answers, differences, notes, performance, privacy
from s2cfcm.report.phrases import MISSING, byte_size, counted, percent, shortened
from s2cfcm.report.records import Run, Standing, read_run
from s2cfcm.report.run_plots import largest
from s2cfcm.summary import Summary
from s2cfcm_common.logs import printable
from s2cfcm_coordinator.driver import State, Watch
from s2cfcm_site.overview import Profiles

UNCONVERGED = 3
_MOST_SITES = 10
_MOST_CLUSTERS = 20
_MOST_DIFFERENCES = 5
_MOST_NOTES = 12
_MOST_WARNINGS = 5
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
            status.update(line)
            if shown == 1 or shown % _ROUNDS_A_LOG_LINE == 0 or state.history[-2].step.stage != step.stage:
                screen.print(line)

        yield watch


def conclude(summary: Summary, out: Path | None) -> int:
    """Print what a run found, and return its exit status."""
    run = read_run(summary)
    if not (run.scores and run.scores.ari is not None):  # a split's scores come before this, and open with them
        show_warnings(run)
    status = show_ending(run)
    _show_clusters(run.shared_profiles)
    _show_performance(run)
    if len(run.sites) > 1:
        _show_sites(run)
        _show_differences(run)
    if caveat := privacy.noisy_figures(run):
        print(f"{caveat}\n")
    if 2 < len(run.sites) <= _MOST_SITES:
        show_beta(run)
    warnings = set(notes.warnings(run))
    others = [note for note in run.notes if note not in warnings]
    show_notes(notes.condensed(others, run.sites), _MOST_NOTES)
    show_privacy(run)
    if out:
        point_to(out)
    return status


def show_warnings(run: Run) -> None:
    """Print the notes that change how everything after them should be read."""
    if warnings := notes.warnings(run):
        show_notes(warnings, _MOST_WARNINGS)
        print()


def show_notes(lines: Sequence[str], most: int) -> None:
    for note in lines[:most]:
        print(f"Note: {printable(note)}")
    if len(lines) > most:
        print(f"The report has {counted(len(lines) - most, 'more note')}.")


def show_privacy(run: Run) -> None:
    if answer := privacy.of_run(run):
        print(f"Privacy: {answer.detail}")


def show_ending(run: Run) -> int:
    """Print how a run ended, and return its exit status."""
    ending = "Converged" if run.converged else "Stopped at max_rounds without converging,"
    found = f"J = {run.history[-1].objective:.5f}, {counted(len(run.totals), 'cluster')}"
    sent = sum(kind.up + kind.down for kind in run.traffic.values())
    traffic = f" {len(run.sites):,} sites exchanged {byte_size(sent)}." if len(run.sites) > 1 else ""
    print(f"{ending} after {counted(len(run.history), 'round')}: {found}.{traffic}\n")
    return 0 if run.converged else UNCONVERGED


def point_to(out: Path) -> None:
    print(f"Results are in {out}. Open {out / 'report.html'}")


def _show_clusters(profiles: Profiles) -> None:
    if profiles.classes == [None]:
        print(f"One cluster holds all {counted(profiles.sizes[0], 'object')}.\n")
        return
    shown = largest(profiles.sizes, _MOST_CLUSTERS)
    columns = {"cluster": [str(cluster) for cluster in shown]}
    if any(name is not None for name in profiles.classes):
        columns["class"] = [shortened(profiles.classes[cluster] or "(unlabelled)") for cluster in shown]
    columns["objects"] = [f"{profiles.sizes[cluster]:,}" for cluster in shown]
    if profiles.features and len(shown) > 1:
        columns[answers.TRAITS] = answers.traits(profiles, shown)
    title = "Clusters" if len(shown) == len(profiles.sizes) else f"The {len(shown)} largest clusters"
    show_table(title, list(columns), list(zip(*columns.values(), strict=True)))


def _show_performance(run: Run) -> None:
    if run.performance:
        show_table(performance.headline(run.performance), *performance.by_class(run.performance, _MOST_CLUSTERS))


def _show_differences(run: Run) -> None:
    if run.differences:
        count = len(run.differences)
        title = "Columns that differ at a site"
        if count > _MOST_DIFFERENCES:
            title += f": the {_MOST_DIFFERENCES} largest of {count:,}"
        show_table(title, *differences.largest(run, _MOST_DIFFERENCES))
    if not notes.on_coinciding(run) and (sentence := differences.coinciding(run)):
        print(f"{sentence}\n")


def _show_sites(run: Run) -> None:
    few = len(run.sites) <= _MOST_SITES
    order = range(len(run.sites)) if few else run.least_heard()[:_MOST_SITES]
    shown = [run.standings[site] for site in order]
    title = "Sites" if few else f"The {_MOST_SITES} least heard sites"
    columns = {"site": [run.sites[site] for site in order], "objects": [f"{run.objects[site]:,}" for site in order]}
    if any(own.tested for own in shown):
        title += ", with accuracy on held-out labels"
        columns["held out"] = [f"{own.tested:,}" for own in shown]
        if any(own.accuracy_alone is not None for own in shown):
            columns["alone"] = [percent(own.accuracy_alone, 0) for own in shown]
        columns["together"] = [percent(own.accuracy_together, 0) for own in shown]
    if not few:
        columns["mean β"] = [f"{own.influence:.4f}" for own in shown]
    columns[""] = [_verdict(own) for own in shown]
    show_table(title, list(columns), list(zip(*columns.values(), strict=True)))


def _verdict(standing: Standing) -> str:
    if standing.flags or standing.gain is None:
        return ", ".join(standing.flags)
    return {1: "gained", 0: "no clear difference", -1: "lost"}[standing.sign]


def show_beta(run: Run) -> None:
    rows = [
        [site, *(MISSING if peer == place else f"{weight:.2f}" for peer, weight in enumerate(run.beta[place]))]
        for place, site in enumerate(run.sites)
    ]
    show_table("β: how much each row's site listens to each peer", ["", *run.sites], rows)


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
