"""What the report costs beside the demo's run, and how its cost and size grow with objects and sites."""

import argparse
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from s2cfcm.report import write_paper, write_report
from s2cfcm.simulation.memory import Fitted, fit_tables
from s2cfcm.summary import write_summary
from s2cfcm_common.settings.method import Method
from s2cfcm_common.settings.schema import Schema
from s2cfcm_site.overview_statistics import make_overview
from s2cfcm_site.tables import table_from_data
from timing import best_seconds, show

CLASSES = 5


def command(*arguments: str | Path) -> None:
    subprocess.run([sys.executable, "-m", "s2cfcm", *arguments], check=True, capture_output=True)


def beside_the_demo(folder: Path) -> None:
    command("demo", "--out", folder)
    seconds = best_seconds(
        {
            "s2cfcm demo": partial(command, "demo"),
            "s2cfcm report, with Python's start and imports": partial(command, "report", folder),
            "write_report, as a run calls it": partial(write_report, folder),
            "write_paper: LaTeX, PNG, PDF and methods": partial(write_paper, folder, folder.with_name("paper")),
        },
        repeats=3,
    )
    rows = [[name, took, took / seconds["s2cfcm demo"]] for name, took in seconds.items()]
    show("The demo's five reports", ["job", "seconds", "÷ demo"], rows)


def fit(sites: int, objects: int, features: int) -> Fitted:
    rng = np.random.default_rng(0)
    centres, tables = 2 * rng.normal(size=(CLASSES, features)), {}
    for site in range(sites):
        truth = rng.integers(CLASSES, size=objects)
        labels = np.where(np.arange(objects) < min(objects // 10, 500), truth, -1)
        tables[f"site{site}"] = table_from_data(centres[truth] + rng.normal(size=(objects, features)), labels)
    return fit_tables(Method(layout="rows", clusters=CLASSES), tables)


def growth(folder: Path, sites: int, objects: int, features: int) -> list[object]:
    fitted = fit(sites, objects, features)
    for name, result in zip(fitted.summary["sites"], fitted.sites, strict=True):
        result.write(folder / "sites" / name, Schema())
    write_summary(fitted.summary, folder)
    site = fitted.sites[0]
    seconds = best_seconds(
        {
            "overview": partial(make_overview, site.table, site.model, site.memberships, site.tiles),
            "memberships": partial(site.write_memberships, folder / "memberships.csv"),
            "reports": partial(write_report, folder),
        },
        repeats=3,
    )
    largest = max(path.stat().st_size for path in folder.rglob("report.html"))
    overview = seconds["overview"]
    return [
        sites,
        f"{objects:,}",
        features,
        overview,
        overview / seconds["memberships"],
        seconds["reports"],
        largest / 1e6,
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--objects", type=int, default=2_000_000, help="at the largest site")
    parser.add_argument("--sites", type=int, default=100, help="in the largest federation")
    parser.add_argument("--data", type=Path, help="not used: the tables are generated")
    options = parser.parse_args()
    shapes = [(1, 1000, 8), (1, options.objects, 8), (4, 1000, 200), (options.sites, 300, 8)]
    with tempfile.TemporaryDirectory() as scratch:
        beside_the_demo(Path(scratch, "demo"))
        rows = [growth(Path(scratch, str(number)), *shape) for number, shape in enumerate(shapes)]
    header = ["sites", "objects a site", "features", "a site's overview, s", "÷ writing memberships.csv"]
    show("Growth", [*header, "all reports, s", "largest report, MB"], rows)


if __name__ == "__main__":
    main()
