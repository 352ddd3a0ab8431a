"""The private memory of every process in a large run: `rows` from a file on disk, and `columns`. Linux only."""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import polars as pl

from tables import FEATURES, frames, write_csv
from timing import show

_SECONDS_BETWEEN_LOOKS = 0.02
_CLUSTERS, _SITES = 20, 4


def family(pid: int) -> list[int]:
    children = (child for task in Path(f"/proc/{pid}/task").glob("*/children") for child in task.read_text().split())
    return [pid, *(member for child in children for member in family(int(child)))]


def peaks(*arguments: str | Path) -> tuple[list[float], float]:
    """The most RssAnon, in MB, of a command and then of each process that it starts; and its seconds."""
    most: dict[int, float] = {}
    began = time.perf_counter()
    with subprocess.Popen([sys.executable, "-m", "s2cfcm", *arguments], stdout=subprocess.DEVNULL) as command:
        while command.poll() is None:
            with suppress(OSError, IndexError):  # a process has just ended
                for pid in family(command.pid):
                    kilobytes = int(Path(f"/proc/{pid}/status").read_text().split("RssAnon:")[1].split()[0])
                    most[pid] = max(most.get(pid, 0), kilobytes * 1024 / 1e6)
            time.sleep(_SECONDS_BETWEEN_LOOKS)
    if command.returncode:
        raise SystemExit(f"s2cfcm {arguments[0]} ended with status {command.returncode}")
    return list(most.values()), time.perf_counter() - began


def run(folder: Path, tables: list[Path], **settings: object) -> tuple[list[float], float]:
    sites = [{"name": table.stem, "data": table.name} for table in tables]
    (folder / "experiment.yaml").write_text(json.dumps(settings | {"sites": sites}))
    return peaks("run", folder / "experiment.yaml", "--out", folder / "results")


def rows(folder: Path, objects: int) -> None:
    table = write_csv(folder / "site.csv", frames(objects))
    (coordinator, *_, site), seconds = run(folder, [table], layout="rows", model={"prototypes": 1})
    written = pl.scan_csv(folder / "results/sites/site/memberships.csv").select(pl.len()).collect().item()
    show(
        f"Rows: {objects:,} × {FEATURES} at one site",
        ["File, MB", "Site, MB", "Coordinator, MB", "Rows written", "Seconds"],
        [[table.stat().st_size / 1e6, site, coordinator, f"{written:,}", seconds]],
    )


def columns(folder: Path, objects: int) -> None:
    tables = [write_csv(folder / f"site{k}.csv", frames(objects, 24, _CLUSTERS, k)) for k in range(_SITES)]
    (coordinator, *sites), seconds = run(folder, tables, layout="columns")
    memberships = objects * _CLUSTERS * 8 / 1e6
    show(
        f"Columns: {objects:,} objects × {_CLUSTERS} clusters × {_SITES} sites of 24 features",
        ["Memberships, MB", "Largest site, MB", "÷ memberships", "Coordinator, MB", "÷ memberships", "Seconds"],
        [[memberships, max(sites), max(sites) / memberships, coordinator, coordinator / memberships, seconds]],
    )


def many(folder: Path, sites: int) -> None:
    parts = pl.concat(frames(1000 * sites)).iter_slices(1000)
    tables = [write_csv(folder / f"site{k}.csv", iter([part])) for k, part in enumerate(parts)]
    (coordinator, _, *own), seconds = run(folder, tables, layout="rows")
    show(
        f"Rows: {sites} site processes of 1,000 × {FEATURES}",
        ["Processes", "Largest site, MB, mostly shared", "Coordinator, MB", "Seconds"],
        [[len(own), max(own), coordinator, seconds]],
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=3 * 10**6, help="objects; 50000000 needs 35 GB of disk; 0 skips")
    parser.add_argument("--columns", type=int, default=10**5, help="objects; 0 skips")
    parser.add_argument("--sites", type=int, default=100, help="site processes; 0 skips")
    parser.add_argument("--folder", default="/var/tmp", help="where the tables and results go")
    arguments = parser.parse_args()
    for case, size in ((rows, arguments.rows), (columns, arguments.columns), (many, arguments.sites)):
        if size:
            with tempfile.TemporaryDirectory(dir=arguments.folder) as folder:
                case(Path(folder), size)


if __name__ == "__main__":
    main()
