"""The commands that make and maintain a deployment's kits."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from s2cfcm.commands.options import Overrides
from s2cfcm_common.errors import InputError

if TYPE_CHECKING:
    from s2cfcm.deployment.kits import Kits

kit = typer.Typer(
    help="Change sites, analysts and certificates.\n\nExample: s2cfcm kit add kits west --data west.csv",
    no_args_is_help=True,
    rich_markup_mode=None,
)

Folder = Annotated[Path, typer.Argument(metavar="KITS", help="The folder that `provision` made.")]
Name = Annotated[str, typer.Argument(metavar="NAME", help="The site's name, or the analyst's.")]
IsAnalyst = Annotated[bool, typer.Option("--analyst", help="NAME is an analyst, and not a site.")]
Days = Annotated[int, typer.Option(min=1, max=3650, metavar="N", help="How many days certificates last.")]
SigningRequest = Annotated[
    Path | None, typer.Option(metavar="FILE", help="A signing request; the kit then has no key.")
]
OwnAuthority = Annotated[
    tuple[Path, Path] | None, typer.Option(metavar="CERTIFICATE KEY", help="Sign with your own authority.")
]


def provision(
    experiment: Annotated[Path, typer.Argument(metavar="EXPERIMENT.yaml", help="It must list its `sites`.")],
    address: Annotated[str, typer.Option(metavar="HOST:PORT", help="Where sites will dial the coordinator.")],
    out: Annotated[Path, typer.Option("--out", metavar="DIR", help="A new folder for the kits.")],
    also: Annotated[
        list[str] | None, typer.Option(metavar="HOST", help="Another name for the coordinator. Repeatable.")
    ] = None,
    request: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="A site's signing request. Repeatable.")
    ] = None,
    authority: OwnAuthority = None,
    days: Days = 365,
    overrides: Overrides = None,
) -> None:
    """Make an authority, and a kit of settings and credentials for the coordinator, each site and an analyst.

    Example: s2cfcm provision experiment.yaml --address hub.example.org:8470 --out kits
    """
    from s2cfcm.deployment import provisioning

    settings = provisioning.read_experiment(experiment, overrides or ())
    if end := provisioning.provision(settings, address, out, days, also or (), request or (), authority):
        typer.echo(f"Warning: the authority ends on {end:%Y-%m-%d}, so its certificates end then too, before --days.")
    typer.echo(
        f"Give {out / 'coordinator'} to the coordinator, and each folder in {out / 'sites'} to its site.\n"
        f"Give {out / 'analyst'} to whoever may submit runs and read their results.\n"
        f"Keep {out / 'authority'} away from the coordinator: it holds the sites' id secret.\n"
        "Each then runs `s2cfcm check KIT`, and `s2cfcm site KIT` or `s2cfcm coordinator KIT` with --out DIR.\n"
        "With --serve the coordinator stays up, for `s2cfcm submit`."
    )


@kit.command()
def add(
    folder: Folder,
    site: Name,
    data: Annotated[
        Path | None, typer.Option(metavar="TABLE", help="The site's table. By default, data.csv in its kit.")
    ] = None,
    request: SigningRequest = None,
    days: Days = 365,
    analyst: IsAnalyst = False,
) -> None:
    """Make a kit for a new site or analyst.

    Example: s2cfcm kit add kits west --data west.csv
    """
    if analyst and data:
        raise InputError("An analyst has no table. Remove --data.")
    with _changing(folder) as kits:
        if not kits.authority.has_issued(site, analyst):  # else the kit is that of a revoked one
            names = ["certificate.pem", "authority.pem", *(["analyst.yaml"] if analyst else ["site.yaml", "id.secret"])]
            place = kits.analyst_kit(site) if analyst else folder / "sites" / site
            _require_absent(place, names if request else [*names, "private.key"])
        if analyst:
            typer.echo(f"Give {kits.add_analyst(site, request, days)} to the analyst. Nobody else needs anything.")
            return
        made = kits.add(site, data, request, days)
    typer.echo(f"Give {made} to the site, and the new coordinator.yaml in {folder / 'coordinator'} to the coordinator.")


@kit.command()
def renew(
    folder: Folder,
    site: Annotated[
        str | None, typer.Argument(metavar="NAME", help="A site or an analyst. By default, the coordinator.")
    ] = None,
    request: SigningRequest = None,
    days: Days = 365,
    analyst: IsAnalyst = False,
) -> None:
    """Issue a new certificate to a site, an analyst or the coordinator.

    Example: s2cfcm kit renew kits north
    """
    with _changing(folder) as kits:
        made = kits.renew(site, request, days, site is not None and (analyst or kits.is_analyst(site)))
    files = "certificate.pem and private.key" if (made / "private.key").exists() else "certificate.pem"
    typer.echo(f"Give {files} in {made} to {site or 'the coordinator'}.")


@kit.command()
def revoke(folder: Folder, site: Name, analyst: IsAnalyst = False) -> None:
    """Revoke a site's or an analyst's certificates, and take it out of the federation.

    Example: s2cfcm kit revoke kits north
    """
    with _changing(folder) as kits:
        analyst = analyst or kits.is_analyst(site)
        changed = kits.revoke(site, analyst)
    typer.echo(f"Give revoked.pem {'' if analyst else 'and coordinator.yaml '}in {changed} to the coordinator.")


@kit.command()
def reissue(
    folder: Folder,
    authority: OwnAuthority = None,
    request: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The coordinator's signing request, for a new key of its own.")
    ] = None,
    days: Days = 365,
) -> None:
    """Void every certificate and issue new ones, as when the coordinator's key is lost.

    Sites keep their keys and settings, so nothing that they must be sent is secret.

    Example: s2cfcm kit reissue kits
    """
    with _changing(folder) as kits:
        sites = kits.reissue(authority, request, days)
    files = "the .pem files" if request else "the .pem files and private.key"
    typer.echo(
        f"Give {files} in {folder / 'coordinator'} to the coordinator.\n"
        f"Give authority.pem and certificate.pem in {folder / 'sites' / 'NAME'} to each of {', '.join(sites)}.\n"
        "Give the same two files in their kits to the analysts.\n"
        "Until a site has them, it trusts the old key."
    )


@kit.command()
def request(
    site: Name, out: Annotated[Path, typer.Option("--out", metavar="DIR", help="The site's own kit folder.")]
) -> None:
    """At a site, or as an analyst: make a private key that stays there, and a request to sign it.

    Example: s2cfcm kit request north --out my-kit
    """
    from s2cfcm.deployment.kits import request_certificate
    from s2cfcm_common.storage import locked

    with locked(out):
        if not (out / "private.key").exists():  # which has a refusal of its own
            _require_absent(out, ["request.pem"])
        made = request_certificate(site, out)
    typer.echo(f"Send {made} to whoever provisions, and copy the kit that returns into {out}.")


@contextmanager
def _changing(folder: Path) -> Iterator["Kits"]:
    from s2cfcm.deployment.kits import Kits
    from s2cfcm_common.storage import locked

    kits = Kits.open(folder)
    with locked(folder):
        yield kits


def _require_absent(folder: Path, names: list[str]) -> None:
    from s2cfcm_common.storage import in_the_way

    for name in names:
        if os.path.lexists(folder / name):
            raise in_the_way(folder / name)
