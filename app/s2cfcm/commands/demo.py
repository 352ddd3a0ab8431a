from pathlib import Path
from typing import Annotated

import typer

from s2cfcm.commands.options import Overwrite


def demo(
    out: Annotated[Path | None, typer.Option("--out", metavar="DIR", help="Keep the tables and results here.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Watch four sites, one of them faulty, learn handwritten digits together.

    Example: s2cfcm demo --out demo-results
    """
    from s2cfcm.simulation.starter import head_start

    with head_start():
        from s2cfcm.demo import show_demo

        raise typer.Exit(show_demo(out, overwrite))
