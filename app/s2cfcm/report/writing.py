"""A folder of results in, its reports out."""

from pathlib import Path

from s2cfcm.report.records import Study, read_overview, read_readability, read_site_privacy, read_summary
from s2cfcm.report.run_page import RunPages
from s2cfcm.report.run_plots import FEW_SITES
from s2cfcm.report.study_page import study_page
from s2cfcm_common.storage import require_own_reports, whole_file
from s2cfcm_site import overview

_PAGE = "report.html"


def write_report(folder: str | Path) -> Path:
    """Draw `report.html` from the files in a results folder, and return its path.

    In a simulation that page holds only what left the sites, and each site's folder gets a report of its own.
    A page that s2cfcm did not write, or that has been edited since, raises `InputError`, and none is replaced.
    """
    folder = Path(folder)
    summary = read_summary(folder)
    require_own_reports(folder, [_PAGE])
    if isinstance(summary, Study):
        return _write(folder, study_page(summary))
    pages = RunPages(summary)
    # The folders are listed, not built from the summary's names, so that a name cannot lead elsewhere.
    sites = frozenset(path.parent.name for path in folder.glob(f"sites/*/{overview.FILE}")) & set(summary.sites)
    # An overview beside a federation's summary is left over from results that were overwritten.
    if not sites and (summary.site or len(summary.sites) == 1) and (folder / overview.FILE).exists():
        ledger = read_site_privacy(folder) if summary.site else None
        return _write(
            folder, pages.site(summary.site, read_overview(folder), ledger, readability=read_readability(folder))
        )
    require_own_reports(folder, [f"sites/{name}/{_PAGE}" for name in sorted(sites)])
    for name in sorted(sites):
        place = folder / "sites" / name
        brief = len(summary.sites) > FEW_SITES
        _write(place, pages.site(name, read_overview(place), brief=brief, readability=read_readability(place)))
    return _write(folder, pages.federation(sites))


def _write(folder: Path, html: str) -> Path:
    with whole_file(folder / _PAGE) as draft:
        draft.write_text(html, encoding="utf-8")
    return folder / _PAGE
