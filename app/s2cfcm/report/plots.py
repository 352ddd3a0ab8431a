"""The report's charts and tables as figures. Each function returns a `Plot`, which is a matplotlib `Figure`.

`results` is a folder of results, or a summary: what `run` returns, or a fitted `S2CFCM`'s `summary_`.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TypeVar

from s2cfcm.report import clusters, groups, objects, outcomes, run_charts, scores, sites, study_charts, technical
from s2cfcm.report.charts import NARROW, Plot, forest, heat_map, scatter
from s2cfcm.report.phrases import in_words
from s2cfcm.report.records import Results, Run, StudyRecord, cluster_names, read_overview, read_run, read_summary
from s2cfcm_common.errors import InputError

_MAX_SIDE = 100  # of a heat map
_MAX_OUTCOMES = 8
_Found = TypeVar("_Found")


def plot_profiles(results: Results, features: int = 16) -> Plot:
    """Each cluster's mean or share in the `features` features that differ most. A site's folder gives its centres."""
    if not 1 <= features <= _MAX_SIDE:
        raise InputError(f"features is {features!r}. Ask for 1 to {_MAX_SIDE}.")
    folder = Path(results) if isinstance(results, str | Path) else None
    run = read_run(results) if not folder or (folder / "summary.json").exists() else None
    if run and (traits := clusters.traits_of(run)):
        return heat_map(clusters.profiles(run.names, run.totals, traits, observed=bool(run.table1)), features)
    if not folder or (run and not run.site):
        raise InputError(
            "In the columns layout the centres stay at the sites. Pass a site's folder, such as DIR/sites/NAME."
        )
    own = read_overview(folder).profiles
    return heat_map(clusters.profiles(cluster_names(own.classes), own.sizes, clusters.centres_of(own)), features)


def plot_sizes(results: Results) -> Plot:
    """How many objects each site has in each cluster."""
    run = read_run(results)
    if table := clusters.by_site(run, sites.in_order(run)):
        return heat_map(table)
    return forest(clusters.sizes(run, run.totals, ()), width=NARROW)


def plot_evidence(results: Results) -> Plot:
    """The BIC of each number of clusters that was tried, above the lowest."""
    why = "This run compared no numbers of clusters. Only the joint method does, when labels do not set them."
    plot = forest(_given(groups.evidence(read_run(results)), why), width=NARROW)
    plot.axes[0].set_ylabel("Number of clusters")
    return plot


def plot_stability(results: Results) -> Plot:
    """Each cluster's Jaccard index over resamples, and the agreement when each site is left out."""
    run = read_run(results)
    table = _given(groups.stability(run), "This run measured no stability. Set `stability`, in a run without labels.")
    return forest(table, *filter(None, [groups.without_each_site(run)]), width=NARROW)


def plot_outcomes(results: Results, outcome: str | None = None) -> Plot:
    """Each cluster's rate, mean or hazard ratio with its interval, for one outcome or the first eight."""
    run = read_run(results)
    known = {own.outcome: own for own in _given(run.outcomes, "This run has no outcomes. Name some under `outcomes`.")}
    names = [_one_of(list(known), outcome)] if outcome else list(known)[:_MAX_OUTCOMES]
    return forest(*(outcomes.by_cluster(run, known[name]) for name in names))


def plot_survival(results: Results, outcome: str | None = None) -> Plot:
    """Kaplan–Meier curves by cluster with the numbers at risk, for the outcome with this event or else the first."""
    run = read_run(results)
    known = {own.outcome: own for own in run.outcomes if own.curves}
    first = _given(list(known), "This run has no survival curves. Name an outcome as {time: COLUMN, event: COLUMN}.")[0]
    return run_charts.survival(run, known[_one_of(list(known), outcome or first)])


def plot_validation(results: Results) -> Plot:
    """The clusters' shares in the original run, and at the sites to which it was applied."""
    tables = outcomes.beside_the_original(read_run(results))
    return forest(
        _given(tables, "This run validated no other. Set `apply` to an earlier run's results.")[0], width=NARROW
    )


def plot_objective(results: Results) -> Plot:
    """The objective J by round and stage."""
    return run_charts.objective(read_run(results))


def plot_terms(results: Results) -> Plot:
    """How each term of J moves within each stage."""
    return run_charts.terms(read_run(results))


def plot_beta(results: Results) -> Plot:
    """The final β as a heat map."""
    return heat_map(sites.beta(_federation(results), _MAX_SIDE))


def plot_influence(results: Results) -> Plot:
    """The mean β that each site gets from its peers, by round."""
    run = _federation(results)
    _given([entry for entry in run.history if entry.influence], "This run's history records no β.")
    return run_charts.influence(run)


def plot_gains(results: Results) -> Plot:
    """Each site's accuracy on held-out labels, alone and together."""
    return forest(
        _given(sites.accuracies(_federation(results)), "No site had labels to hold out, so no gain was measured.")
    )


def plot_traffic(results: Results) -> Plot:
    """The bytes sent in each kind of message."""
    return forest(_given(technical.traffic(read_run(results)), "This run sent no messages."))


def plot_projection(folder: str | Path) -> Plot:
    """A sample of one site's objects on a plane, from the folder that holds its memberships.csv."""
    if isinstance(folder, Mapping):
        raise InputError("A summary holds no objects. Pass a site's folder, such as results/sites/NAME.")
    own = read_overview(Path(folder))
    return scatter(objects.projection(own, objects.group_names(own)))


def plot_comparison(results: Results, score: str | None = None) -> Plot:
    """A study's means and intervals, by setting and method. `score` is its main one unless given."""
    study = _study(results)
    return forest(
        _given(scores.comparison(study, _one_of(study.scores, score or study.lead_score)), "Every trial failed.")
    )


def plot_differences(results: Results, score: str | None = None) -> Plot:
    """The study's own method minus each of the others, paired by repeat."""
    study = _study(results)
    table = scores.comparison(study, _one_of(study.scores, score or study.lead_score), paired=True)
    return forest(_given(table, "No other method has this score. Name some under compare."))


def plot_sweep(results: Results, score: str | None = None, key: str | None = None) -> Plot:
    """A score against a swept key, by default the one with most values, in a panel for each of the others' values."""
    study = _study(results)
    key = _one_of(_given(study.swept, "This study has no sweep. Use plot_comparison."), key or scores.main_key(study))
    panels = scores.panels(study, _one_of(study.scores, score or study.lead_score), key)
    return study_charts.sweep(study, key, _given(panels, "Every trial failed."))


def _federation(results: Results) -> Run:
    run = read_run(results)
    if run.alone:
        raise InputError("This plot needs at least two sites, and the run had one.")
    return run


def _study(results: Results) -> StudyRecord:
    if isinstance(summary := read_summary(results), Run):
        raise InputError("These are one run's results. A study is an experiment with repeats, sweep or compare.")
    return summary


def _one_of(known: Sequence[str], name: str) -> str:
    if name not in known:
        raise InputError(f"These results have no {name!r}. They have {in_words(known, 20) or 'none'}.")
    return name


def _given(found: _Found | None, why_not: str) -> _Found:
    if not found:
        raise InputError(why_not)
    return found
