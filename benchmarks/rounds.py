"""A round beside its peers, what masks and noise add to it, a run's exchanges, and start-up."""

import argparse
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np

from peer_rounds import CLUSTERS, FEATURES, SITES, site_rows
from s2cfcm import S2CFCM
from s2cfcm.simulation.direct import DirectLink
from s2cfcm.simulation.processes import site_processes
from s2cfcm_common.features import Variable
from s2cfcm_common.mixture import em, priors
from s2cfcm_common.mixture.priors import Form
from s2cfcm_common.privacy.masks import Masks
from s2cfcm_common.queries.algorithms import Steps, ask
from s2cfcm_common.queries.preparing import Encode
from s2cfcm_common.settings.method import Method
from s2cfcm_common.settings.policy import Policy
from s2cfcm_common.settings.schema import Schema
from s2cfcm_coordinator.aggregation import Aggregator
from s2cfcm_coordinator.driver import Algorithm, State, run_algorithm
from s2cfcm_coordinator.opening import describe
from s2cfcm_coordinator.plan import Plan
from s2cfcm_coordinator.rows.cohort import MOMENTS, Cohort, SiteEffects
from s2cfcm_coordinator.rows.differences import SiteMeans
from s2cfcm_site.simulated import SimulatedSite
from timing import best_seconds, show

MANY_SITES = 32


def repeated_rounds(plan: Plan, objects: int, rounds: int, metric: str, seconds: list[float]) -> Algorithm[None]:
    """Rounds of EM on all the objects. A real run would stop as soon as J settled, and try its models on a sample."""
    descriptions = yield from describe(plan, "benchmark")
    aggregator = Aggregator(descriptions)
    sites = len(plan.sites)
    features = descriptions[0].features
    variables = tuple(Variable(**vars(feature), floor=1e-4) for feature in features)
    known = {
        "plan": plan,
        "variables": variables,
        "classes": (),
        "sizes": np.full(sites, float(objects)),
        "objects": "all",
        "included": np.ones(sites, bool),
        "labelled": np.zeros(sites, np.int64),
        "site_means": SiteMeans(np.zeros((sites, len(variables))), np.ones((sites, len(variables)))),
        "noise": aggregator.noise,
        "min_support": plan.method.model.min_support,
        "budgeted": False,
    }
    cohort = Cohort(**known)

    def steps() -> Steps[None]:
        yield from ask(Encode(variables, features, 1.0), 0)
        overall = priors.overall(variables)
        centres = np.random.default_rng(0).normal(size=(CLUSTERS, len(variables)))
        start = replace(priors.repeated(overall, CLUSTERS), centres=centres)
        mixture, numbers = priors.with_form(start, np.eye(len(variables))[None], Form(metric, 0.02), cohort.total)
        prior = priors.without_labels(numbers, overall, variables)
        for _ in range(rounds):
            began = time.perf_counter()
            result = yield from cohort.e_step(mixture, SiteEffects(), ("cost", *MOMENTS), 0)
            mixture = em.m_step(mixture, cohort.statistics(result, mixture), prior, result.noise["second"])
            seconds.append(time.perf_counter() - began)

    yield from aggregator.run(steps())


def ours(
    objects: int,
    rounds: int,
    in_process: bool,
    noise: float = 1.0,
    masks: bool = True,
    metric: str = "mahalanobis",
    count: int = SITES,
) -> float:
    """The median seconds of a round. No setting turns masks off, so that is done here, and only in this process."""
    assert masks or in_process
    method = Method(layout="rows", precision="float32", model={"noise": noise})
    plan, seconds = Plan(method, tuple(f"s{site}" for site in range(count))), []
    with ExitStack() as stack:
        folder, sites = Path(stack.enter_context(TemporaryDirectory())), {}
        for site, name in enumerate(plan.sites):
            np.save(data := folder / f"{name}.npy", site_rows(site, objects))
            sites[name] = SimulatedSite(
                data=data,
                table_schema=Schema(),
                policy=Policy.simulating(method),
                secret="0",
                seed=0,
                out=folder / name,
            )
        if not masks:
            stack.enter_context(patch.object(Masks, "apply", lambda *_: None))
        if in_process:
            link = DirectLink({name: site.build(name) for name, site in sites.items()})
        else:
            link = stack.enter_context(site_processes(sites, method.precision))
        run_algorithm(repeated_rounds(plan, objects, rounds, metric, seconds), link, State.begin(plan.sites))
    return float(np.median(seconds))


