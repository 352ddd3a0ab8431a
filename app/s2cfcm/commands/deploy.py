"""The commands that run a deployment."""

import json
import textwrap
from pathlib import Path
from typing import Annotated

import typer

from s2cfcm.commands.options import Out, Overrides, Overwrite, Stopped
from s2cfcm_common.errors import InputError, RunError

SiteFile = Annotated[Path, typer.Argument(metavar="site.yaml", help="The site's settings, or its kit's folder.")]


def coordinator(
    file: Annotated[Path, typer.Argument(metavar="coordinator.yaml", help="Its settings, or its kit's folder.")],
    out: Out,
    resume: Annotated[bool, typer.Option("--resume", help="Go on from the checkpoint in DIR, if any.")] = False,
    overrides: Overrides = None,
    overwrite: Overwrite = False,
    serve: Annotated[
        bool,
        typer.Option("--serve", help="Stay up, and run what analysts submit. DIR holds the queue and all results."),
    ] = False,
) -> None:
    """Wait for the sites, run, write the results and exit; or stay up for analysts' runs.

    Example: s2cfcm coordinator kits/coordinator/coordinator.yaml --out results
    """
    from s2cfcm import display
    from s2cfcm.deployment.coordinator import coordinate
    from s2cfcm.deployment.files import load_party
    from s2cfcm_common.logs import log, log_to_stderr
    from s2cfcm_common.settings.deployment import CoordinatorSettings

    settings = load_party(file, CoordinatorSettings, overrides or ())
    log_to_stderr()
    if serve:
        from s2cfcm.deployment import standing

        if overwrite:
            raise InputError("A standing coordinator replaces no results. Remove --overwrite.")
        try:
            standing.serve(file, overrides or (), out)
        except Stopped as cause:
            log("stopped", by=str(cause))
        return
    try:
        summary = coordinate(settings, out, overwrite, resume)
    except Stopped as cause:
        raise RunError(f"Stopped by {cause}. Start the coordinator again with --resume to go on.") from None
    raise typer.Exit(display.conclude(summary, out))


def site(
    file: SiteFile,
    out: Annotated[Path, typer.Option("--out", metavar="DIR", help="Each run is written to a folder in here.")],
    once: Annotated[bool, typer.Option("--once", help="Exit after one run.")] = False,
    supervised: Annotated[
        bool,
        typer.Option(
            "--supervised",
            help="If revoked or displaced, idle until the certificate changes, so as not to be restarted.",
        ),
    ] = False,
    overrides: Overrides = None,
) -> None:
    """Run a site: dial the coordinator and take part in its runs.

    Example: s2cfcm site kits/sites/north/site.yaml --out results --set data=/srv/north.csv
    """
    from s2cfcm_common.logs import log, log_to_stderr

    log_to_stderr()
    try:
        from s2cfcm.deployment.site import run_site

        run_site(file, overrides or (), out, once, supervised)
    except Stopped as cause:
        log("stopped", by=str(cause))


def check(
    file: Annotated[Path, typer.Argument(metavar="FILE.yaml", help="The file, or a kit's folder.")],
    overrides: Overrides = None,
) -> None:
    """Check the data, credentials and connection in a kit or an experiment's file.

    Example: s2cfcm check kits/sites/north/site.yaml
    """
    from s2cfcm import display
    from s2cfcm.deployment import checks

    with display.working("Checking."):
        findings = list(checks.check(file, overrides or ()))
    for finding in findings:
        typer.echo(f"{'FAILED' if finding.exit_status else 'ok':<7}{finding.subject}: {finding.text}")
        typer.echo(textwrap.indent(finding.schema, " " * 7), nl=False)
    raise typer.Exit(max(finding.exit_status for finding in findings))


def preview(
    file: SiteFile,
    out: Annotated[
        Path | None,
        typer.Option(
            "--out", metavar="FILE", help="Write every message here, decoded and with its request, as JSON lines."
        ),
    ] = None,
    overrides: Overrides = None,
) -> None:
    """Show what would leave a site, without connecting to anything.

    It follows the site's policy, and spends none of its privacy budget. The coordinator is assumed to ask for no
    protection of its own; --set changes the method that it asks for.

    Example: s2cfcm preview kits/sites/north/site.yaml --out messages.jsonl
    """
    from s2cfcm import display
    from s2cfcm.deployment import preview as previews
    from s2cfcm.deployment.files import load_party
    from s2cfcm_common.settings.deployment import SiteSettings
    from s2cfcm_common.settings.loading import settle
    from s2cfcm_common.settings.method import Method
    from s2cfcm_common.storage import whole_file

    if out and out.exists():
        raise InputError(f"{out} exists. Name a new file.")
    settings = load_party(file, SiteSettings)
    layout = next(iter(settings.policy.layouts), "rows")
    method = settle({"layout": layout, "model": {"min_support": 0, "noise": 0}}, Method, "Options", overrides or ())
    with display.working("Rehearsing a run."):
        found = previews.preview(settings, method)
    display.show_table(
        f"What would leave this site in the {method.layout} layout",
        ["message", "times", "bytes", "holds"],
        previews.message_rows(found.turns),
    )
    if statistics := previews.statistic_rows(found.turns):
        header = ["query", "statistic", "times", "largest", "leaves as", "noise"]
        display.show_table("The statistics in its answers", header, statistics)
    for remark in found.remarks:
        typer.echo(remark)
    if out:
        with whole_file(out) as draft, draft.open("w", encoding="utf-8") as lines:
            lines.writelines(json.dumps(previews.as_data(turn), ensure_ascii=False) + "\n" for turn in found.turns)
    typer.echo(f"Every number is in {out}" if out else "Pass --out FILE to see every number.")
