"""The same jobs from Python, from the command line and over gRPC: python benchmarks/interfaces.py"""

import json
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from s2cfcm import S2CFCM, SemiSupervisedFCM
from tables import frames, write_csv
from timing import best_seconds, show

SITES = 4
SHAPES = [(257, 7, 3), (250_007, 17, 9), (10_009, 257, 5)]  # at each site


def command(*words: object) -> None:
    subprocess.run([sys.executable, "-m", "s2cfcm", *map(str, words)], check=True, capture_output=True)


def read(path: Path) -> tuple[pl.DataFrame, pl.Series]:
    frame = pl.read_csv(path)
    return frame.drop("id", "label"), frame["label"]


def measure(folder: Path, objects: int, features: int, classes: int) -> list[list[object]]:
    whole = pl.concat(frames(SITES * objects, features, classes))
    paths = [write_csv(folder / f"s{k}.csv", iter([part])) for k, part in enumerate(whole.iter_slices(objects))]
    experiment, first = folder / "experiment.yaml", paths[0]
    experiment.write_text(json.dumps({"layout": "rows", "sites": [{"name": p.stem, "data": p.name} for p in paths]}))
    run, model = ("run", experiment, "--out", folder / "run", "--overwrite"), folder / "run/sites/s0/model.npz"
    seconds = best_seconds(
        {
            "federate": lambda: S2CFCM().fit(*map(list, zip(*map(read, paths), strict=True))),
            "federate, command": lambda: command(*run, "--in-process"),
            "federate, gRPC": lambda: command(*run),
            "cluster": lambda: SemiSupervisedFCM().fit(*read(first)),
            "cluster, command": lambda: command("cluster", first, "--out", folder / "alone", "--overwrite"),
            "predict": lambda: SemiSupervisedFCM.load(model).predict_proba(read(first)[0]),
            "predict, command": lambda: command("predict", model, first, "--out", folder / "new.csv", "--overwrite"),
            "imports": lambda: subprocess.run([sys.executable, "-c", "import numba, polars, pydantic"], check=True),
        },
        repeats=2,
    )
    shape, ways = f"{objects:,} × {features} × {classes}", ("", ", command", ", gRPC")
    return [
        [shape, job, *(seconds.get(job + way, "") for way in ways), seconds["imports"]]
        for job in ("federate", "cluster", "predict")
    ]


def main() -> None:
    rows = []
    for shape in SHAPES:
        with TemporaryDirectory() as folder:
            rows += measure(Path(folder), *shape)
    header = ["each site", "job", "Python", "command line", "command line, over gRPC", "importing the libraries"]
    show("Seconds from CSV files. Commands also start, and write results and reports", header, rows)


if __name__ == "__main__":
    main()
