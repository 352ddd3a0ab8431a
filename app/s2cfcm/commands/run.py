from pathlib import Path
from typing import Annotated

import typer

from s2cfcm.commands.options import Out, Overrides, Overwrite


def run(
    experiment: Annotated[Path, typer.Argument(metavar="EXPERIMENT.yaml")],
    out: Out,
    overrides: Overrides = None,
    in_process: Annotated[bool, typer.Option("--in-process", help="Call the sites directly, without gRPC.")] = False,
    overwrite: Overwrite = False,
) -> None:
    """Simulate a federation, with one process a site.

    Example: s2cfcm run experiment.yaml --out results --set model.selectivity=2
    """
    from s2cfcm import display
    from s2cfcm.experiments import running

    with display.progress() as watch:
        summary = running.run(
            experiment,
            out,
            overrides=overrides or (),
            in_process=in_process,
            overwrite=overwrite,
            watch=watch,
        )
    raise typer.Exit(display.conclude(summary, out))
