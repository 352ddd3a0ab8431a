"""Summaries of any size and spelling, and a page as a tree."""

import json
import xml.etree.ElementTree as ET
from itertools import product

import numpy as np

AWKWARD = [
    "<b>bold</b>",
    "$x_1$",
    "</svg><script>document.title='ran'</script>",
    '"><img src=x onerror=alert(1)>',
    "R&amp;D {0} {{x}} %s",
    "北京协和医院的测量值",
    "W" * 300,
    "bell\x07 and \u202eoverride",
]
TERMS = ("unsupervised", "semi_supervised", "collaborative", "beta_entropy", "shrinkage")


def named(stem, count, awkward=False):
    if awkward:
        return [AWKWARD[k % len(AWKWARD)] + " " * (k // len(AWKWARD)) for k in range(count)]
    return [f"{stem}_{k}" for k in range(count)]


def run_summary(sites=4, features=5, clusters=3, rounds=24, awkward=False, **changes):
    """The last site is suspect, and loses by the federation."""
    rng = np.random.default_rng(0)
    beta = rng.uniform(0.6, 1, (sites, sites)) * np.r_[np.ones(sites - 1), 0.02] * (1 - np.eye(sites))
    beta /= np.maximum(beta.sum(1, keepdims=True), 1e-9)
    prior, influence = 1 / max(sites - 1, 1), beta.sum(0) / max(sites - 1, 1)
    sizes, units = rng.integers(5, 200, (sites, clusters)), 10.0 ** rng.integers(-3, 6, features)
    alone, gains = rng.uniform(0.5, 0.8, sites), np.r_[rng.uniform(0.05, 0.2, sites - 1), -0.04]
    stages = named("stage", 3, True) if awkward else ["pool", "collaborate", "refit"]
    history = []
    for k in range(rounds):
        stage = 3 * k // rounds
        terms = {name: t + (-1) ** t * 0.7 ** (k - stage * rounds / 3) / (t + 1) for t, name in enumerate(TERMS)}
        history.append(
            {
                "stage": stages[stage],
                "objective": sum(terms.values()),
                "terms": terms,
                "seconds": 0.01,
                "restarted": not history or history[-1]["stage"] != stages[stage],
                "influence": (influence + (prior - influence) * 0.6 ** max(k - rounds / 3, 0)).tolist(),
            }
        )
    return {
        "format": 1,
        "layout": "rows",
        "method": "joint",
        "converged": True,
        "sites": named("site", sites, awkward),
        "objects": sizes.sum(1).tolist(),
        "labelled": (sizes.sum(1) // 10).tolist(),
        "cluster_classes": named("class", clusters, awkward),
        "sizes": sizes.tolist(),
        "features": named("feature", features, awkward),
        "feature_units": units.tolist(),
        "profiles": (rng.normal(3, 0.8, (clusters, features)) * units).tolist(),
        "standings": [
            {
                "influence": influence[site],
                "expected_influence": prior,
                "suspect": bool(sites > 2 and site == sites - 1),
                "tested": 2000,
                "accuracy_alone": alone[site],
                "accuracy_together": alone[site] + gains[site],
                "gain": gains[site],
                "contribution": gains[site] / 4,
                "kept_own_model": bool(gains[site] < 0),
            }
            for site in range(sites)
        ],
        "traffic": {
            "RowsRound": {"up": 0, "down": 90_000, "messages": 96},
            "RowsReply": {"up": 1_234_567, "down": 0, "messages": 96},
        },
        "beta": beta.tolist(),
        "history": history,
        "notes": AWKWARD if awkward else [],
        "model": {"selectivity": 0.8, "metric": AWKWARD[0] if awkward else "mahalanobis"},
        "validity": {"partition_coefficient": 0.91, "xie_beni": None},
    } | changes


def study_summary(sweep=None, methods=("joint", "alone", "pooled"), repeats=10, **changes):
    """Each method is 5 points behind the one before, give or take 2; the third's differences are uncertain."""
    sweep = sweep or {}
    settings = [dict(zip(sweep, values, strict=True)) for values in product(*sweep.values())]
    scores = {"accuracy": 1, "macro_f1": 0.98, "ari": 0.8, "nmi": 0.9, "rounds": 50, "bytes": 2e6, "seconds": 0.3}

    def estimate(setting, method, score, mean, reach):
        ends = [scores[score] * (mean + side * reach) if repeats > 1 else None for side in (-1, 1)]
        place = {"setting": setting, "method": methods[method], "score": score, "n": repeats}
        return place | {"mean": scores[score] * mean, "low": ends[0], "high": ends[1], "wins": repeats, "losses": 0}

    cases = list(product(range(len(settings)), range(len(methods)), scores))
    return {
        "format": 1,
        "kind": "study",
        "layout": "rows",
        "method": methods[0],
        "methods": list(methods),
        "repeats": repeats,
        "swept": list(sweep),
        "settings": settings,
        "scores": list(scores),
        "headline": "accuracy",
        "confidence": 0.95,
        "trials": repeats * len(settings) * len(methods),
        "failed": 0,
        "unconverged": 0,
        "means": [estimate(s, m, score, 0.95 - 0.15 / (s + 1) - 0.05 * m, 0.02) for s, m, score in cases],
        "differences": [estimate(s, m, score, 0.05 * m, 0.12 if m == 2 else 0.02) for s, m, score in cases if m],
        "by_site": [
            {"setting": s, "site": f"site{k}", "faulty": k == 2, "beta": 0.4, "scores": dict.fromkeys(methods, 0.8)}
            for s, k in product(range(len(settings)), range(3))
        ],
        "failures": [],
        "notes": [],
    } | changes


def saved(summary, folder):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "summary.json").write_text(json.dumps(summary))
    return folder


def body(path):
    """A report's body, read by a strict parser."""
    html = path.read_text(encoding="utf-8")
    return ET.fromstring(html[html.index("<body>") : html.rindex("</html>")])


def words(element):
    return " ".join(element.itertext())


def cards(path):
    """Each opening question's verdict, detail and tone."""
    found = body(path).find(".//div[@class='answers']")
    return {card[0].text: (card[1][0].tail, card[2].text, card.get("class").split()[1]) for card in found}
