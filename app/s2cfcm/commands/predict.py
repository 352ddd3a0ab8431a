from pathlib import Path
from typing import Annotated

import typer

from s2cfcm.commands.options import Overrides, Overwrite
from s2cfcm_common.errors import InputError


def predict(
    model: Annotated[Path, typer.Argument(metavar="MODEL")],
    table: Annotated[Path, typer.Argument(metavar="TABLE")],
    out: Annotated[Path, typer.Option("--out", metavar="FILE", help="A new CSV file for the memberships.")],
    overrides: Overrides = None,
    overwrite: Overwrite = False,
) -> None:
    """Find the memberships and classes of new objects, from one site's model.

    The table is read as the site's own was, unless --set changes the schema.

    Example: s2cfcm predict results/sites/north/model.npz new.csv --out new-memberships.csv
    """
    from s2cfcm_common.settings.experiment import TableSettings
    from s2cfcm_common.settings.loading import settle
    from s2cfcm_common.storage import whole_file
    from s2cfcm_site.model import SiteModel
    from s2cfcm_site.preparing.encoding import encode
    from s2cfcm_site.results import SiteResult
    from s2cfcm_site.tables import open_table

    if out.is_dir() or out.resolve() in (model.resolve(), table.resolve()):
        raise InputError(f"{out} is a folder or one of the inputs. Name a new file for the results.")
    if out.exists() and not overwrite:
        raise InputError(f"{out} exists. Name another file, or pass --overwrite.")
    fitted, schema = SiteModel.load(model)
    settings = settle({"schema": schema.model_dump()}, TableSettings, str(model), overrides or ())
    objects = fitted.read(table, settings.table_schema, open_table)
    encoded = encode(objects, fitted.features, "float64")
    with whole_file(out) as draft:
        SiteResult(objects, fitted, fitted.memberships(encoded), encoded.tiles).write_memberships(draft)
    for note in encoded.notes:
        typer.echo(f"Note: {note}", err=True)
    typer.echo(f"Wrote the memberships of {objects.rows:,} objects to {out}")
