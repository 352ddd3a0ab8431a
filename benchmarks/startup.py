"""How long `s2cfcm cluster` takes on Iris, at first and later: python benchmarks/startup.py [--against PYTHON]

Run it on an installation whose bytecode has been compiled, as pip does.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import polars as pl
from sklearn.datasets import load_iris

from timing import best_seconds, show

# What any program must wait for that reads a table with Polars, calls a cached kernel and uses SciPy.
LIBRARIES = """
import gc, os
gc.disable()
import numba, polars, pydantic, rich.progress, scipy.cluster.hierarchy, scipy.special, typer

@numba.njit(cache=True)
def nothing():
    pass

nothing()
os._exit(0)
"""


def run(command: list[object], cache: Path) -> None:
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache), "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    subprocess.run(list(map(str, command)), env=environment, check=True, capture_output=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", metavar="PYTHON", help="an interpreter that has another version of s2cfcm")
    parser.add_argument("--repeats", type=int, default=7)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        iris = load_iris()
        pl.from_numpy(iris.data, iris.feature_names).write_csv(folder / "iris.csv")
        (folder / "libraries.py").write_text(LIBRARIES, "utf-8")
        cluster = ["-P", "-m", "s2cfcm", "cluster", folder / "iris.csv", "--overwrite", "--out"]
        commands = {
            "s2cfcm cluster": [sys.executable, *cluster, folder / "results"],
            "its libraries alone": [sys.executable, folder / "libraries.py"],
        }
        if options.against:
            commands["the other version"] = [options.against, *cluster, folder / "other results"]
        jobs = {name: partial(run, command, folder / name) for name, command in commands.items()}
        first = best_seconds(jobs, repeats=1)
        later = best_seconds(jobs, options.repeats, budget=30)
    show("Seconds on one core", ["", "first run", "later runs"], [[name, first[name], later[name]] for name in jobs])


if __name__ == "__main__":
    main()
