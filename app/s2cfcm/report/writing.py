"""A folder of results in, its reports out."""

import hashlib
from pathlib import Path

from s2cfcm.report.records import (
    Results,
    Run,
    StudyRecord,
    read_overview,
    read_readability,
    read_site_privacy,
    read_summary,
)
from s2cfcm.report.run_page import RunPages
from s2cfcm.report.sites import FEW_SITES
from s2cfcm.report.study_page import study_page
from s2cfcm_common.storage import require_own_reports, whole_file, whole_files
from s2cfcm_common.storage.manifest import Manifest
from s2cfcm_common.storage.ownership import require_room
from s2cfcm_site import overview

PAPER = "paper"

_PAGE = "report.html"


def report_html(results: Results) -> str:
    """The page of a run or study, which shows no single object."""
    summary = read_summary(results)
    return study_page(summary) if isinstance(summary, StudyRecord) else RunPages(summary).federation()


def write_report(folder: str | Path, paper: bool | None = None) -> Path:
    """Draw `report.html` from the files in a results folder, and return its path.

    In a simulation that page holds only what left the sites, and each site's folder gets a report of its own.
    paper: also write tables, figures and methods into `paper/`. By default, if the run had `describe` or `outcomes`,
    or validated another, and has no such folder yet.
    A file that s2cfcm did not write, or that has been edited since, raises `InputError`, and none is replaced.
    """
    folder = Path(folder)
    summary = read_summary(folder)
    pages = {_PAGE: study_page(summary)} if isinstance(summary, StudyRecord) else _run_pages(summary, folder)
    require_own_reports(folder, pages)
    if paper is None:
        paper = isinstance(summary, Run) and summary.is_for_a_paper and not (folder / PAPER).exists()
    if paper:
        _add_paper(summary, folder)
    for name, html in pages.items():
        with whole_file(folder / name) as draft:
            draft.write_text(html, encoding="utf-8")
    return folder / _PAGE


def _run_pages(run: Run, folder: Path) -> dict[str, str]:
    pages = RunPages(run)
    # The folders are listed, not built from the summary's names, so that a name cannot lead elsewhere.
    sites = {path.parent.name for path in folder.glob(f"sites/*/{overview.FILE}")} & set(run.sites)
    # An overview beside a federation's summary is left over from results that were overwritten.
    if not sites and (run.site or run.alone) and (folder / overview.FILE).exists():
        ledger = read_site_privacy(folder) if run.site else None
        return {_PAGE: pages.site(run.site, read_overview(folder), ledger, read_readability(folder))}
    found = {}
    for name in sorted(sites):
        place = folder / "sites" / name
        brief = len(run.sites) > FEW_SITES
        found[f"sites/{name}/{_PAGE}"] = pages.site(name, read_overview(place), None, read_readability(place), brief)
    return found | {_PAGE: pages.federation(sites)}


def _add_paper(summary: Run | StudyRecord, folder: Path) -> None:
    from s2cfcm.report.paper import paper_files

    wanted = {f"{PAPER}/{name}": content for name, content in paper_files(summary).items()}
    # Results from before manifests cannot show whose a file is, but one that would not change is in no one's way.
    files = {name: content for name, content in wanted.items() if not _holds(folder / name, content)}
    require_room(folder, files, own=files)
    require_own_reports(folder, files)
    if (manifest := Manifest.of(folder.resolve())) and manifest.kind == "results":  # so that --overwrite removes them
        manifest.add((name, hashlib.sha256(content).hexdigest()) for name, content in files.items())
    with whole_files(folder / PAPER) as draft:
        for name, content in files.items():
            (draft / Path(name).name).write_bytes(content)


def _holds(path: Path, content: bytes) -> bool:
    return path.is_file() and path.read_bytes() == content
