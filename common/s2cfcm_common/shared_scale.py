"""One scale for features that sites share, robust to outliers and to one site's wrong units."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import fmean, median
from typing import TypeVar

from s2cfcm_common.errors import InputError
from s2cfcm_common.features import Feature
from s2cfcm_common.names import caseless, listed, union

Site = TypeVar("Site")

OTHER_UNITS = 8.0  # a ratio of standard deviations


def shared_scale(described: Mapping[str, Sequence[Feature]]) -> tuple[tuple[Feature, ...], list[str]]:
    """Return the federation's features from each site's own, and notes on what stood out."""
    by_site = {site: {caseless(feature.name): feature for feature in own} for site, own in described.items()}
    _require_same_features(by_site)
    features = []
    notes = []
    constant = []
    for key in next(iter(by_site.values())):
        own = {site: by_name[key] for site, by_name in by_site.items()}
        numeric = {site: feature for site, feature in own.items() if feature.support and not feature.categorical}
        texts = [site for site, feature in own.items() if feature.categorical]
        name = next(iter(own.values())).name
        if texts and numeric:
            raise InputError(
                f"Column {name!r} holds text at {listed(texts)} but numbers at {listed(list(numeric))}. "
                "Say which code is which word under schema.categories, or name it under schema.ignore."
            )
        if texts:
            features.append(Feature(name, True, union(c for feature in own.values() for c in feature.categories)))
            continue
        odd = unit_factors(numeric)
        notes += [f"{site}: {name!r} seems to be in other units than at the other sites." for site in odd]
        features.append(replace(_merge([f for site, f in numeric.items() if site not in odd]), name=name))
        if numeric and not features[-1].variance:
            constant.append(name)
    if constant:
        notes.append(f"Constant or almost constant, so of no use: {listed(constant)}.")
    return tuple(features), notes


def _require_same_features(by_site: Mapping[str, Mapping[str, Feature]]) -> None:
    (first, expected), *others = by_site.items()
    for site, found in others:
        lacking = [feature.name for key, feature in expected.items() if key not in found]
        extra = [feature.name for key, feature in found.items() if key not in expected]
        if lacking or extra:
            differences = []
            if lacking:
                differences.append(f"lacks {listed(lacking)}")
            if extra:
                differences.append(f"also has {listed(extra)}")
            raise InputError(
                f"Sites in the rows layout need the same features, but beside {first!r}, site {site!r} "
                f"{' and '.join(differences)}. Rename the columns, or name them under schema.ignore."
            )


def unit_factors(described: Mapping[Site, Feature], least: float = OTHER_UNITS) -> dict[Site, float]:
    """Return the sites that seem to use other units, each with the ratio of its mean to a typical site's.

    Their mean and deviation are both off by over `least` times, and by much the same factor.
    """
    varied = {site: feature for site, feature in described.items() if feature.variance and feature.mean}
    if len(varied) < 2:
        return {}
    ranked = sorted(varied.values(), key=lambda feature: feature.variance)
    middle = ranked[(len(ranked) - 1) // 2 : len(ranked) // 2 + 1]
    typical = max(middle, key=lambda feature: feature.support)

    def is_odd(feature: Feature) -> bool:
        deviation_ratio = math.sqrt(feature.variance / typical.variance)
        mean_ratio = feature.mean / typical.mean
        both_far = all(not 1 / least < abs(ratio) < least for ratio in (deviation_ratio, mean_ratio))
        return both_far and 1 / 2 < mean_ratio / deviation_ratio < 2

    return {site: feature.mean / typical.mean for site, feature in varied.items() if is_odd(feature)}


def _merge(described: Sequence[Feature]) -> Feature:
    if not described:
        return Feature("")
    centre = float(median(feature.mean for feature in described))
    # Measured from the shared centre, so that sites which hold different groups stay apart after clipping.
    variances = sorted(feature.variance + (feature.mean - centre) ** 2 for feature in described)
    usual = variances[:-1] if len(described) > 2 and variances[-2] > 0 else variances
    support = sum(feature.support for feature in described)
    return Feature("", support=support, mean=centre, variance=fmean(usual))