def exchanges(objects: int) -> list[list[object]]:
    """Whole runs at the defaults, on overlapping classes."""
    rng = np.random.default_rng(0)
    centres, truth = rng.normal(size=(CLUSTERS, FEATURES)), rng.integers(CLUSTERS, size=(SITES, objects))
    tables = list(centres[truth] + rng.normal(size=(*truth.shape, FEATURES)))
    labels = list(np.where(np.arange(objects) < max(objects // 20, 40), truth, -1))
    runs = {
        "labels": ({}, labels),
        "labels, no noise": ({"noise": 0}, labels),
        "labels, induced": ({"method": "induced"}, labels),
        "no labels, clusters given": ({"n_clusters": CLUSTERS}, None),
        "no labels, clusters found": ({}, None),
    }
    summaries = {name: S2CFCM(**settings).fit(tables, y).summary_ for name, (settings, y) in runs.items()}
    return [
        [f"{objects:,}", name, own["exchanges"], own["rounds"], own["bytes"] / 1e6] for name, own in summaries.items()
    ]


def side_by_side(objects: int, ways: dict[str, Callable[[], float]], turns: int) -> list[list[object]]:
    best = np.min([[way() for way in ways.values()] for _ in range(turns)], axis=0).tolist()
    return [[f"{objects:,}", name, own * 1e3, own / best[0]] for name, own in zip(ways, best, strict=True)]


def peer(python: str, *arguments: object, script: str = "peer_rounds.py") -> float:
    command = [python, Path(__file__).with_name(script), *map(str, arguments)]
    return float(subprocess.run(command, capture_output=True, check=True, timeout=300).stdout)


def secure_rounds(flower: str, objects: int, turns: int) -> list[list[object]]:
    sec_agg = partial(peer, flower, script="peer_secure_rounds.py")
    rows = []
    for sites in (SITES, MANY_SITES):
        ways = {
            "s2cfcm over gRPC": partial(ours, objects, 30, in_process=False, count=sites),
            "SecAgg+ over pipes": partial(sec_agg, "pipes", sites, objects, 8),
        }
        if sites == SITES and objects < 10_000:  # once, since it takes minutes
            ways["SecAgg+ on Flower's runtime"] = cache(partial(sec_agg, "runtime", sites, objects, 3))
        rows += [[sites, *row] for row in side_by_side(objects, ways, turns)]
    return rows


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
    parser.add_argument("--objects", type=int, nargs="+", default=[128, 250_000], help="at each site")
    parser.add_argument("--turns", type=int, default=3)
    options, beside_peers, protections, runs = parser.parse_args(), [], [], []
    for objects in options.objects:
        rounds = 300 if objects < 10_000 else 45
        over_grpc, in_process = (partial(ours, objects, rounds, in_process=own) for own in (False, True))
        ways = {
            "s2cfcm over gRPC": over_grpc,
            "s2cfcm over gRPC, no noise": partial(over_grpc, noise=0),
            "s2cfcm over gRPC, metric: euclidean": partial(over_grpc, metric="euclidean"),
            "NumPy FCM, no transport": partial(peer, sys.executable, "numpy", objects, rounds),
            "bare grpcio echo": partial(peer, sys.executable, "echo", objects, 300),
        }
        if options.flower:
            ways["NumPy FCM on Flower"] = partial(peer, options.flower, "flower", objects, rounds)
        beside_peers += side_by_side(objects, ways, options.turns)
        ways = {
            "neither": partial(in_process, noise=0, masks=False),
            "masks": partial(in_process, noise=0),
            "noise": partial(in_process, masks=False),
            "masks and noise": in_process,
        }
        protections += side_by_side(objects, ways, options.turns)
        runs += exchanges(objects)
    title = f"A round of {SITES} sites, {FEATURES} features, {CLUSTERS} clusters, float32"
    show(title, ["objects a site", "round", "ms", "÷ ours"], beside_peers)
    if options.flower:
        rows = [row for objects in options.objects for row in secure_rounds(options.flower, objects, options.turns)]
        show("A secure round", ["sites", "objects a site", "round", "ms", "÷ ours"], rows)
    show(f"A round of {SITES} sites in one process", ["objects a site", "protection", "ms", "÷ neither"], protections)
    show("Whole runs", ["objects a site", "run", "exchanges", "rounds", "MB sent"], runs)
    show("Start-up, once compiled", ["command", "seconds", "÷ import typer"], start_up())


if __name__ == "__main__":
    main()
