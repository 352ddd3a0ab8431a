"""Small federations with known answers, and ways to run and watch them."""

import subprocess
import sys
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
import yaml

from s2cfcm.simulation.direct import DirectLink
from s2cfcm_common.settings.method import Method
from s2cfcm_common.settings.policy import Policy
from s2cfcm_coordinator.graph import Graph
from s2cfcm_coordinator.plan import Outcome, Plan
from s2cfcm_coordinator.running import drive
from s2cfcm_site.site import Site
from s2cfcm_site.source import InMemory
from s2cfcm_site.tables import table_from_data


@dataclass
class Federation:
    layout: str
    tables: list
    labels: list
    truths: list

    def accuracy(self, predicted, sites=None):
        """On the unlabelled objects of these sites."""
        sites = range(len(self.tables)) if sites is None else sites
        return np.concatenate([(predicted[k] == self.truths[k])[self.labels[k] < 0] for k in sites]).mean()

    def write(self, folder, **settings):
        """CSV files and an experiment that names them."""
        sites = []
        for k, (table, labels) in enumerate(zip(self.tables, self.labels, strict=True)):
            prefix = "f" if self.layout == "rows" else f"s{k}f"
            frame = pl.DataFrame(table, [f"{prefix}{n}" for n in range(table.shape[1])], orient="row")
            ids = [f"{k if self.layout == 'rows' else 0}-{n}" for n in range(len(table))]
            names = [f"class{c}" if c >= 0 else None for c in labels]
            frame.with_columns(id=pl.Series(ids), label=pl.Series(names, dtype=pl.String)).write_csv(
                folder / f"s{k}.csv"
            )
            sites.append({"name": f"s{k}", "data": f"s{k}.csv"})
        (folder / "experiment.yaml").write_text(yaml.safe_dump({"layout": self.layout, "sites": sites} | settings))
        return folder / "experiment.yaml"


def blobs(layout="rows", sizes=(80, 60, 100), features=5, classes=3, labelled=0.15, apart=3.0, seed=0):
    """Gaussian classes. In columns, the first size is the number of objects and the first site has the labels."""
    rng = np.random.default_rng(seed)
    rows = layout == "rows"
    width = features if rows else features * len(sizes)
    centres = np.linalg.qr(rng.normal(size=(max(width, classes),) * 2))[0][:classes, :width] * apart
    truths = [rng.permutation(np.arange(size) % classes) for size in (sizes if rows else sizes[:1])]
    tables = [centres[truth] + rng.normal(size=(len(truth), width)) for truth in truths]
    labels = [np.where(np.arange(len(truth)) < labelled * len(truth), truth, -1) for truth in truths]
    if rows:
        return Federation(layout, tables, labels, truths)
    others = [np.full(sizes[0], -1)] * (len(sizes) - 1)
    return Federation(layout, np.hsplit(tables[0], len(sizes)), labels + others, truths * len(sizes))


class Tap(DirectLink):
    """A link that keeps every (site, request, reply)."""

    def __init__(self, sites):
        super().__init__(sites)
        self.sites, self.heard = list(sites.values()), []

    def exchange(self, number, requests, replay_logs):
        replies = super().exchange(number, requests, replay_logs)
        self.heard += [(k, *pair) for k, pair in enumerate(zip(requests, replies, strict=True)) if pair[0]]
        return replies


@dataclass
class Tapped:
    link: Tap
    states: list
    results: list
    storage: list
    outcome: Outcome


def tapped(federation, policy=None, secret=b"secret", **settings):
    method = Method.model_validate({"layout": federation.layout} | settings)
    tables = map(table_from_data, federation.tables, federation.labels)
    storage = [InMemory(replace(table, ids=pl.Series([f"id{n}" for n in range(table.rows)]))) for table in tables]
    policy = policy or Policy.simulating(method)
    sites = {f"s{k}": Site.simulated(f"s{k}", own, policy, secret, method.seed) for k, own in enumerate(storage)}
    link = Tap(sites)
    states = []
    outcome, _ = drive(Plan(method, tuple(sites)), link, states.append)
    return Tapped(link, states, [own.result for own in storage], storage, outcome)


def command(*arguments):
    return [sys.executable, "-m", "s2cfcm", *map(str, arguments)]


def s2cfcm(*arguments):
    """Run the real command."""
    return subprocess.run(command(*arguments), capture_output=True, text=True, timeout=240, check=False)


def graph_of(sites, peers=None):
    method = Method.model_validate({"layout": "rows", "model": {"peers": peers}})
    return Graph.of(Plan(method, tuple(f"s{k}" for k in range(sites))))
