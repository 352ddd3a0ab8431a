"""The toolbox on the command line: on a running site, or on a file."""

import re
from pathlib import Path
from typing import Annotated, TypeAlias

import typer

from s2cfcm.commands.options import Overrides, Overwrite, require_new_csv
from s2cfcm_common.errors import InputError

node = typer.Typer(
    help="Run a tool on a running site, given its site.yaml, or on any table with --data.\n\n"
    "Example: s2cfcm node mountain --data penguins.csv",
    no_args_is_help=True,
    rich_markup_mode=None,
)

Site: TypeAlias = Annotated[
    Path | None, typer.Argument(metavar="site.yaml", help="A running site whose services are on.", show_default=False)
]
Data: TypeAlias = Annotated[Path | None, typer.Option(metavar="TABLE", help="Work on this table, with no site.")]
Results: TypeAlias = Annotated[
    Path | None, typer.Option(metavar="DIR", help="With --data: where models and scales are stored. By default here.")
]
Deadline: TypeAlias = Annotated[float | None, typer.Option(metavar="SECONDS", help="Have the site stop after this.")]
Json: TypeAlias = Annotated[bool, typer.Option("--json", help="Print the whole result as JSON.")]
Margin: TypeAlias = Annotated[
    float | None, typer.Option(metavar="NUMBER", help="Leave an object undecided unless its class wins by this.")
]


@node.command()
def mountain(
    site: Site = None,
    data: Data = None,
    method: Annotated[str | None, typer.Option(metavar="subtractive|lattice", help="By default subtractive.")] = None,
    clusters: Annotated[str, typer.Option(metavar="N|auto", help="How many clusters, each at a peak.")] = "auto",
    radius: Annotated[
        float | None, typer.Option(metavar="SHARE", help="A peak's reach, as a share of each feature's range.")
    ] = None,
    overrides: Overrides = None,
    deadline: Deadline = None,
    as_json: Json = False,
) -> None:
    """Find the peaks of the table's density, and so a number of clusters.

    Example: s2cfcm node mountain site.yaml --radius 0.4
    """
    from s2cfcm.node.client import Target

    given = {"method": method, "clusters": None if clusters == "auto" else clusters, "radius": radius}
    Target(site, data, deadline, overrides or ()).run("mountain", given, as_json)


@node.command()
def search(
    site: Site = None,
    data: Data = None,
    clusters: Annotated[
        str, typer.Option(metavar="N|LEAST-MOST", help="How many clusters, or a range to search.")
    ] = "2-10",
    coding: Annotated[
        str | None, typer.Option(metavar="NAME", help="refresh (the default), centres or memberships.")
    ] = None,
    fitness: Annotated[
        str | None, typer.Option(metavar="NAME", help="xie_beni (the default), hypervolume or objective.")
    ] = None,
    overrides: Overrides = None,
    deadline: Deadline = None,
    as_json: Json = False,
) -> None:
    """Search genetically for a clustering.

    Example: s2cfcm node search site.yaml --clusters 2-8 --set population=40
    """
    from s2cfcm.node.client import Target

    if not re.fullmatch(r"auto|[0-9]+(-[0-9]+)?", clusters):
        raise InputError(f"--clusters takes N or LEAST-MOST, such as 2-8, not {clusters!r}.")
    given = {"clusters": None if clusters == "auto" else clusters.split("-"), "coding": coding, "fitness": fitness}
    Target(site, data, deadline, overrides or ()).run("search", given, as_json)


