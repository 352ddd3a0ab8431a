from pathlib import Path
from typing import Annotated

import typer

from s2cfcm.commands.options import Overrides, Overwrite, require_new_csv


def predict(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A site's model.npz, or the folder that holds it.")],
    table: Annotated[Path, typer.Argument(metavar="TABLE", help="The new objects, with that site's features.")],
    out: Annotated[Path, typer.Option("--out", metavar="FILE", help="A new CSV file for the memberships.")],
    fit_offsets: Annotated[
        bool, typer.Option("--fit-offsets", help="Fit and remove a new site's offsets, and fit its mix of clusters.")
    ] = False,
    overrides: Overrides = None,
    overwrite: Overwrite = False,
) -> None:
    """Find the memberships and classes of new objects, from one site's model.

    The table is read as the site's own was, unless --set changes the schema. Labels in it score the model, and
    play no part in the result.

    Example: s2cfcm predict results/sites/north/model.npz new.csv --out new-memberships.csv
    """
    from s2cfcm import predicting

    model = predicting.find_model(model)
    require_new_csv(out, overwrite, model, table)
    predicting.predict(model, table, out, overrides or (), fit_offsets)
