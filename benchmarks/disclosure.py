"""Can anyone read a record? python benchmarks/disclosure.py [--data FOLDER]

Each trial is run with the protections off, with the defaults, and with the defaults twenty times on the same tables.
"""

import argparse
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

import disclosure_columns
import disclosure_outcomes
import disclosure_trials as trials
from disclosure_runs import Population, populations
from disclosure_trials import CHOICE_TRIALS, EXACT, NEAR, ROW_TRIALS, Case, Score, cases, summed_up
from timing import cores, show

MANY_RUNS = 20
# How many federations are tried in each condition: fewer for slow readers, and more where averaging comes closest.
_USUAL = 12, 24, 4
_FEDERATIONS = {
    trials.table_fit: (4, 4, 1),
    **dict.fromkeys((trials.lookup, trials.lookup_in_model, trials.rounds, trials.two_runs), (8, 12, 4)),
    **dict.fromkeys((trials.peer_flag, trials.peer_label, trials.own_prototype, trials.flag_count), (12, 24, 8)),
}


def conditions(trial: Callable, tables: Sequence[Population], times: int) -> list[list[Case]]:
    off, once, often = (times * count for count in _FEDERATIONS.get(trial, _USUAL))
    return [cases(tables, off, False), cases(tables, once, True), cases(tables, often, True, MANY_RUNS)]


def cells(score: Score) -> list[str]:
    return [f"{score.exact:.0%}", f"{score.near:.0%} ({score.chance:.0%})", f"{score.error:.2f}"]


def value_cells(errors: Sequence[float]) -> list[str]:
    return [*(f"{np.mean(np.less(errors, bound)):.0%}" for bound in (EXACT, NEAR)), f"{np.median(errors):.2f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder with tables/ or heart/, each file with a column `label`")
    parser.add_argument("--only", nargs="+", default=[""], metavar="WORD", help="the trials with these in their names")
    parser.add_argument("--times", type=int, default=1, help="multiplies the number of federations")
    arguments = parser.parse_args()
    tables = populations(arguments.data)
    print("Tables:", "; ".join(table.name for table in tables))

    def results(offered: dict[str, Callable]) -> dict[str, list[list]]:
        return {
            name: [list(map(trial, group)) for group in conditions(trial, tables, arguments.times)]
            for name, trial in offered.items()
            if any(word.lower() in name.lower() for word in arguments.only)
        }

    with cores(1):
        rows = [
            [name, *(cell for group in groups for cell in cells(summed_up(group)))]
            for name, groups in results(ROW_TRIALS).items()
        ]
        names = "Off", "Default", f"{MANY_RUNS} runs"
        header = [title for name in names for title in (f"{name}: exact", "near", "error")]
        title = f"Rows read. Near is within {NEAR} sd; in brackets, from the published model alone"
        show(title, ["Trial", *header], rows)
        rows = [
            [name, *(cell for errors in groups for cell in value_cells(errors))]
            for name, groups in results(disclosure_outcomes.VALUE_TRIALS).items()
        ]
        show("Outcomes read. Guessing the mean is near in 20%, with an error of 0.67", ["Trial", *header], rows)
        choices = results(CHOICE_TRIALS | disclosure_outcomes.CHOICE_TRIALS)
        rows = [[name, *(f"{np.mean(group):.0%}" for group in groups)] for name, groups in choices.items()]
        show("Right answers, where a coin gives 50%", ["Question", *names], rows)
        if any(word.lower() in "columns" for word in arguments.only):
            disclosure_columns.report(arguments.data)


if __name__ == "__main__":
    main()
