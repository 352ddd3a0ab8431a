"""Random kills and cuts in real deployments on loopback: python benchmarks/faults.py [--faults 200] [--seed 0]

Every run must end with the bytes of an undisturbed one by sites with the same secrets.
The exit status is 1 if one does not.
"""

import argparse
import random
import sys
from collections import Counter
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from timing import show

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))  # the tests' federations, driven for longer

from deployment.chaos import FAULTS, Chaos
from deployment.federations import Deployment
from deployment.launcher import Launcher

SHARES = {"rows": 0.4, "columns": 0.4, "induced": 0.2}
FAULTS_A_RUN = 5
OUTCOMES = ("kept", "lost", "changed")


def endure(deployment: Deployment, faults: int, rng: random.Random) -> tuple[Counter[str], Counter[str]]:
    chaos, struck, outcomes = Chaos(deployment, rng), Counter[str](), Counter[str]()
    while (left := faults - struck.total()) > 0 and not outcomes["lost"]:
        more, outcome = chaos.run(rng.choices(FAULTS, k=min(left, FAULTS_A_RUN)))
        struck += more
        outcomes[outcome.partition("\n")[0]] += 1
        if outcome != "kept":
            print(outcome, file=sys.stderr)
    return struck, outcomes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    options, rows, failed = parser.parse_args(), [], 0
    with TemporaryDirectory() as folder, closing(Launcher()) as launcher:
        for kind, share in SHARES.items():
            with closing(Deployment(launcher, Path(folder, kind), kind)) as deployment:
                rng = random.Random(f"{options.seed} {kind}")
                struck, outcomes = endure(deployment, round(share * options.faults), rng)
            rows.append([kind, *(struck[fault] for fault in FAULTS), *(outcomes[name] for name in OUTCOMES)])
            failed += outcomes.total() - outcomes["kept"]
    rows.append(["all", *(sum(column) for column in list(zip(*rows, strict=True))[1:])])
    show("Faults, and what became of the runs", ["method", *FAULTS, *(f"runs {name}" for name in OUTCOMES)], rows)
    sys.exit(bool(failed))


if __name__ == "__main__":
    main()
