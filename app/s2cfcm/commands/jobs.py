"""The commands of a standing federation: an analyst's, and a site's own."""

import getpass
import json
import textwrap
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from s2cfcm.commands.options import Out, Overrides, Overwrite, Stopped
from s2cfcm_common.errors import InputError, RunError
from s2cfcm_common.logs import printable

if TYPE_CHECKING:
    from s2cfcm.deployment.federation import Federation

AnalystKit = Annotated[Path, typer.Argument(metavar="ANALYST_KIT", help="The analyst's kit.")]
SiteKit = Annotated[Path, typer.Argument(metavar="SITE_KIT", help="The site's kit, or its site.yaml.")]
RunName = Annotated[str, typer.Argument(metavar="RUN", help="Its id, or its name.")]
SiteFolder = Annotated[
    Path | None,
    typer.Option("--out", metavar="DIR", help="The site's --out folder. By default the last that this kit ran with."),
]

_UNCONVERGED = 3
_MAX_RUNS_SHOWN = 30
_MAX_COLUMNS_SHOWN = 200


def submit(
    kit: AnalystKit,
    experiment: Annotated[
        Path, typer.Argument(metavar="EXPERIMENT.yaml", help="`sites` may be names alone, or left out for all.")
    ],
    out: Annotated[
        Path | None, typer.Option("--out", metavar="DIR", help="A new or empty folder for the results.")
    ] = None,
    no_wait: Annotated[bool, typer.Option("--no-wait", help="Print the run's id and exit, in place of --out.")] = False,
    overrides: Overrides = None,
    overwrite: Overwrite = False,
) -> None:
    """Run an experiment on a standing federation, and fetch its results.

    Example: s2cfcm submit kits/analyst experiment.yaml --out results
    """
    if no_wait == bool(out):
        raise InputError("Pass either --out DIR for the results, or --no-wait to fetch them later.")
    federation = _federation(kit)
    if out:
        _conclude(lambda: federation.run(experiment, out, overrides=overrides or (), overwrite=overwrite), out)
    else:
        typer.echo(printable(federation.submit(experiment, overrides=overrides or ())))


def fetch(kit: AnalystKit, run: RunName, out: Out, overwrite: Overwrite = False) -> None:
    """Watch a submitted run until it ends, and fetch its results.

    Example: s2cfcm fetch kits/analyst "primary analysis" --out results
    """
    _conclude(lambda: _federation(kit).fetch(run, out, overwrite=overwrite), out)


def cancel(kit: AnalystKit, run: RunName) -> None:
    """Stop a run or sweep that you submitted.

    Example: s2cfcm cancel kits/analyst "primary analysis"
    """
    _show_runs(_federation(kit).cancel(run))


def status(
    kit: Annotated[Path, typer.Argument(metavar="KIT", help="An analyst's kit, or a site's.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print all of it, as JSON.")] = False,
    out: SiteFolder = None,
    overrides: Overrides = None,
) -> None:
    """List a federation's sites, columns and runs; or, at a site, its runs and its privacy budget.

    Example: s2cfcm status kits/analyst
    """
    from s2cfcm.deployment.files import load_party, party_of, settings_file, site_folder
    from s2cfcm_common.settings.deployment import SiteSettings

    is_site = party_of(settings_file(kit), overrides or ()) is SiteSettings
    if is_site:
        from s2cfcm.deployment.site_status import site_status

        found = site_status(load_party(kit, SiteSettings, overrides or ()), out or site_folder(kit))
    else:
        found = _federation(kit, overrides or ()).status()
    if as_json:
        typer.echo(json.dumps(found, indent=1))
    elif is_site:
        _show_site(found)
    else:
        _show_federation(found)


def approve(
    kit: SiteKit,
    runs: Annotated[list[str], typer.Argument(metavar="RUN...", help="Their ids, or their names.")],
    out: SiteFolder = None,
) -> None:
    """At a site with policy.approval: let runs go ahead. `status` shows what each asks.

    Example: s2cfcm approve kits/sites/north "primary analysis"
    """
    _decide(kit, runs, out, "approved", "")


def decline(
    kit: SiteKit,
    runs: Annotated[list[str], typer.Argument(metavar="RUN...", help="Their ids, or their names.")],
    reason: Annotated[str, typer.Option(metavar="TEXT", help="What to tell the analyst.")] = "",
    out: SiteFolder = None,
) -> None:
    """At a site with policy.approval: refuse runs.

    Example: s2cfcm decline kits/sites/north "primary analysis" --reason "Not in the protocol."
    """
    _decide(kit, runs, out, "declined", reason)


def _federation(kit: Path, overrides: Sequence[str] = ()) -> "Federation":
    from s2cfcm.deployment.federation import Federation

    return Federation(kit, overrides)