@node.command()
def scales(
    site: Site = None,
    data: Data = None,
    name: Annotated[
        str | None, typer.Option("--name", metavar="NAME", help="Store the scales under this name.")
    ] = None,
    criterion: Annotated[
        str | None, typer.Option(metavar="NAME", help="optimal (the default), satisfactory or accuracy.")
    ] = None,
    share: Annotated[
        float | None, typer.Option(metavar="SHARE", help="The share of objects that must keep their decision.")
    ] = None,
    results: Results = None,
    overrides: Overrides = None,
    overwrite: Overwrite = False,
    deadline: Deadline = None,
    as_json: Json = False,
) -> None:
    """Find the coarsest scales that still tell the labelled classes apart.

    Example: s2cfcm node scales site.yaml --share 0.95 --name coarse
    """
    from s2cfcm.node.client import Target

    given = {"name": name, "overwrite": overwrite, "criterion": criterion, "share": share}
    Target(site, data, deadline, overrides or (), results).run("scales", given, as_json)


@node.command()
def train(
    name: Annotated[str, typer.Option("--name", metavar="NAME", help="Store the model under this name.")],
    site: Site = None,
    data: Data = None,
    scheme: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="maximum (the default), one-against-rest, pairwise, piecewise or threshold."),
    ] = None,
    run: Annotated[
        str | None,
        typer.Option(
            metavar="RUN", help="Learn a finished run's memberships: its name or latest; with --data, its folder."
        ),
    ] = None,
    margin: Margin = None,
    results: Results = None,
    overrides: Overrides = None,
    overwrite: Overwrite = False,
    deadline: Deadline = None,
    as_json: Json = False,
) -> None:
    """Train a discriminant classifier on the labels, or on a finished run's memberships.

    Example: s2cfcm node train site.yaml --name triage --run latest --margin 1
    """
    from s2cfcm.node.client import Target

    given = {"name": name, "overwrite": overwrite, "scheme": scheme, "run": run, "margin": margin}
    folder = Path(run) if data and run else None
    Target(site, data, deadline, overrides or (), results, folder).run("train", given, as_json)


@node.command()
def classify(
    model: Annotated[str, typer.Option("--model", metavar="NAME", help="A model that `train` stored.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="A new CSV file for the classes.")],
    site: Site = None,
    data: Data = None,
    objects: Annotated[
        Path | None, typer.Option(metavar="TABLE", help="Send these objects to the site. By default it uses its own.")
    ] = None,
    margin: Margin = None,
    results: Results = None,
    overrides: Overrides = None,
    overwrite: Overwrite = False,
    deadline: Deadline = None,
) -> None:
    """Decide each object's class, or leave it undecided.

    Example: s2cfcm node classify site.yaml --model triage --objects new.csv --out classes.csv
    """
    from s2cfcm.node.client import Target

    target = Target(site, data, deadline, overrides or (), results)
    require_new_csv(out, overwrite, site, data, objects, _table_of(site))
    target.classify(model, objects, margin, out)


def _table_of(site: Path | None) -> Path | None:
    from s2cfcm_common.settings.deployment import SiteSettings
    from s2cfcm_common.settings.loading import load

    try:
        return load(site, SiteSettings).data if site else None
    except InputError:  # the call itself says what is wrong with the file
        return None


@node.command()
def ask(
    file: Annotated[Path, typer.Argument(metavar="coordinator.yaml", help="The coordinator's settings.")],
    tool: Annotated[str, typer.Argument(metavar="mountain|search", help="The tool that each site runs.")],
    clusters: Annotated[int, typer.Option(metavar="N", min=1, max=1000, help="The most clusters from a site.")] = 5,
    overrides: Overrides = None,
    as_json: Json = False,
) -> None:
    """As the coordinator, ask each site for the clusters that a tool finds, if its policy.services allows.

    Example: s2cfcm node ask coordinator.yaml mountain --clusters 4 --set sites=[north]
    """
    from s2cfcm.node import output, query
    from s2cfcm_common.logs import log_to_stderr
    from s2cfcm_common.settings.deployment import CoordinatorSettings
    from s2cfcm_common.settings.loading import load

    if tool not in ("mountain", "search"):
        raise InputError(f"A coordinator can ask for mountain or search, not {tool!r}.")
    settings = load(file, CoordinatorSettings, overrides or ())
    log_to_stderr()
    output.show_answers(query.ask(settings, "mountain" if tool == "mountain" else "search", clusters), as_json)
