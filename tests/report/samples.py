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
                "bytes": 1000,
                "restarted": not history or history[-1]["stage"] != stages[stage],
                "influence": (influence + (prior - influence) * 0.6 ** max(k - rounds / 3, 0)).tolist(),
            }
        )
    return {
        "format": 1,
        "layout": "rows",
        "method": "joint",
        "run": "",
        "settings": {},
        "converged": True,
        "rounds": rounds,
        "bytes": 1000 * rounds,
        "clusters": clusters,
        "classes": named("class", clusters, awkward),
        "feature_means": [0.0] * features,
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


def noted(*findings):
    """Each is a note's text, site, kind and severity."""
    records = [dict(zip(("text", "site", "kind", "severity"), own, strict=True)) for own in findings]
    return {"findings": records, "notes": [": ".join(filter(None, (own["site"], own["text"]))) for own in records]}


def clinical_summary(clusters=3, awkward=False, **changes):
    """No labels. Each cluster is older than the one before, and does worse."""
    names = AWKWARD if awkward else ["age", "sex", "smoker", "readmitted", "stay", "died", "days", "yes"]
    age, sex, smoker, readmitted, stay, died, days, yes = names
    blank = dict.fromkeys(("level", "mean", "sd", "q1", "median", "q3", "share", "count", "site"))
    groups = [("all", 1), *((k, k) for k in range(clusters))]
    table1 = [
        blank
        | {
            "variable": age,
            "cluster": cluster,
            "n": 95,
            "missing": 5,
            "smd": k - 1 + (cluster == "all"),
            "role": "feature",
        }
        | {"mean": 50 + 10 * k, "sd": 8, "q1": 44 + 10 * k, "median": 49 + 10 * k, "q3": 55 + 10 * k}
        for cluster, k in groups
    ]
    for name, levels, role in ((sex, "01", "feature"), (smoker, ("no", yes), "described")):
        for place, level in enumerate(levels):
            for cluster, k in groups:
                count = (80, 50, 10)[k % 3] if place else (20, 50, 90)[k % 3]
                row = {"variable": name, "level": level, "cluster": cluster, "n": 100, "missing": 0, "role": role}
                table1.append(blank | row | {"count": count, "share": count / 100, "smd": (count - 50) / 50})

    def test(name, p, **more):
        return {"name": name, "statistic": 9.0, "df": 2, "p": p} | more

    def outcome(name, kind, first, p, **more):
        entries = [
            {"cluster": k, "n": 100, "events": None if kind == "mean" else 10 + k}
            | {"estimate": first * (k + 1), "low": 0.8 * first * (k + 1), "high": 1.25 * first * (k + 1)}
            for k in range(clusters)
        ]
        overall = entries[1] | {"cluster": "all"}
        if kind == "survival":
            entries[0] |= {"low": None, "high": None}
            overall |= dict.fromkeys(("estimate", "low", "high"))
        return {
            "outcome": name,
            "kind": kind,
            "time": None,
            "level": None,
            "reference": None,
            "curves": [],
            "clusters": entries,
            "overall": overall,
            "test": test("crude", p),
            "adjusted_test": test("within", p),
            "by_site": [{"site": site, "clusters": entries} for site in named("site", 4, awkward)],
            "heterogeneity": test("Cochran's Q", 0.5, i2=0.0),
        } | more

    times = np.arange(0, 400, 30.0)
    curves = [
        {"cluster": k, "time": times.tolist(), "at_risk": [*range(100, 9, -7), None]}
        | {
            key: (0.999 ** (times * (k + 1) * factor)).tolist()
            for key, factor in (("survival", 1), ("low", 1.3), ("high", 0.7))
        }
        for k in range(clusters)
    ]
    alike = {"influence": 1 / 3, "expected_influence": 1 / 3, "suspect": False}
    return (
        run_summary(clusters=clusters, awkward=awkward)
        | {
            "settings": {"layout": "rows", "describe": [smoker]},
            "cluster_classes": [None] * clusters,
            "cluster_names": named("", clusters, True) if awkward else [None] * clusters,
            "labelled": [0] * 4,
            "standings": [alike] * 4,
            "privacy": {"noise": 1.0, "guaranteed": False, "epsilon": 900.0, "delta": 1e-6},
            "evidence": [{"clusters": k, "bic": 100.0 * (k - clusters) ** 2} for k in range(1, clusters + 3)],
            "site_nmi": 0.05,
            "stability": [0.9] * clusters,
            "resampling": {
                "resamples": 100,
                "without_site": [{"site": s, "agreement": 0.9} for s in named("site", 4, awkward)],
            },
            "table1": table1,
            "outcomes": [
                outcome(readmitted, "rate", 0.3 / clusters, 0.0001, level=yes),
                outcome(stay, "mean", 4.2, 0.03),
                outcome(died, "survival", 1, 0.002, time=days, level="1", reference=0, curves=curves),
            ],
        }
        | changes
    )


def validated(summary, **changes):
    """The run's own model, applied again."""
    clusters = range(len(summary["cluster_classes"]))
    fit = {"certainty": 0.9, "untypical": 0.06}
    test = {"name": "Wald", "statistic": 1.0, "df": 2, "p": 0.6}
    validation = {
        "run": "earlier",
        "name": "",
        "sites": ["KY", "MN"],
        "fit": {"original": fit, "here": fit},
        "shares": [{"cluster": k, "original": 0.3, "here": 0.35} for k in clusters],
        "shares_test": test,
        "profiles": [{"cluster": k, "correlation": 0.95} for k in clusters],
        "agreement": [test | {"outcome": own["outcome"]} for own in summary["outcomes"]],
        "table1": summary["table1"],
        "outcomes": summary["outcomes"],
    }
    unfitted = {"history": summary["history"][:1], "evidence": [], "stability": None, "resampling": None}
    return summary | unfitted | {"validation": validation | changes}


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
    return " ".join(" ".join(element.itertext()).split())


def cards(path):
    """Each opening question's verdict, detail and tone."""
    found = body(path).find(".//div[@class='answers']")
    return {
        card[0].text: (card[1].text, " ".join(filter(None, map(words, card[2:]))), card.get("class").split()[1])
        for card in found
    }


def table(path, title):
    """The rows of the table under this heading, header first, with a cell's lines joined."""
    (block,) = (own for own in body(path).iterfind(".//*[@class='table']") if own[0].text == title)
    return [[words(cell) for cell in row if cell.get("class") != "bar"] for row in block.find("table").iter("tr")]
