"""Reading and preparing a table, against Polars' bare read; and the other steps of a run, in passes."""

import argparse
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from s2cfcm.simulation.direct import DirectLink
from s2cfcm_common.mixture import em
from s2cfcm_common.protocol.messages import Ask
from s2cfcm_common.settings.method import Method
from s2cfcm_common.settings.policy import Policy
from s2cfcm_common.settings.schema import Schema
from s2cfcm_coordinator.plan import Plan
from s2cfcm_coordinator.running import drive
from s2cfcm_site.site import Site
from s2cfcm_site.source import InMemory, OnDisk
from timing import best_seconds, show

FEATURES, CLASSES, LABELLED = 16, 5, 0.05
METHOD = Method.model_validate({"layout": "rows", "model": {"prototypes": 1}})
_ROWS_AT_ONCE = 250_000


def frames(objects: int, features: int = FEATURES, classes: int = CLASSES, seed: int = 0) -> Iterator[pl.DataFrame]:
    """Gaussian classes with ids and a few labels, a part at a time. An id's class does not depend on `seed`."""
    rng, truths = np.random.default_rng(seed), np.random.default_rng(1 << 20)
    centres = 2 * rng.normal(size=(classes, features))
    for start in range(0, objects, _ROWS_AT_ONCE):
        truth = truths.integers(classes, size=min(_ROWS_AT_ONCE, objects - start))
        cells = (centres[truth] + rng.normal(size=(len(truth), features))).round(5)
        labels = pl.Series([f"class{c}" for c in range(classes)]).gather(truth)
        yield pl.DataFrame(cells, [f"x{k}" for k in range(features)], orient="row").with_columns(
            id="p" + pl.int_range(start, start + len(truth)).cast(pl.String),
            label=labels.set(pl.Series(rng.random(len(truth)) >= LABELLED), None),
        )


def write_csv(path: Path, parts: Iterator[pl.DataFrame]) -> Path:
    with path.open("wb") as file:
        for number, frame in enumerate(parts):
            frame.write_csv(file, include_header=not number)
    return path


def stage_of(request: object) -> str:
    if not isinstance(request, Ask):
        return "describe"
    kinds = {type(question.query).__name__ for question in request.questions}
    return "prepare" if kinds & {"Marginals", "Encode"} else "finish" if "Finish" in kinds else "fit"


def steps(path: Path) -> dict[str, float]:
    """Seconds spent reading, on each stage of a run, and on one E-step."""
    seconds: dict[str, float] = defaultdict(float)

    class Timed(Site):
        def answer(self, exchange, request):
            began = time.perf_counter()
            reply = super().answer(exchange, request)
            seconds[stage_of(request)] += time.perf_counter() - began
            return reply

    began = time.perf_counter()
    storage = InMemory(OnDisk(path, Schema(), Path).load()[0])  # with the fingerprint of the file
    seconds["read"] = time.perf_counter() - began
    drive(Plan(METHOD, ("site",)), DirectLink({"site": Timed.simulated("site", storage, Policy(), b"secret")}), None)
    tiles, mixture = storage.result.tiles, storage.result.model.scorer.predictor.mixture
    return seconds | best_seconds({"pass": lambda: em.e_step(tiles, mixture, 1.0)}, 3)


def measure(path: Path, repeats: int) -> list[object]:
    bare, runs = (pl.read_csv if path.suffix == ".csv" else pl.read_parquet), []
    for _ in range(repeats):
        runs.append(best_seconds({"bare": lambda: bare(path)}, 1) | steps(path))
    best = {name: min(run[name] for run in runs) for name in runs[0]}
    ours = [best[name] for name in ("read", "describe", "prepare")]
    in_passes = [best[name] / best["pass"] for name in ("fit", "finish")]
    return [path.suffix, best["bare"], *ours, sum(ours) / best["bare"], *in_passes]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--objects", type=int, nargs="+", default=[10**6], help="such as 1000000 10000000")
    rows = []
    for objects in parser.parse_args().objects:
        with tempfile.TemporaryDirectory() as folder:
            text = write_csv(Path(folder, "table.csv"), frames(objects))
            pl.scan_csv(text).sink_parquet(binary := text.with_suffix(".parquet"))
            rows += [[f"{objects:,}", *measure(path, 3 if objects <= 10**6 else 1)] for path in (text, binary)]
    header = ["Objects", "File", "Bare read, s", "Read, s", "Describe, s", "Prepare, s", "All ÷ bare"]
    show(f"Preparing {FEATURES} features, ids and labels", [*header, "Fit, passes", "Finish, passes"], rows)


if __name__ == "__main__":
    main()
