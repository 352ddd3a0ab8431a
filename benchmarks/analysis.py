"""What Table 1, outcomes and stability add to a fit's time: python benchmarks/analysis.py [--rows N ...]"""

import argparse
import sys
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import yaml

from s2cfcm import S2CFCM
from timing import show

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from federations import s2cfcm
from studies import ANALYSIS, by_site, study

FEATURES = ["age", "bmi", "marker", "score"]
BARE = {"table1": False, "stability": 0}


def seconds(work, repeats):
    work()
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return min(times)


def command(folder, keys):
    (folder / "experiment.yaml").write_text(yaml.safe_dump(keys), encoding="utf-8")
    s2cfcm("run", folder / "experiment.yaml", "--out", folder / "out", "--overwrite").check_returncode()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[250, 5000, 250_000], help="at each of four sites")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    rows = []
    for count in options.rows:
        rng = np.random.default_rng(0)
        further = {f"lab_{number}": rng.normal(size=4 * count).round(2) for number in range(8)}
        sites, features = by_site(study((count,) * 4).assign(**further)), [*FEATURES, *further]
        plain = {name: frame[features] for name, frame in sites.items()}
        fits = (S2CFCM(**BARE), plain), (S2CFCM(), plain), (S2CFCM(**ANALYSIS), sites)
        works = {"`S2CFCM.fit`": [partial(estimator.fit, tables) for estimator, tables in fits]}
        with TemporaryDirectory() as name:
            folder = Path(name)
            for site, frame in sites.items():
                frame.to_csv(folder / f"{site}.csv", index=False)
            keys = {"layout": "rows", "features": features, "sites": [{"name": s, "data": f"{s}.csv"} for s in sites]}
            works["`s2cfcm run`"] = [partial(command, folder, keys | more) for more in (BARE, {}, ANALYSIS)]
            for way, own in works.items():
                bare, *others = (seconds(work, options.repeats) for work in own)
                rows.append([f"4 × {count:,} × 12", way, f"{bare:.2f}", *(f"{other / bare:.2f}" for other in others)])
    header = ["Sites", "By", "The fit alone, s", "× with Table 1 and stability", "× with outcomes too"]
    show("The last column has 3 described columns, a rate, a mean and survival; by command, also paper/", header, rows)


if __name__ == "__main__":
    main()
