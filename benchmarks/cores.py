"""How much faster each job gets with more cores: python benchmarks/cores.py"""

from collections.abc import Callable
from functools import partial

import numpy as np

from s2cfcm import FuzzyCMeans
from s2cfcm_common.kernels import passes
from s2cfcm_common.kernels.compiler import thread_count
from s2cfcm_common.kernels.tiles import Tiles
from timing import best_seconds, cores, show
from whole_job import federated, groups, mixture_iteration

OBJECTS, FEATURES, CLUSTERS = 1 << 22, 16, 10


def on_cores(count: int, job: Callable[[], object]) -> None:
    with cores(count):
        job()


def main() -> None:
    rows = groups(OBJECTS, FEATURES, CLUSTERS)[0]
    tiles = Tiles.of(rows)
    jobs = {
        "an FCM pass": partial(passes.sums, tiles, passes.Power(rows[:CLUSTERS])),
        "an EM iteration, one full covariance": mixture_iteration(rows, "tied"),
        "an EM iteration, one for each cluster": mixture_iteration(rows, "full"),
        "FuzzyCMeans.fit": partial(FuzzyCMeans(CLUSTERS).fit, rows),
        "S2CFCM.fit, four sites": partial(federated, rows),
    }
    counts = (2 ** np.arange(thread_count().bit_length())).tolist()
    table = []
    for name, job in jobs.items():
        job()
        seconds = best_seconds({count: partial(on_cores, count, job) for count in counts})
        table.append([name, seconds[1] * 1e3, *(seconds[1] / seconds[count] for count in counts[1:])])
    header = ["job", "ms on one core", *(f"{count} cores, ×" for count in counts[1:])]
    show(f"{OBJECTS:,} × {FEATURES} × {CLUSTERS}, float64", header, table)


if __name__ == "__main__":
    main()