def _decide(kit: Path, references: Sequence[str], out: Path | None, decision: str, reason: str) -> None:
    from s2cfcm.deployment.files import site_folder
    from s2cfcm_site.register import Register

    register = Register(out or site_folder(kit))
    for run in [register.awaiting(reference) for reference in references]:
        register.decide(run, decision, getpass.getuser(), reason)
        _show_terms(vars(run), decision.capitalize())


def _conclude(fetching: Callable[[], dict[str, Any]], out: Path) -> None:
    from s2cfcm.deployment.federation import ACCOUNT_FILE

    try:
        summary = fetching()
    except Stopped as cause:
        raise RunError(
            f"Stopped by {cause}. A run that was queued goes on: see `s2cfcm status`, `fetch` and `cancel`."
        ) from None
    if summary.get("kind") != "sweep":
        for line in (out / ACCOUNT_FILE).read_text(encoding="utf-8").splitlines():
            typer.echo(printable(line))
        typer.echo(f"Results are in {out}. Open {out / 'report.html'}")
        raise typer.Exit(0 if summary["converged"] else _UNCONVERGED)
    runs = summary["runs"]
    keys = [key for key in runs[0] if key != "run" and any(run[key] is not None for run in runs)]
    _show_table(keys, [[run[key] for key in keys] for run in runs])
    typer.echo(f"\nResults are in {out}: results.csv, and a folder with a report for each run.")
    if any(run["state"] != "finished" for run in runs):
        raise typer.Exit(RunError.exit_status)
    raise typer.Exit(0 if all(run["converged"] for run in runs) else _UNCONVERGED)


def _show_federation(found: dict[str, Any]) -> None:
    rows = [
        [site["name"], site["connected"], ", ".join(site["layouts"]), "each run" if site["approval"] else ""]
        for site in found["sites"]
    ]
    _show_table(["site", "connected", "layouts", "approves"], rows)
    typer.echo("\nColumns that all sites offer")
    columns = found["columns"]
    for use, names in columns.items():
        same = use != "features" and names and names == columns["features"]
        more = f", and {len(names) - _MAX_COLUMNS_SHOWN:,} more" if len(names) > _MAX_COLUMNS_SHOWN else ""
        text = "the features" if same else ", ".join(map(printable, names[:_MAX_COLUMNS_SHOWN])) + more
        _show_term(f"for {use}", text or "none")
    typer.echo()
    _show_runs(found["runs"])


def _show_site(found: dict[str, Any]) -> None:
    (site,) = found["sites"]
    budget = found["budget"]
    typer.echo(f"{site['name']} is {'connected' if site['connected'] else 'not connected; `s2cfcm check` says why'}.")
    if budget["epsilon"]:
        spent = "an unbounded amount" if budget["spent"] is None else f"ε = {budget['spent']:.3g}"
        typer.echo(
            f"Budget: {spent} of {budget['epsilon']:g} is spent, at δ = {budget['delta']:g}. "
            f"There is room for a run of ε = {budget['left']:.3g}."
        )
    else:
        typer.echo(
            f"Budget: none is set (policy.epsilon). Runs answered: {budget['runs']}. "
            f"Subgroups answered: {budget['subgroups']}, of {budget['max_subgroups']} for each version of the table."
        )
    typer.echo()
    _show_runs(found["runs"])
    for run in found["runs"]:
        if run["state"] == "awaiting approval":
            typer.echo()
            _show_terms(run, "Awaiting `s2cfcm approve` or `decline`")


def _show_terms(run: dict[str, Any], heading: str) -> None:
    named = f", {run['name']!r}" if run["name"] else ""
    typer.echo(f"{heading}: {run['run']}{named}, from {run['analyst'] or 'the coordinator'}")
    for subject, text in run["terms"].items():
        _show_term(subject, text)


def _show_term(subject: str, text: str) -> None:
    typer.echo(textwrap.fill(text, 110, initial_indent=f"  {subject:<14}", subsequent_indent=" " * 16))


def _show_runs(runs: Sequence[dict[str, Any]]) -> None:
    if not runs:
        typer.echo("No runs yet.")
        return
    keys = ["run", "name", "analyst", "state", "detail"]
    _show_table(keys, [[run[key] for key in keys] for run in runs[-_MAX_RUNS_SHOWN:]])
    if len(runs) > _MAX_RUNS_SHOWN:
        typer.echo(f"--json lists the {len(runs) - _MAX_RUNS_SHOWN:,} earlier runs too.")


def _show_table(header: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    lines = [header, *([_cell(value) for value in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        typer.echo("  ".join(map(str.ljust, line, widths)).rstrip())


def _cell(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.6g}"
    return "" if value is None else printable(str(value))
