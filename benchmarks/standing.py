"""What submitting adds to a run, and memory over many: python benchmarks/standing.py [--jobs 200] [--turns 9]

With --kills JOBS it instead kills the parties at random while so many jobs are queued, and compares their results.
Three sites and a standing coordinator are real processes, over TLS on loopback.
"""

import argparse
import json
import os
import random
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import closing
from datetime import datetime
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from s2cfcm import Federation
from timing import show

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from deployment.federations import SITES, Deployment, timeless
from deployment.launcher import Launcher, Party, until


def resident(party: Party) -> str:
    pages = int(Path(f"/proc/{party.pid}/statm").read_text().split()[1])
    return f"{pages * os.sysconf('SC_PAGESIZE') / 1e6:.1f}"


def open_files(party: Party) -> int:
    return len(list(Path(f"/proc/{party.pid}/fd").iterdir()))


def seconds_added(hub: Party, submit: Callable[[], object]) -> tuple[float, float]:
    """A run's own seconds, from its first question to its written report, and the analyst's beyond those."""
    time.sleep(1)  # the sites dial again after each run
    began = time.perf_counter()
    submit()
    waited = time.perf_counter() - began
    start, end = (
        datetime.fromisoformat(hub.events(event)[-1]["time"]) for event in ("starting a run", "a run has ended")
    )
    own = (end - start).total_seconds()
    return own, waited - own


def under_kills(deployment: Deployment, jobs: int) -> list[object]:
    starts = {name: partial(deployment.site, name, once=False) for name in SITES}
    starts["coordinator"] = partial(deployment.coordinator, "--serve")
    parties = {name: start() for name, start in starts.items()}
    analyst = Federation(deployment.kits / "analyst")
    undisturbed = timeless(analyst.run(deployment.experiment, deployment.folder / "first", progress=False))
    runs = [analyst.submit(deployment.experiment) for _ in range(jobs)]
    rng, kills = random.Random(0), 0
    while (deployment.out / "queue.jsonl").read_text().count('"ended"') <= jobs:
        time.sleep(rng.uniform(0.1, 3))
        name = rng.choice([*starts, "coordinator"])
        parties[name].kill()
        parties[name] = starts[name]()
        kills += 1
    finished = [run for run in runs if analyst.wait(run, progress=False)[0]["state"] == "finished"]
    summaries = (json.loads((deployment.out / run / "summary.json").read_bytes()) for run in finished)
    at_sites = {path.parent.name for name in SITES for path in (deployment.folder / name).glob("*/audit.jsonl")}
    return [jobs, kills, sum(timeless(own) == undisturbed for own in summaries), len(at_sites) - 1 - jobs]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=200)
    parser.add_argument("--turns", type=int, default=9)
    parser.add_argument("--kills", type=int, metavar="JOBS")
    options = parser.parse_args()
    os.environ |= {"GRPC_VERBOSITY": "NONE", "OMP_NUM_THREADS": "1"}
    with TemporaryDirectory() as folder, closing(Launcher()) as launcher:
        deployment = Deployment(launcher, Path(folder))
        if options.kills:
            header = ["jobs", "kills", "finished as if undisturbed", "further runs at the sites"]
            show("Random kills", header, [under_kills(deployment, options.kills)])
            return
        hub, site = deployment.coordinator("--serve"), deployment.sites(once=False)["north"]
        kit, out = deployment.kits / "analyst", Path(folder) / "fetched"
        analyst = Federation(kit)
        until(lambda: all(own["connected"] for own in analyst.status()["sites"]))

        memory = []
        for job in range(1, options.jobs + 1):
            analyst.run(deployment.experiment, out, overrides={"seed": job}, overwrite=True, progress=False)
            if job in (1, options.jobs // 10, options.jobs // 2, options.jobs):
                time.sleep(1)
                memory.append([job, resident(hub), resident(site), open_files(hub), open_files(site)])
        show(
            "Resident megabytes, and open files",
            ["after job", "coordinator", "a site", "its files", "a site's"],
            memory,
        )

        command = [sys.executable, "-m", "s2cfcm", "submit", kit, deployment.experiment, "--out", out, "--overwrite"]
        ways = {
            "`Federation.run`": lambda: analyst.run(deployment.experiment, out, overwrite=True, progress=False),
            "`s2cfcm submit`, with Python's start": lambda: subprocess.run(command, check=True, capture_output=True),
        }
        rows = [
            [name, *map(median, zip(*(seconds_added(hub, way) for _ in range(options.turns)), strict=True))]
            for name, way in ways.items()
        ]
        show("Median seconds", ["submitted by", "the run itself", "added"], rows)
        hub.signal(signal.SIGTERM)
        hub.ends(0)


if __name__ == "__main__":
    main()
