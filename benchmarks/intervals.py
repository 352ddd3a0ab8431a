"""How often the 95% intervals of outcomes cover the truth, and how often their tests reject a true null hypothesis.

Usage: python benchmarks/intervals.py [--studies 400] [--designs small usual ...]
"""

import argparse
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from studies import HAZARDS, RATES, STAYS, analysed, outcome, study

DESIGNS = {
    "small": ((70, 50, 60), {}),
    "usual": ((260, 200, 140, 220), {}),
    "many sites": ((50,) * 12, {}),
    "noise 3": ((260, 200, 140, 220), {"noise": 3}),
    "epsilon 3": ((4000, 3000, 3000), {"epsilon": 3}),
}
# No outcome's contrasts differ between sites, and these three are the same in every cluster.
UNRELATED = {"unrelated rate": "flag", "unrelated mean": "cost", "unrelated survival": "left"}
OUTCOMES = ["readmitted", "stay", {"time": "days", "event": "died"}, "flag", "cost", {"time": "weeks", "event": "left"}]


def with_unrelated(frame, rng):
    weeks = rng.exponential(80, len(frame))
    flags = 1 * (rng.random(len(frame)) < 0.25)
    return frame.assign(
        flag=flags, cost=rng.lognormal(0, 0.7, len(frame)), weeks=weeks.clip(0, 52), left=1 * (weeks < 52)
    )


def covered(summary, frame):
    """Each kind of interval or test, with whether it was right, or None where there was none."""
    subtypes = frame.groupby("cluster").subtype.agg(lambda own: own.mode()[0]).to_numpy()
    if sorted(subtypes) != [0, 1, 2] or (subtypes[frame.cluster] == frame.subtype).mean() < 0.97:
        return
    died = outcome(summary, "died")
    truths = {"readmitted": RATES, "stay": STAYS, "died": HAZARDS / HAZARDS[subtypes[died["reference"]]]}
    for name, truth in truths.items():
        found = outcome(summary, name)
        by_site = [own for site in found["by_site"] for own in site["clusters"]]
        for kind, estimates in ((found["kind"], found["clusters"]), (f"{found['kind']}, by site", by_site)):
            for own in [own for own in estimates if own["cluster"] != found["reference"]]:
                yield kind, None if own["low"] is None else own["low"] <= truth[subtypes[own["cluster"]]] <= own["high"]
    baselines = 1 + frame.site.str[1:].astype(int).to_numpy() % 3 / 2
    for curve in died["curves"]:
        for time, low, high in zip(curve["time"][1:], curve["low"][1:], curve["high"][1:], strict=True):
            truth = np.exp(-time * HAZARDS[subtypes[curve["cluster"]]] * baselines / 900).mean()
            yield "Kaplan–Meier", None if low is None else low <= truth <= high
    for name in UNRELATED.values():
        found = outcome(summary, name)
        for test in ("test", "adjusted_test", "heterogeneity"):
            yield f"{test} keeps a true null: {found['kind']}", found[test] and found[test]["p"] > 0.05


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=400)
    parser.add_argument("--designs", nargs="+", choices=DESIGNS, default=list(DESIGNS))
    options = parser.parse_args()
    table = defaultdict(dict)
    for design in options.designs:
        sizes, model = DESIGNS[design]
        verdicts = defaultdict(list)
        for seed in range(options.studies):
            frame = with_unrelated(study(sizes, seed, apart=10), np.random.default_rng([seed, 1]))
            settings = {"outcomes": OUTCOMES, "table1": False, "model": model, "seed": seed}
            for kind, verdict in covered(*analysed(frame, **settings)):
                verdicts[kind].append(verdict)
        for kind, own in verdicts.items():
            given = [verdict for verdict in own if verdict is not None]
            table[kind][design] = f"{np.mean(given):.1%} ({len(given) / len(own):.0%})" if given else "none"
        table["studies that found the subtypes"][design] = str(len(verdicts["rate"]) // 3)
    print("In brackets, the share that were given at all.\n")
    print(f"| | {' | '.join(options.designs)} |\n|---|{'--:|' * len(options.designs)}")
    for kind, row in table.items():
        print(f"| {kind} | {' | '.join(row.get(design, '') for design in options.designs)} |")


if __name__ == "__main__":
    main()
