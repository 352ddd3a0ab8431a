"""The stability that a run reports, beside Hennig's clusterboot: whole fits to resamples of the pooled rows.

Usage: python benchmarks/stability.py [--data FOLDER] [--resamples 20]
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score

from s2cfcm.simulation.memory import fit_alone, fit_tables
from s2cfcm_common.settings.method import Method
from s2cfcm_site.tables import table_from_data

SITES = 4
TABLES = {"tables/iris": 3, "tables/wine": 3, "tables/wdbc": 2, "tables/seeds": 3}
TABLES |= {"mixed/votes": 2, "mixed/crabs": 4, "mixed/pbc": 3, "mixed/olive": 3, "mixed/athletes": 2}
TABLES |= {"groups/R15": 15, "groups/long1": 2, "groups/engytime": 2, "groups/zoo": 4}


def groups(n, features, count, apart, seed=0):
    rng = np.random.default_rng(seed)
    centres = np.linalg.qr(rng.normal(size=(features, features)))[0][:count] * apart / np.sqrt(2)
    return pd.DataFrame(centres[rng.integers(count, size=n)] + rng.normal(size=(n, features))).add_prefix("x")


def dealt(frame):
    return [frame.iloc[site::SITES] for site in range(SITES)]


def cases(data):
    """Each case's sites, and the clusters asked for."""
    rng = np.random.default_rng(1)
    yield "one population in 2, 400 × 5", dealt(groups(400, 5, 1, 0)), 2
    yield "one population in 3, 1,000 × 2", dealt(groups(1000, 2, 1, 0)), 3
    yield "one population in 3, 800 × 20", dealt(groups(800, 20, 1, 0)), 3
    yield "one population in 2, 20,000 × 5", dealt(groups(20_000, 5, 1, 0)), 2
    yield "one long population in 2", dealt(groups(600, 5, 1, 0).add(2 * rng.normal(size=600), axis=0)), 2
    yield "3 groups 6 apart", dealt(groups(600, 6, 3, 6)), 3
    yield "the same in 4", dealt(groups(600, 6, 3, 6)), 4
    yield "the same in 6", dealt(groups(600, 6, 3, 6)), 6
    yield "the same in 2", dealt(groups(600, 6, 3, 6)), 2
    yield "3 groups 3.5 apart", dealt(groups(800, 6, 3, 3.5)), 3
    yield "3 groups 2.5 apart, 400 × 6", dealt(groups(400, 6, 3, 2.5)), 3
    yield "2 groups 2.5 apart, 8,000 × 6", dealt(groups(8000, 6, 2, 2.5)), 2
    yield "4 groups 5 apart, 800 × 30", dealt(groups(800, 30, 4, 5)), 4
    yield "3 groups 6 apart, 120 × 4", dealt(groups(120, 4, 3, 6)), 3
    lone = groups(200, 6, 1, 0, seed=2) + 4
    yield "a group that one site has to itself", [*dealt(groups(800, 6, 2, 6))[:3], lone], 3
    if not data:
        return
    for name, count in TABLES.items():
        rows = pd.read_csv(data / f"{name}.csv").drop(columns="label").sample(frac=1, random_state=0)
        yield name, dealt(rows), count
    clinics = [pd.read_csv(path, na_values=["   ", "."]).iloc[:, 1:-2] for path in sorted(data.glob("opt/*.csv"))]
    yield "opt in 2", clinics, 2
    yield "opt in 4", clinics, 4
    hospitals = [pd.read_csv(path).drop(columns="label") for path in sorted(data.glob("heart/*.csv"))]
    yield "heart in 2", hospitals, 2
    yield "heart in 4", hospitals, 4


def federated(sites, count, **settings):
    tables = {f"s{place}": table_from_data(rows.reset_index(drop=True)) for place, rows in enumerate(sites)}
    return fit_tables(Method(layout="rows", clusters=count, table1=False, **settings), tables)


def clusterboot(sites, count, found, resamples):
    """Each cluster's mean Jaccard index with its nearest in a refit, among the resample's distinct objects."""
    rng, pooled = np.random.default_rng(0), pd.concat(sites, ignore_index=True)
    indices = []
    for seed in range(resamples):
        drawn = rng.integers(len(pooled), size=len(pooled))
        method = Method(layout="rows", clusters=count, table1=False, stability=0, seed=seed)
        again = fit_alone(method, table_from_data(pooled.iloc[drawn])).sites[0].memberships.argmax(1)
        distinct, firsts = np.unique(drawn, return_index=True)
        both = np.zeros((count, count))
        np.add.at(both, (found[distinct], again[firsts]), 1)
        indices.append((both / np.maximum(both.sum(0) + both.sum(1)[:, None] - both, 1)).max(1))
    return np.mean(indices, 0)


def refits_without_a_site(sites, count, fitted):
    """The adjusted Rand index of each refit with the run's own model, over all objects."""
    pooled = table_from_data(pd.concat(sites, ignore_index=True))
    own = fitted.model.place(pooled).argmax(1)
    others = (federated(sites[:out] + sites[out + 1 :], count, stability=0) for out in range(len(sites)))
    return [adjusted_rand_score(own, refit.model.place(pooled).argmax(1)) for refit in others]


def span(values):
    return f"{np.mean(values):.2f} ({min(values):.2f})"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder with tables/, mixed/, groups/, opt/ and heart/")
    parser.add_argument("--resamples", type=int, default=20)
    options = parser.parse_args()
    print(
        "| Case | Jaccard: mean (least) | clusterboot | Without a site: mean (least) | refits |\n|---|--:|--:|--:|--:|"
    )
    for name, sites, count in cases(options.data):
        fitted = federated(sites, count)
        found = np.concatenate([site.memberships.argmax(1) for site in fitted.sites])
        without = [
            own["agreement"] for own in fitted.summary["resampling"]["without_site"] if own["agreement"] is not None
        ]
        naive = clusterboot(sites, count, found, options.resamples), refits_without_a_site(sites, count, fitted)
        print(
            f"| {name} | {span(fitted.summary['stability'])} | {span(naive[0])} | {span(without)} | {span(naive[1])} |"
        )


if __name__ == "__main__":
    main()
