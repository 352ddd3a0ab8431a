from pathlib import Path
from typing import Annotated

import typer

from s2cfcm.commands.options import Out, Overrides, Overwrite


def run(
    experiment: Annotated[
        Path, typer.Argument(metavar="EXPERIMENT.yaml", help="The layout, and the sites' tables or a split of one.")
    ],
    out: Out,
    overrides: Overrides = None,
    in_process: Annotated[bool, typer.Option("--in-process", help="Call the sites directly, without gRPC.")] = False,
    resume: Annotated[bool, typer.Option("--resume", help="Go on with an interrupted run in DIR.")] = False,
    record: Annotated[
        bool, typer.Option("--record", help="Write every number that each party could decode to DIR/transcripts.")
    ] = False,
    overwrite: Overwrite = False,
) -> None:
    """Simulate a federation, with one process a site, or run a study of many trials.

    Example: s2cfcm run experiment.yaml --out results --set model.selectivity=2
    """
    from s2cfcm.simulation.starter import head_start
    from s2cfcm_common.settings.sweeps import load_design

    design = load_design(experiment, overrides or ())  # before the slow imports, so that mistakes show at once

    with head_start(bool(design.single) and not in_process):
        from s2cfcm import display
        from s2cfcm.experiments import running, terminal

        summary = running.run(design, out, in_process=in_process, overwrite=overwrite, resume=resume, record=record)
    if not design.single:
        raise typer.Exit(terminal.conclude_study(summary, out))
    raise typer.Exit(display.conclude(summary, out))


def schema() -> None:
    """Print the JSON Schema of experiment files, for editors.

    Example: s2cfcm schema > experiment.schema.json
    """
    import json

    from s2cfcm_common.settings.study import Study

    print(json.dumps({"$schema": "https://json-schema.org/draft/2020-12/schema"} | Study.model_json_schema(), indent=1))
