"""A round of four sites over gRPC, and start-up: python benchmarks/rounds.py [--flower PYTHON]"""

import argparse
import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import yaml

import s2cfcm
from peer_rounds import CLUSTERS, SITES, site_rows
from timing import best_seconds, show

TURNS = 3


def ours(objects: int, rounds: int, in_process: bool) -> float:
    with TemporaryDirectory() as name:
        folder = Path(name)
        for site in range(SITES):
            np.save(folder / f"s{site}.npy", site_rows(site, objects))
        settings = {"layout": "rows", "clusters": CLUSTERS, "precision": "float32", "tolerance": 1e-30}
        settings |= {"max_rounds": rounds // 3, "sites": [{"name": f"s{k}", "data": f"s{k}.npy"} for k in range(SITES)]}
        (folder / "experiment.yaml").write_text(yaml.safe_dump(settings))
        history = s2cfcm.run(folder / "experiment.yaml", folder / "out", in_process=in_process)["history"]
    return float(np.median([entry["seconds"] for entry in history]))


def peer(python: str, name: str, objects: int, rounds: int) -> float:
    command = [python, str(Path(__file__).with_name("peer_rounds.py")), name, str(objects), str(rounds)]
    return float(subprocess.run(command, capture_output=True, check=True, timeout=300).stdout)


def start_up() -> list[list[object]]:
    commands = {
        "import typer": ["-c", "import typer"],
        "s2cfcm --help": ["-m", "s2cfcm", "--help"],
        "s2cfcm demo": ["-m", "s2cfcm", "demo"],
    }
    jobs = {
        name: (lambda words=words: subprocess.run([sys.executable, *words], capture_output=True, check=True))
        for name, words in commands.items()
    }
    seconds = best_seconds(jobs)
    return [[name, own, own / seconds["import typer"]] for name, own in seconds.items()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--flower", metavar="PYTHON", help="an interpreter that has flwr")
    flower, rows = parser.parse_args().flower, []
    for objects, rounds in ((128, 300), (250_000, 45)):
        ways = {
            "s2cfcm over gRPC": partial(ours, objects, rounds, in_process=False),
            "s2cfcm in one process": partial(ours, objects, rounds, in_process=True),
            "NumPy FCM, no transport": partial(peer, sys.executable, "numpy", objects, rounds),
            "bare grpcio echo": partial(peer, sys.executable, "echo", objects, 300),
        }
        if flower:
            ways["NumPy FCM on Flower"] = partial(peer, flower, "flower", objects, rounds)
        best = np.min([[way() for way in ways.values()] for _ in range(TURNS)], axis=0).tolist()
        rows += [[f"{objects:,}", name, own * 1e3, own / best[0]] for name, own in zip(ways, best, strict=True)]
    show("A round of 4 sites, 16 features, 10 clusters, float32", ["objects a site", "round", "ms", "÷ ours"], rows)
    show("Start-up, once compiled", ["command", "seconds", "÷ import typer"], start_up())


if __name__ == "__main__":
    main()
