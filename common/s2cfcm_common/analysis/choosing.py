"""Which columns a run describes, and what counts as each outcome's event."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from s2cfcm_common.analysis.events import Definition
from s2cfcm_common.analysis.tabulation import Subject
from s2cfcm_common.errors import InputError
from s2cfcm_common.features import Feature, Variable, column_models, unit
from s2cfcm_common.names import caseless, fold, listed, matches
from s2cfcm_common.notes import Note
from s2cfcm_common.queries.describing import Commission, Endpoint
from s2cfcm_common.settings.analysis import MAX_OUTCOMES, Analysis
from s2cfcm_common.shared_scale import shared_scale

MAX_COLUMNS = 200  # in Table 1, of the features and of the described columns each
MAX_LEVELS = 100
MAX_OUTCOME_LEVELS = 12
_NOT = "not "  # before a number in `level`: any other value is the event
_HAPPENED = {"1", "yes", "y", "true", "t", "event", "dead", "died", "death", "deceased", "positive", "present", "case"}
_DID_NOT = {"0", "no", "n", "false", "f", "none", "alive", "living", "censored", "negative", "absent", "control"}


@dataclass(frozen=True)
class Chosen:
    described: tuple[Subject, ...] = ()
    outcomes: tuple[Endpoint, ...] = ()  # each column as the sites spell it
    outcome_columns: tuple[Subject, ...] = ()
    notes: tuple[Note, ...] = ()


def commission_of(settings: Analysis) -> Commission:
    outcomes = (
        Endpoint(own) if isinstance(own, str) else Endpoint(own.event, own.time, own.level) for own in settings.outcomes
    )
    return Commission(settings.table1, tuple(settings.describe), tuple(outcomes))


def choose(commission: Commission, offers: Mapping[str, Sequence[Feature]]) -> Chosen:
    """Match the commission's names to the columns that each site offers. A name that none offers is skipped."""
    holders: dict[str, dict[str, list[Feature]]] = {}
    for site, features in offers.items():
        for feature in features:
            holders.setdefault(caseless(feature.name), {})[site] = [feature]
    subjects = []
    notes = []
    for own in holders.values():
        (feature,), on_units = shared_scale(own)
        subjects.append(Subject(feature))
        notes += [Note(note, "units", "warning") for note in on_units if note.partition(": ")[0] in offers]
        if lacking := [site for site in offers if site not in own]:
            notes.append(Note(f"{feature.name!r} counts as missing at {listed(lacking)}, which did not offer it."))

    def matching(pattern: str) -> list[Subject]:
        return [subject for subject in subjects if matches(subject.name, pattern)]

    outcomes = []
    columns = []
    for endpoint in commission.outcomes:
        times = matching(endpoint.time)[:1] if endpoint.time else []
        if endpoint.time and not times:
            continue
        for subject in matching(endpoint.column):
            _require_usable(subject, endpoint, times)
            outcomes.append(replace(endpoint, column=subject.name, time=times[0].name if times else ""))
            columns += [subject, *times]
    if len(outcomes) > MAX_OUTCOMES:
        raise InputError(f"outcomes: {len(outcomes):,} columns match, and the limit is {MAX_OUTCOMES}. Name fewer.")
    described = dict.fromkeys(subject for pattern in commission.describe for subject in matching(pattern))
    return Chosen(tuple(described), tuple(dict.fromkeys(outcomes)), tuple(dict.fromkeys(columns)), tuple(notes))


def of_features(features: Sequence[Feature], variables: Sequence[Variable] = ()) -> list[Subject]:
    """Return the features as Table 1's subjects, with the placeholders and yes/no values that the fit found."""
    two_valued = {
        own.name: (own.mean, own.mean + 1) for own in variables if own.binary and not own.special and unit(own) == 1
    }
    return [
        Subject(feature, "feature", tuple(model["placeholders"]), two_valued.get(feature.name, ()))
        for feature, model in zip(features, column_models(features, variables), strict=True)
    ]


