import gc
from pathlib import Path
from typing import Annotated

import typer

from s2cfcm.commands.options import Out, Overrides, Overwrite


def cluster(
    table: Annotated[
        Path, typer.Argument(metavar="TABLE", help="A CSV, Excel or Parquet file with a row for each object.")
    ],
    out: Out,
    clusters: Annotated[
        str, typer.Option(metavar="N|auto", help="How many clusters; auto judges from the table.")
    ] = "auto",
    overrides: Overrides = None,
    overwrite: Overwrite = False,
) -> None:
    """Find the clusters of one table and what sets them apart, using any labels it has.

    Settings that messages name are given with --set: schema.label=species names the column of labels, and
    'schema.ignore=[year, island]' leaves columns out. 'describe=[sex]' and 'outcomes=[died]' name columns to compare
    between the clusters.

    Example: s2cfcm cluster penguins.csv --out results --set schema.ignore=year
    """
    gc.disable()  # loading libraries makes many objects and no garbage
    from s2cfcm import display
    from s2cfcm.report import write_report
    from s2cfcm.simulation.memory import fit_alone
    from s2cfcm.summary import write_results
    from s2cfcm_common.settings.experiment import TableMethod
    from s2cfcm_common.settings.loading import settle
    from s2cfcm_common.settings.selection import with_mergers
    from s2cfcm_common.storage import whole_folder
    from s2cfcm_site.tables import open_table
    from s2cfcm_site.toolbox.scales import on_scales

    gc.freeze()
    gc.enable()
    settings = settle({"layout": "rows", "clusters": clusters}, TableMethod, "Options", overrides or ())
    schema = settings.for_reading(settings.table_schema)
    with whole_folder(out, overwrite, inputs=[table]) as folder, display.progress() as watch:
        fitted = fit_alone(settings, on_scales(open_table(table, schema), schema.scales), watch)
        fitted.sites[0].write(folder, with_mergers(schema, settings.mergers))
        write_results(fitted.summary, folder)
        write_report(folder)
    raise typer.Exit(display.conclude(fitted.summary, out))
