"""A study's trials as means, intervals and paired differences."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import Any

from scipy.special import stdtrit

from s2cfcm.experiments.scoring import AGAINST_LABELS, SiteScores
from s2cfcm.experiments.trials import TrialResult
from s2cfcm.summary import Summary
from s2cfcm_common.settings.sweeps import Design

FORMAT = 1
CONFIDENCE = 0.95
_MAX_FAILURES = 100
_ORDER = (*AGAINST_LABELS, "faulty_beta", "bic", "found_clusters", "rounds", "bytes", "seconds")

Entry = dict[str, Any]


def score_names(results: Sequence[TrialResult]) -> list[str]:
    present = dict.fromkeys(name for result in results for name in result.scores)
    return [name for name in _ORDER if name in present] + [name for name in present if name not in _ORDER]


def summarise_study(design: Design, results: Sequence[TrialResult]) -> Summary:
    """`results` are in the order of the trials."""
    names = score_names(results)
    headline = next((name for name in ("accuracy", "ari", "bic") if name in names), "rounds")
    failed = [result for result in results if result.status == "failed"]
    unconverged = [result.key.method for result in results if result.status == "unconverged"]
    means, differences = _intervals(results, names, design.methods[0])
    return {
        "format": FORMAT,
        "kind": "study",
        "layout": design.study.layout,
        "method": design.methods[0],
        "methods": list(design.methods),
        "repeats": design.study.repeats,
        "swept": design.swept,
        "settings": [setting.values for setting in design.settings],
        "scores": names,
        "headline": headline,
        "confidence": CONFIDENCE,
        "trials": len(results),
        "failed": len(failed),
        "unconverged": len(unconverged),
        "converged": design.methods[0] not in unconverged,
        "means": means,
        "differences": differences,
        "by_site": list(_by_site(results, design.methods, headline)),
        "failures": [result.key._asdict() | {"error": result.error} for result in failed[:_MAX_FAILURES]],
        "notes": [],
    }


def _intervals(results: Sequence[TrialResult], names: Sequence[str], own: str) -> tuple[list[Entry], list[Entry]]:
    """Each method's mean scores, and how far the `own` method is above it, paired by repeat."""
    values: dict[tuple[int, str, str], dict[int, float]] = defaultdict(dict)
    for result in results:
        for name in names:
            if (value := result.scores.get(name)) is not None:
                values[result.key.setting, result.key.method, name][result.key.repeat] = value
    means = []
    differences = []
    for (setting, method, name), by_repeat in values.items():
        about = {"setting": setting, "method": method, "score": name}
        means.append(about | interval(list(by_repeat.values())))
        ours = values.get((setting, own, name), {}) if method != own else {}
        if gaps := [ours[repeat] - value for repeat, value in by_repeat.items() if repeat in ours]:
            tally = {"wins": sum(gap > 0 for gap in gaps), "losses": sum(gap < 0 for gap in gaps)}
            differences.append(about | interval(gaps) | tally)
    return means, differences


def interval(values: Sequence[float]) -> Entry:
    """The mean, and Student's t interval for it."""
    count = len(values)
    mean = fmean(values)
    if count == 1:
        return {"n": 1, "mean": mean, "low": None, "high": None}
    error = math.sqrt(math.fsum((value - mean) ** 2 for value in values) / (count - 1) / count)
    half = float(stdtrit(count - 1, (1 + CONFIDENCE) / 2)) * error
    return {"n": count, "mean": mean, "low": mean - half, "high": mean + half}


def _by_site(results: Sequence[TrialResult], methods: Sequence[str], headline: str) -> Iterator[Entry]:
    seen: dict[tuple[int, str, bool], dict[str, list[SiteScores]]] = defaultdict(lambda: defaultdict(list))
    for result in results:
        for site in result.sites:
            seen[result.key.setting, site.site, site.faulty][result.key.method].append(site)
    for (setting, name, faulty), by_method in seen.items():
        scores = {method: _mean(by_method[method], headline) for method in methods}
        beta = _mean(by_method[methods[0]], "beta")
        yield {"setting": setting, "site": name, "faulty": faulty, "beta": beta, "scores": scores}


def _mean(sites: Sequence[SiteScores], name: str) -> float | None:
    present = [value for site in sites if (value := getattr(site, name, None)) is not None]
    return fmean(present) if present else None
