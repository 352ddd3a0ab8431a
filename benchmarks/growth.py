"""Time and memory at ten times the objects, features, clusters or sites: python benchmarks/growth.py"""

import resource
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np

from s2cfcm import S2CFCM
from timing import show

USUAL = {"objects": 20_000, "features": 16, "clusters": 8, "sites": 4}  # objects and features at each site
MANY = {"objects": 100, "features": 8, "clusters": 4}


def federation(layout: str, objects: int, features: int, clusters: int, sites: int) -> tuple[list, list]:
    rng, tables, labels = np.random.default_rng(0), [], []
    for site in range(sites):
        if layout == "rows" or not site:
            truth = rng.integers(clusters, size=objects)
        if layout == "columns" or not site:
            centres = rng.normal(size=(clusters, features)) * 4 / features**0.5
        tables.append(rng.normal(size=(objects, features)))
        tables[-1] += centres[truth]
        labels.append(np.where(np.arange(objects) % 10, -1, truth) if layout == "rows" or not site else None)
    return tables, labels


def fit(layout: str, shape: dict[str, int], ring: bool) -> tuple[float, float, int, float]:
    """Seconds, peak megabytes beyond the tables and libraries, rounds, and megabytes sent."""
    S2CFCM(layout).fit(*federation(layout, 100, 8, 3, 3))
    tables, labels = federation(layout, **shape)
    count = len(tables)
    peers = {f"site{k}": [f"site{(k + step) % count}" for step in (-2, -1, 1, 2)] for k in range(count)}
    before, began = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.perf_counter()
    fitted = S2CFCM(layout, peers=peers if ring else None).fit(tables, labels)
    seconds, peak = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return seconds, (peak - before) / 1024, fitted.n_iter_, fitted.summary_["bytes"] / 1e6


def apart(layout: str, shape: dict[str, int], ring: bool = False) -> tuple[float, float, int, float]:
    """In a process of its own, since a peak of memory cannot be reset."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(fit, layout, shape, ring).result()


def main() -> None:
    header, rows = ["seconds", "peak MB", "rounds", "MB sent"], []
    for layout in ("rows", "columns"):
        usual = apart(layout, USUAL)
        rows.append([layout, "none", *usual, 1.0, 1.0])
        for name, size in USUAL.items():
            found = apart(layout, USUAL | {name: 10 * size})
            rows.append([layout, name, *found, found[0] / usual[0], found[1] / usual[1]])
    show(f"S2CFCM.fit, from {USUAL}", ["layout", "ten times the", *header, "time ratio", "memory ratio"], rows)

    cases = [("rows", 100, False), ("rows", 1000, False), ("rows", 1000, True)]
    cases += [("columns", 100, False), ("columns", 1000, False), ("columns", 1000, True)]
    rows = [
        [layout, sites, "four each" if ring else "all", *apart(layout, MANY | {"sites": sites}, ring)]
        for layout, sites, ring in cases
    ]
    show(f"Many sites in one process, each {MANY}", ["layout", "sites", "peers", *header], rows)


if __name__ == "__main__":
    main()
