"""What the terminal shows: progress on standard error, results on standard output."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from s2cfcm.summary import Summary
from s2cfcm_coordinator.driver import State

UNCONVERGED = 3
_MOST_SITES_IN_MATRIX = 10
_MOST_NOTES = 12
_ROUNDS_A_LOG_LINE = 10


def _console(stderr: bool = False) -> Console:
    # Markup is off because names and notes are users' text.
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def say(message: str) -> None:
    _console(stderr=True).print(message, soft_wrap=True)


@contextmanager
def progress() -> Iterator[Callable[[State], None]]:
    """Yield a watcher that keeps stage, round and J on a live line, and logs a few of them."""
    console, shown = _console(stderr=True), 0
    with console.status("Reading the tables. A first run also compiles the kernels.") as status:

        def watch(state: State) -> None:
            nonlocal shown
            if len(state.history) == shown:
                return
            shown, step = len(state.history), state.history[-1].step
            line = f"{step.stage:<12} round {shown:>3}   J = {step.objective:.5f}"
            status.update(line)
            if shown == 1 or shown % _ROUNDS_A_LOG_LINE == 0 or state.history[-2].step.stage != step.stage:
                console.print(line)

        yield watch


def conclude(summary: Summary, out: Path | None) -> int:
    """Print a run's summary, and return its exit status."""
    console, sites, beta = _console(), summary["sites"], np.array(summary["beta"])
    ending = "Converged" if summary["converged"] else "Stopped at max_rounds without converging,"
    traffic = f" {len(sites)} sites exchanged {summary['bytes'] / 1e6:,.2f} MB." if len(sites) > 1 else ""
    console.print(
        f"{ending} after {summary['rounds']} rounds: J = {summary['history'][-1]['objective']:.5f}, "
        f"{summary['clusters']} clusters.{traffic}",
        soft_wrap=True,
    )
    if len(sites) > _MOST_SITES_IN_MATRIX:
        influence = beta.sum(0) / (len(sites) - 1)
        least = [[sites[k], f"{influence[k]:.4f}"] for k in np.argsort(influence)[:_MOST_SITES_IN_MATRIX]]
        show_table("The sites that peers listen to least", ["site", "mean β"], least)
    elif len(sites) > 1:
        rows = [
            [site, *("·" if i == j else f"{beta[i, j]:.2f}" for j in range(len(sites)))] for i, site in enumerate(sites)
        ]
        show_table("β: how much each row's site listens to each peer", ["", *sites], rows)
    if 1 < len(sites) <= _MOST_SITES_IN_MATRIX and any(standing["tested"] for standing in summary["standings"]):
        _show_standings(summary)
    for note in summary["notes"][:_MOST_NOTES]:
        console.print(f"Note: {note}", soft_wrap=True)
    if (more := len(summary["notes"]) - _MOST_NOTES) > 0:
        console.print(f"summary.json has {more} more notes.")
    if out:
        console.print(f"Results are in {out}", soft_wrap=True)
    return 0 if summary["converged"] else UNCONVERGED


def _show_standings(summary: Summary) -> None:
    def points(difference: float | None) -> str:
        return "" if difference is None else f"{100 * difference:+.0f}"

    rows = [
        [site, str(own["tested"]), points(own["gain"]), points(own["contribution"]), "suspect" * own["suspect"]]
        for site, own in zip(summary["sites"], summary["standings"], strict=True)
    ]
    show_table(
        "Estimated from held-out labels, in points of accuracy", ["site", "labels", "gained", "contributed", ""], rows
    )


def show_table(title: str, header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    table, console = Table(box=box.SIMPLE_HEAD, show_edge=False), _console()
    for place, name in enumerate(header):
        table.add_column(
            Text(name),
            justify="right" if place and all(len(row[place]) < 12 for row in rows) else "left",
            overflow="fold",
        )
    for row in rows:
        table.add_row(*map(Text, row))
    console.print(f"\n{title}", style="bold", soft_wrap=True)
    console.print(table)
    console.print()
