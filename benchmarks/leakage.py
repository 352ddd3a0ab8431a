"""What the columns layout's messages tell of a site's features: python benchmarks/leakage.py --data FOLDER"""

import argparse
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.linear_model import RidgeCV
from sklearn.metrics import r2_score

from s2cfcm.simulation.direct import DirectLink
from s2cfcm_common.arrays import evenly
from s2cfcm_common.protocol.messages import Memberships
from s2cfcm_common.settings.method import Method
from s2cfcm_common.settings.policy import Policy
from s2cfcm_coordinator.plan import Plan
from s2cfcm_coordinator.running import drive
from s2cfcm_site.columns.answers import keyed_hashes
from s2cfcm_site.site import Site
from s2cfcm_site.source import InMemory
from s2cfcm_site.tables import table_from_data
from timing import show

KNOWN, SITES, SECRET = 50, 4, b"known to the attacker"


class Eavesdropped(Site):
    heard: tuple[Memberships, ...] = ()

    def answer(self, exchange, request):
        reply = super().answer(exchange, request)
        self.heard += (reply,) * isinstance(reply, Memberships)
        return reply


def explained(clues: np.ndarray, features: np.ndarray) -> float:
    """R² over the unknown objects, of a regression fitted to the known ones."""
    features = features[:, features.std(0) > 0]
    features, clues = (features - features.mean(0)) / features.std(0), clues / (clues.std() or 1)
    guessed = RidgeCV(np.logspace(-3, 3, 13)).fit(clues[:KNOWN], features[:KNOWN]).predict(clues[KNOWN:])
    return r2_score(features[KNOWN:], guessed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="a folder with tables/, each with a column `label`")
    scores, rng = defaultdict(list), np.random.default_rng(0)
    for path in sorted((parser.parse_args().data / "tables").glob("*.csv")):
        frame = pl.read_csv(path, infer_schema_length=None)
        frame = frame[rng.permutation(len(frame))[:3000]]
        truth, ids = np.unique(frame["label"], return_inverse=True)[1], [str(n) for n in range(len(frame))]
        labels = np.full(len(truth), -1)
        for label in np.unique(truth):
            labels[evenly(np.flatnonzero(truth == label), max(4, (truth == label).sum() // 20))] = label
        views = np.array_split(rng.permutation(frame.drop("label").to_numpy(), axis=1), SITES, axis=1)
        tables = [replace(table_from_data(view, labels), ids=pl.Series(ids)) for view in views]
        sites = {
            str(k): Eavesdropped.simulated(str(k), InMemory(table), Policy(), SECRET) for k, table in enumerate(tables)
        }
        drive(Plan(Method(layout="columns"), tuple(sites)), DirectLink(sites))
        order = np.argsort(keyed_hashes(ids, SECRET))
        for site, view in zip(sites.values(), views, strict=True):
            gaps = [reply.codes * reply.step for reply in site.heard]
            centred = [gap - gap.mean(1, keepdims=True) for gap in gaps]
            clues = np.eye(truth.max() + 1)[truth[order]], np.hstack(centred[:-1]), np.hstack(centred)
            kind = "no more features than classes" if site.heard[0].coarse else "more features"
            scores[kind].append([explained(own, view[order]) for own in clues])
    header = ["site", "sites", "R² from the true class", "from the rounds", "with the round of detail"]
    header += [f"{name}, at the worst site" for name in header[2:]]
    rows = [
        [kind, len(own), *(f"{r:.2f}" for r in (*np.mean(own, 0), *max(own, key=max)))] for kind, own in scores.items()
    ]
    show("Features estimated from memberships", header, rows)


if __name__ == "__main__":
    main()