def within_limits(subjects: Sequence[Subject]) -> tuple[list[Subject], list[Note]]:
    kept = [subject for subject in subjects if len(subject.levels) <= MAX_LEVELS][:MAX_COLUMNS]
    names = {subject.name for subject in kept}
    if not (left_out := [subject.name for subject in subjects if subject.name not in names]):
        return kept, []
    return kept, [Note(f"Table 1 takes {MAX_COLUMNS} columns of up to {MAX_LEVELS} levels, so not {listed(left_out)}.")]


def definitions(subject: Subject, endpoint: Endpoint) -> list[Definition]:
    """The events of a surveyed column. A number has none, unless it has two values or the settings give it one.

    Further codes may mean a competing event, an unknown status or another site's coding, so none is guessed at.
    """
    name = subject.name
    if not subject.feature.categorical and endpoint.level.startswith(_NOT):
        return [Definition(name, replace(endpoint, level=endpoint.level.removeprefix(_NOT), negated=True))]
    if endpoint.level:
        return [Definition(name, endpoint)]
    if subject.values:
        return [Definition(name, replace(endpoint, level=subject.levels[1]))]
    if endpoint.time and subject.event_code:
        return [Definition(name, replace(endpoint, level=subject.event_code))]
    if not subject.feature.categorical:
        return []
    if found := _by_its_words(subject, endpoint):
        return [Definition(name, found)]
    if len(subject.levels) == 2:
        return [Definition(name, replace(endpoint, level=subject.levels[1]))]
    return [Definition(f"{name} = {level}", replace(endpoint, level=level)) for level in subject.levels]


def on_unclear_event(name: str) -> Note:
    text = (
        f"Survival was left out for {name!r}, which is not clearly coded 0 and 1, or 1 and 2, alike at all sites. "
        "Give the event's code as `level`, or `level: not 0` for any other value than 0."
    )
    return Note(text, "outcomes", "warning")


def _by_its_words(subject: Subject, endpoint: Endpoint) -> Endpoint | None:
    happened = [level for level in subject.levels if fold(level) in _HAPPENED]
    did_not = [level for level in subject.levels if fold(level) in _DID_NOT]
    if len(subject.levels) > 2:
        return None
    if len(happened) == 1:
        return replace(endpoint, level=happened[0])
    if len(did_not) != 1:
        return None
    # The event's own word may be too rare at each site to be named.
    others = [level for level in subject.levels if level not in did_not]
    return replace(endpoint, level=others[0]) if others else replace(endpoint, level=did_not[0], negated=True)


def _require_usable(subject: Subject, endpoint: Endpoint, times: Sequence[Subject]) -> None:
    """Refuse an outcome that cannot be computed. This runs before the fit, so a mistake costs no privacy."""
    name = subject.name
    levels = subject.levels
    if any(time.feature.categorical for time in times):
        raise InputError(f"outcomes: {endpoint.time!r} holds text. Give each follow-up time as a number, such as days.")
    if not subject.feature.categorical:
        try:
            float(endpoint.level.removeprefix(_NOT) if endpoint.level else 0)
        except ValueError:
            raise InputError(
                f"outcomes: {name!r} holds numbers, so its `level` cannot be {endpoint.level!r}."
            ) from None
    elif endpoint.level:
        if len(levels) > 1 and fold(endpoint.level) not in map(fold, levels):
            raise InputError(
                f"outcomes: no site names a level {endpoint.level!r} of {name!r}. Choose among {listed(levels)}."
            )
    elif (times and not _by_its_words(subject, endpoint)) or len(levels) > MAX_OUTCOME_LEVELS:
        raise InputError(
            f"outcomes: it is not clear which of {listed(levels) or 'the levels'} is the event in {name!r}. "
            f"Say so, as in {{event: {name}, level: {levels[-1] if levels else 'yes'}}}."
        )
