from pathlib import Path
from typing import Annotated

import typer


def report(folder: Annotated[Path, typer.Argument(metavar="DIR", help="A folder that holds summary.json.")]) -> None:
    """Draw report.html again from a run's results, and each simulated site's own.

    Example: s2cfcm report results
    """
    from s2cfcm import display
    from s2cfcm.report import write_report

    with display.working("Drawing the report."):
        page = write_report(folder)
    print(page)
