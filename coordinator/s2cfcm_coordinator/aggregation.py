"""The coordinator's end of secure sums: questions go out together, and only totals and noisy statistics come back."""

import hashlib
import math
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np

from s2cfcm_common.arrays import Floats, Integers
from s2cfcm_common.errors import RunError
from s2cfcm_common.privacy import accounting, masks
from s2cfcm_common.protocol.basics import Ring
from s2cfcm_common.protocol.messages import Answer, Ask, Description, Question, ask_digest
from s2cfcm_common.queries import Query, statistics
from s2cfcm_common.queries.algorithms import Inquiry, Result, Returned, Step, Steps
from s2cfcm_common.queries.describing import CoxScores, EventCounts, Tabulate
from s2cfcm_common.queries.fitting import EStep
from s2cfcm_common.queries.preparing import Encode
from s2cfcm_common.queries.statistics import Statistic
from s2cfcm_coordinator.driver import Algorithm, Exchange

_MAX_DEVIATIONS = 12  # of noise: more is no chance
_MAX_COUNT_DEVIATIONS = 7  # once in 10¹¹ counts
_WEIGHT_VARIANCE = 0.04  # no object's weight at its site varies more
_ROUNDING = 1e-3  # of a count in single precision


class Aggregator:
    """One run's sums. The noise is the most that any site demands, and the budget the least that any allows."""

    def __init__(self, descriptions: Sequence[Description]) -> None:
        self._descriptions, sites = descriptions, len(descriptions)
        self.noise = max(own.noise for own in descriptions)
        self.budget = min((own.budget for own in descriptions if own.budget), default=0.0)
        self._scale = 1.0
        self._offsets = max(own.offsets for own in descriptions)  # lasting noise on a subgroup's tables
        self.loss = accounting.DESCRIPTION_SHARE * self.budget
        self._objects = np.array([own.total_weight or own.objects for own in descriptions], np.float64)
        largest = np.maximum(self._objects, [own.objects for own in descriptions])  # some counts are not weighted
        self._size_variances = np.array([_size_variance(own) for own in descriptions])
        self._min_support = np.array([own.min_support for own in descriptions])
        self._max_objects = 2 * (largest + self._min_support) + _MAX_DEVIATIONS * np.sqrt(self._size_variances)
        self._max_total = float(self._max_objects.sum())
        self._samples = np.ones(sites)
        self._sum_noise = math.sqrt(sum(1 if own.whole_noise else 1 / max(sites - 1, 1) for own in descriptions))
        self._neighbours = [masks.neighbours(place, sites) for place in range(sites)]
        self._rings = rings(descriptions)
        self._joined = False
        self._encodings = [b""] * sites

    def run(self, steps: Steps[Returned], scale: float = 1.0) -> Algorithm[Returned]:
        """The algorithm as exchanges, with its shares of the budget times `scale`. Below 1, it leaves the rest."""
        self._scale = scale
        results = None
        while True:
            try:
                action = steps.send(results)
            except StopIteration as end:
                returned: Returned = end.value
                return returned
            results = yield action if isinstance(action, Step) else self._exchange(action)

    def _exchange(self, inquiries: list[Inquiry]) -> Exchange:
        by_inquiry = [self._questions(inquiry) for inquiry in inquiries]
        by_site = list(zip(*by_inquiry, strict=True))
        asked = []
        for site, questions in enumerate(by_site):
            for question in questions:
                if isinstance(question.query, Encode):
                    self._encodings[site] = question.digest
                    self._samples[site] = question.query.sample
            asked.append(ask_digest(self._rings[site], self._encodings[site], [own.digest for own in questions]))
        requests = [
            Ask(questions, () if self._joined else (ring,), b"".join(asked[other] for other in others))
            for questions, ring, others in zip(by_site, self._rings, self._neighbours, strict=True)
        ]
        self._joined = True
        return Exchange(requests, partial(self._results, by_inquiry), hashlib.sha256(b"".join(asked)).digest())

    def _questions(self, inquiry: Inquiry) -> list[Question]:
        """One for each site. Sites that are asked the same share an object, whose digest is then found once."""
        sites = len(self._rings)
        queries = inquiry.queries if isinstance(inquiry.queries, Sequence) else [inquiry.queries] * sites
        included = [True] * sites if inquiry.included is None else inquiry.included.tolist()
        keys = list(zip(map(id, queries), included, strict=True))
        distinct = dict(zip(keys, queries, strict=True))
        noise = self._noise_for(distinct.values(), inquiry.share) if self.budget else self.noise
        made = {key: Question(query, noise, inquiry.classes, included=key[1]) for key, query in distinct.items()}
        self.loss += max(question.loss for question in made.values())
        return [made[key] for key in keys]

    def _noise_for(self, queries: Iterable[Query], share: float) -> float:
        """The least at which each query takes no more than this share of the budget."""
        unit_loss = max(statistics.loss(query.statistics(), 1.0) for query in queries)
        left = min(self._scale, 1) * self.budget - self.loss
        allotted = min(share * self._scale * self.budget, 0.9 * left)
        return max(self.noise, math.sqrt(unit_loss / allotted)) if unit_loss else self.noise

    def _results(self, by_inquiry: list[list[Question]], answers: Sequence[Answer]) -> list[Result]:
        totals = np.add.reduce([answer.masked for answer in answers])
        if len(totals) and masks.checksum(totals[:-1]) != totals[-1]:
            raise nonsense("The sites' masked sums do not add up")
        summed, own = _Reader(totals.view(np.int64)), [_Reader(answer.own) for answer in answers]
        results = []
        for questions in by_inquiry:
            question = questions[0]
            values: dict[str, Any] = {}
            noise = {}
            for name, part in question.rules.items():
                noise[name] = (
                    0.0 if part.exact else question.noise * part.unit * (self._sum_noise if part.summed else 1)
                )
                if self._offsets and isinstance(question.query, Tabulate | EventCounts | CoxScores):
                    noise[name] *= math.hypot(1, self._offsets / question.noise)
                if part.summed:
                    values[name] = self._plausible(summed.take(part, question.noise), part, noise[name], None)
                    continue
                rules = [asked.rules[name] for asked in questions]
                each = [
                    self._plausible(reader.take(rule, question.noise), rule, noise[name], site)
                    for site, (reader, rule) in enumerate(zip(own, rules, strict=True))
                ]
                values[name] = np.stack(each) if len({value.shape for value in each}) == 1 else tuple(each)
            notes = tuple(answer.notes for answer in answers) if isinstance(question.query, Encode) else ()
            results.append(Result(type(question.query).__name__, values, noise, notes))
            self._require_counts(questions, results[-1])
        return results

    def _require_counts(self, questions: list[Question], result: Result) -> None:
        """Memberships add up to 1, so their sums count the objects, of which each site has said how many it holds."""
        query = questions[0].query
        if isinstance(query, EStep) and query.objects != "labelled" and "mass" in result.values:
            shares = np.array([question.included for question in questions], np.float64)
            shares *= self._samples if query.objects == "sample" else 1
            self._require_count(result["mass"], result.noise["mass"], slice(None), shares, "The sites' sums hold")
        for site, sizes in enumerate(result.values.get("site_sizes", ())):
            whose = f"The clusters of {self._descriptions[site].member.name!r} hold"
            self._require_count(sizes, result.noise["site_sizes"], slice(site, site + 1), np.ones(1), whose)

    def _require_count(self, counts: Floats, noise: float, sites: slice, shares: Floats, whose: str) -> None:
        """`counts` are by cluster, and `shares` are the chances that each of these sites' objects is counted."""
        expected = shares * self._objects[sites]
        variance = expected @ (1 - shares + _WEIGHT_VARIANCE) + shares @ self._size_variances[sites]
        variance += len(counts) * noise**2
        # A site's size, or its own count of a cluster, is given as 0 if it is below min_support.
        hidden = self._min_support[sites] @ np.where(self._objects[sites] > 0, 0, 2)
        hidden += len(counts) * self._min_support[sites].max()
        found, total = float(counts.sum()), float(expected.sum())
        if abs(found - total) > _MAX_COUNT_DEVIATIONS * math.sqrt(variance) + hidden + _ROUNDING * total + 1:
            raise nonsense(f"{whose} {round(found):,} objects, not {round(total):,}")

    def _plausible(self, value: Floats, part: Statistic, noise: float, site: int | None) -> Floats:
        """No honest statistic is larger than its objects' bounds and its noise allow."""
        objects = 1 + (self._max_total if site is None else self._max_objects[site])
        if np.abs(value).max(initial=0) > objects * part.bound + _MAX_DEVIATIONS * noise + part.unit:
            who = "A sum over the sites" if site is None else f"A statistic of {self._descriptions[site].member.name!r}"
            raise nonsense(f"{who} is larger than its objects can give")
        return value


def rings(descriptions: Sequence[Description]) -> list[Ring]:
    """Each site's place among its neighbours."""
    sites = len(descriptions)
    versions = hashlib.sha256(b"".join(own.version for own in descriptions)).digest()
    return [
        Ring(sites, place, versions, tuple(descriptions[other].member for other in masks.neighbours(place, sites)))
        for place in range(sites)
    ]


def _size_variance(own: Description) -> float:
    """The most noise that a site's stated size can carry. Under a budget it shares one loss with the columns."""
    if not own.budget:
        return own.noise**2
    return (len(own.features) + (4 if own.total_weight else 3)) / (accounting.DESCRIPTION_SHARE * own.budget)


class _Reader:
    def __init__(self, words: Integers) -> None:
        self._words, self._start = words, 0

    def take(self, part: Statistic, noise: float) -> Floats:
        start, self._start = self._start, self._start + part.size
        return part.unpacked(self._words[start : self._start] * part.step(noise))


def nonsense(fault: str) -> RunError:
    return RunError(
        f"{fault}, so a site has sent nonsense and there is no result. Check that every site runs this version of "
        "s2cfcm on sound hardware. To find which, run again without each in turn."
    )
