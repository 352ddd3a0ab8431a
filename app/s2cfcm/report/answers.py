"""What a run's report and the terminal say first, in plain words."""

from collections.abc import Sequence

from s2cfcm.report import classes, groups, outcomes, privacy, sites
from s2cfcm.report.blocks import Card
from s2cfcm.report.clusters import Trait
from s2cfcm.report.phrases import counted, shortened
from s2cfcm.report.records import Run

_MAX_WARNINGS = 5
_LONGEST_NOTE = 600


def opening(run: Run, traits: Sequence[Trait], site: int | None = None, own: Sequence[Card | None] = ()) -> list[Card]:
    """The findings come first, unless a check casts doubt on them all. A site gives its place and its `own` answers."""
    several = len(run.totals) > 1
    if run.has_classes:
        found = [groups.how_many(run, traits), classes.told_apart(run)]
        if not run.alone and not run.applied:
            found.append(sites.gains(run) if site is None else sites.own_gain(run, run.standings[site]))
    elif run.applied:
        found = [groups.how_many(run, traits)]
    elif several:
        found = [groups.any_groups(run), groups.how_many(run, traits), groups.how_stable(run)]
    else:
        found = [groups.any_groups(run), groups.how_many(run, traits) if "clusters" in run.settings else None]
    if run.validation:
        found.insert(0, outcomes.recurrence(run, run.validation))
    if several and ((run.site_nmi or 0) >= groups.LARGELY_SITES or not run.has_classes):
        found.append(groups.just_the_sites(run))
    if several and (run.outcomes or not run.has_classes):
        found.append(outcomes.how_they_differ(run))
    found.append(classes.by_hidden_labels(run))

    checks = list(filter(None, [None if run.alone or run.applied else sites.suspects(run), convergence(run)]))
    failed = [check for check in checks if check.tone == "warning"]
    passed = [check for check in checks if check.tone != "warning"]
    others = _to_check(run, list(filter(None, [*checks, *found])))
    return list(filter(None, [*failed, others, *found, *passed, *(own or [privacy.of_run(run)])]))


def convergence(run: Run) -> Card | None:
    if run.applied:
        return None
    question = "Did the fit finish?"
    rounds = counted(len(run.history), "round")
    if run.converged:
        return Card(question, f"Converged in {rounds}", "More rounds would change little.", "good")
    detail = "A stage reached max_rounds while it was still moving. Raise max_rounds and run again."
    return Card(question, f"Stopped after {rounds} without converging", detail, "warning")


def other_notes(run: Run, given: Sequence[Card]) -> list[str]:
    """Those that the answers have not given."""
    covered = {note for answer in given for note in answer.covers}
    return [shortened(note, _LONGEST_NOTE) for note in run.notes if note not in covered]


def _to_check(run: Run, given: Sequence[Card]) -> Card | None:
    covered = {note for answer in given for note in answer.covers}
    if not (warnings := [note for note in run.warnings() if note not in covered]):
        return None
    shown = warnings[:_MAX_WARNINGS]
    detail = "The notes have the others." if len(shown) < len(warnings) else ""
    points = [shortened(note, _LONGEST_NOTE) for note in shown]
    return Card("What should be checked first?", counted(len(warnings), "warning"), detail, "warning", points, shown)
