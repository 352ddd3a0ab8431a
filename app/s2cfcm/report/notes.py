"""A summary's notes are plain sentences. This finds those to read first, and folds those that many sites repeat."""

import re
from collections.abc import Sequence

from s2cfcm.report.phrases import in_words
from s2cfcm.report.records import Run

_DOUBTS_OF_THE_COUNT = ("The evidence does not support", "No number of clusters fits better than one")
_COINCIDE = "The clusters largely coincide with the sites"
_STANDS_APART = "Its objects form clusters of their own"
_MOST_ALIKE = 2
_OPENING = re.compile(r"[^\W\d]+( [^\W\d]+)?")


def on_the_count(run: Run) -> list[str]:
    """Those that doubt the number of clusters."""
    return [note for note in run.notes if note.startswith(_DOUBTS_OF_THE_COUNT)]


def on_coinciding(run: Run) -> list[str]:
    """Any that says that the clusters are the sites."""
    return [note for note in run.notes if note.startswith(_COINCIDE)]


def reasons(run: Run) -> dict[str, str]:
    """Why each suspect site was set aside, which is its first note. Runs that state no privacy give no reasons."""
    if not run.privacy:
        return {}
    suspects = {site for site, standing in zip(run.sites, run.standings, strict=True) if standing.suspect}
    found: dict[str, str] = {}
    for note in run.notes:
        site, _, text = note.partition(": ")
        if site in suspects:
            found.setdefault(site, text)
    return found


def warnings(run: Run) -> list[str]:
    """Those that change how the whole result should be read."""
    suspicions = [f"{site}: {reason}" for site, reason in reasons(run).items()]
    apart = [note for note in run.notes if note.partition(": ")[2].startswith(_STANDS_APART)]
    return [*on_the_count(run), *on_coinciding(run), *suspicions, *apart]


def condensed(notes: Sequence[str], sites: Sequence[str]) -> list[str]:
    """Where several sites have a note that opens with the same words, the first stands for them all."""
    known = set(sites)
    kinds: dict[str | int, list[str]] = {}
    for place, note in enumerate(notes):
        site, _, text = note.partition(": ")
        opening = _OPENING.match(text) if site in known else None
        kinds.setdefault(opening[0] if opening else place, []).append(note)
    return [line for alike in kinds.values() for line in _folded(alike)]


def _folded(alike: list[str]) -> list[str]:
    by_site: dict[str, list[str]] = {}
    for note in alike:
        site, _, text = note.partition(": ")
        by_site.setdefault(site, []).append(text)
    if len(by_site) <= _MOST_ALIKE:
        return alike
    first, *others = by_site
    if all(by_site[site] == by_site[first] for site in others):
        return [f"{in_words(list(by_site), 3)}: {text}" for text in by_site[first]]
    lines = [f"{first}: {text}" for text in by_site[first]]
    lines[-1] += f" The report has notes like this for {in_words(others, 3)}."
    return lines
