from pathlib import Path
from typing import Annotated

import typer


def report(folder: Annotated[Path, typer.Argument(metavar="DIR", help="A folder that holds summary.json.")]) -> None:
    """Draw report.html again from a run's results, and each simulated site's own.

    Example: s2cfcm report results
    """
    from s2cfcm import display
    from s2cfcm.report import write_report
    from s2cfcm_common.storage import locked, require_own_reports
    from s2cfcm_site import overview

    with locked(folder), display.working("Drawing the report."):
        sites = [path.parent.name for path in folder.glob(f"sites/*/{overview.FILE}")]
        require_own_reports(folder, ["report.html", *(f"sites/{site}/report.html" for site in sites)])
        page = write_report(folder)
    print(page)
