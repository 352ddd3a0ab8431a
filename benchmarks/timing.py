"""What the benchmarks share: timing side by side in one run, and a table of ratios."""

import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from threadpoolctl import threadpool_limits


def best_seconds(jobs: Mapping[str, Callable[[], object]], repeats: int = 5, budget: float = 5.0) -> dict[str, float]:
    """Each job's best time. Jobs take turns, so that drift hits all alike; a slow one stops at its budget."""
    times: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(repeats):
        for name, job in jobs.items():
            if len(times[name]) < 2 or sum(times[name]) < budget:
                began = time.perf_counter()
                job()
                times[name].append(time.perf_counter() - began)
    return {name: min(seconds) for name, seconds in times.items()}


@contextmanager
def cores(count: int) -> Iterator[None]:
    """Hold s2cfcm, BLAS and OpenMP to this many threads."""
    before = os.environ.get("OMP_NUM_THREADS")
    os.environ["OMP_NUM_THREADS"] = str(count)
    try:
        with threadpool_limits(count):
            yield
    finally:
        del os.environ["OMP_NUM_THREADS"]
        if before:
            os.environ["OMP_NUM_THREADS"] = before


def show(title: str, header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """Print a Markdown table."""
    print(f"\n### {title}\n")
    for row in (header, ["---"] * len(header), *rows):
        cells = (f"{cell:,.0f}" if isinstance(cell, float) and cell >= 100 else cell for cell in row)
        print(
            "|", " | ".join(f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells), "|", flush=True
        )
