"""The noise and the privacy loss, in plain words that promise no more than holds."""

import math

from s2cfcm.report.blocks import Card, Tone
from s2cfcm.report.phrases import counted, in_words, number
from s2cfcm.report.records import Privacy, Readability, Run, SitePrivacy

_QUESTION = "How private is it?"
_NO_GUARANTEE = "No epsilon was set, so the figure is no guarantee: it leaves out names, counts and rough scales."
_WEAK_EPSILON = 10
_MAX_COLUMNS = 40
_SAMPLING_ERROR = 0.1  # of a readability


def noisy_figures(run: Run) -> str | None:
    """Which of the figures that the sites reported are not exact."""
    if not run.privacy or not run.is_noisy:
        return None
    figures = ["numbers of objects"] if run.privacy.guaranteed else []
    figures.append("cluster sizes")
    if run.performance or any(own.tested for own in run.standings):
        figures.append("held-out accuracies")
    return f"The {in_words(figures)} that sites report carry noise, and counts below min_support show as 0."


def of_run(run: Run) -> Card | None:
    """None if the run states no privacy, or fitted one table that nothing left."""
    if not run.privacy or (len(run.sites) == 1 and not run.privacy.noise and not run.privacy.guaranteed):
        return None
    return of_federation(run.privacy, run.has_own_budget)


def of_federation(privacy: Privacy, for_all_sites: bool) -> Card:
    """`for_all_sites`: whether any budget was the run's. One that only some sites set does not cover the others."""
    if privacy.epsilon is None:
        return _noiseless("the sites")
    sentences = [
        _noise(privacy.noise, "the sites"),
        f"This run's privacy loss is {loss(privacy.epsilon, privacy.delta)}.",
    ]
    if not privacy.guaranteed:
        return _unguaranteed(sentences, privacy.epsilon)
    whose = "each site" if for_all_sites else "each site that set policy.epsilon, and no other"
    sentences.append(f"That is guaranteed for adding or removing one object at {whose}.")
    return _guaranteed(sentences, privacy.epsilon)


def of_site(privacy: SitePrivacy) -> Card:
    """From a deployed site's own ledger."""
    if privacy.epsilon_run is None:
        return _noiseless("this site")
    sentences = [
        _noise(privacy.noise, "this site"),
        f"This run's privacy loss is {loss(privacy.epsilon_run, privacy.delta)}.",
    ]
    if privacy.guaranteed:
        sentences.append("That is guaranteed for adding or removing one object.")
    sentences.append(_so_far(privacy))
    if privacy.unaccounted_tables:
        tables = counted(privacy.unaccounted_tables, "table")
        sentences.append(f"Runs of an earlier version, on {tables}, added no noise and are not counted.")
    answer = _guaranteed if privacy.guaranteed else _unguaranteed
    return answer(sentences, privacy.epsilon_run)


def of_columns(readability: Readability) -> Card:
    """From the site's own measurements, which never leave it."""
    labels = "Peers that hold an object learn its label and its class."
    if readability.max_readable >= 1:
        detail = f"max_readable is 1, so peers may be able to read this site's cells. {labels}"
        return Card(_QUESTION, "No noise was added", detail, "warning")
    ranked = sorted(readability.columns.items(), key=lambda column: -column[1])
    most = max(readability.columns.values(), default=0.0)
    figures = in_words([f"{name} {share:.0%}" for name, share in ranked], _MAX_COLUMNS)
    detail = (
        f"Of each column's variance beyond the class, all that this site has sent could explain: {figures}. "
        f"The limit is {readability.max_readable:.0%}. {labels}"
    )
    if most <= readability.max_readable:
        return Card(_QUESTION, f"Peers can read up to {most:.0%} of a column", detail)
    detail += " The noise was fixed in an earlier run, and kept the limit on that run's objects and classes."
    tone: Tone = "warning" if most > readability.max_readable + _SAMPLING_ERROR else "plain"
    return Card(_QUESTION, f"Peers can read up to {most:.0%} of a column", detail, tone)


def _so_far(privacy: SitePrivacy) -> str:
    if privacy.epsilon_all_runs is None:
        return "An earlier run added no noise, so the loss over all this site's runs has no bound."
    total = f"Over this site's {counted(privacy.runs, 'run')} so far it is ε = {_rounded_up(privacy.epsilon_all_runs)}"
    if privacy.epsilon_budget:
        total += f", of a budget of {number(privacy.epsilon_budget)}"
    if privacy.guaranteed and privacy.runs_without_budget:
        return f"{total}. That total is no guarantee, since {privacy.runs_without_budget:,} of them had no budget."
    return f"{total}."


def _guaranteed(sentences: list[str], epsilon: float) -> Card:
    verdict = f"Differentially private, with ε = {_rounded_up(epsilon)}"
    detail = " ".join(sentences + _caution(epsilon))
    return Card(_QUESTION, verdict, detail, "plain" if epsilon > _WEAK_EPSILON else "good")


def _unguaranteed(sentences: list[str], epsilon: float) -> Card:
    return Card(_QUESTION, "Noisy, with no guarantee", " ".join([*sentences, _NO_GUARANTEE, *_caution(epsilon)]))


def _noiseless(source: str) -> Card:
    detail = f"Exact statistics left {source}, so the privacy loss has no bound, and records may be read from them."
    return Card(_QUESTION, "No noise was added", detail, "warning")


def _caution(epsilon: float) -> list[str]:
    return [f"An ε above {_WEAK_EPSILON} gives little protection."] if epsilon > _WEAK_EPSILON else []


def _noise(noise: float, source: str) -> str:
    if not noise:
        return f"Statistics left {source} with the noise that the budget calls for."
    worth = "one object's worth" if noise == 1 else f"{number(noise)} objects' worth"
    return f"Statistics left {source} with noise of at least {worth}."


def loss(epsilon: float, delta: float) -> str:
    return f"ε = {_rounded_up(epsilon)} at δ = {number(delta)}"


def _rounded_up(epsilon: float) -> str:
    """To three figures, and never understated by more than arithmetic's own error."""
    if not epsilon:
        return "0"
    step = 10.0 ** (math.floor(math.log10(epsilon)) - 2)
    return number(math.ceil(epsilon / step - 1e-6) * step)
