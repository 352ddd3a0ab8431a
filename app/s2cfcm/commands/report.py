from pathlib import Path
from typing import Annotated

import typer


def report(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A folder that holds summary.json.")],
    paper: Annotated[
        bool, typer.Option("--paper", help="Also write LaTeX tables, PNG and PDF figures and methods to DIR/paper.")
    ] = False,
) -> None:
    """Draw report.html again from a run's results, and each simulated site's own.

    Example: s2cfcm report results --paper
    """
    from s2cfcm import display
    from s2cfcm.report.writing import PAPER, write_report
    from s2cfcm_common.storage import locked

    with locked(folder), display.working("Drawing the report."):
        page = write_report(folder, paper or None)
    print(page)
    if paper:
        print(folder / PAPER)
