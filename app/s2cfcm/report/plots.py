"""The report's plots as functions. Each returns a `Plot`, which displays in a notebook and saves as SVG.

`results` is a folder of results, or a summary: what `run` returns, or a fitted `S2CFCM`'s `summary_`.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path

from s2cfcm.report import run_plots, site_plots, study_plots
from s2cfcm.report.canvas import Plot
from s2cfcm.report.heat_map import MOST_SIDE
from s2cfcm.report.phrases import in_words
from s2cfcm.report.records import Results, Run, Study, read_overview, read_run, read_summary
from s2cfcm_common.errors import InputError
from s2cfcm_site import overview


def plot_objective(results: Results) -> Plot:
    """J by round, in a panel for each stage."""
    return run_plots.objective(read_run(results))


def plot_terms(results: Results) -> Plot:
    """How each term of J moves within each stage."""
    return run_plots.terms(read_run(results))


def plot_beta(results: Results) -> Plot:
    """The final β as a heat map."""
    return run_plots.beta(_federation(results))


def plot_influence(results: Results) -> Plot:
    """The mean β that each site gets from its peers, by round."""
    return _drawn(run_plots.influence(_federation(results)), "This run's history records no β.")


def plot_gains(results: Results) -> Plot:
    """Each site's accuracy on held-out labels, alone and together."""
    return _drawn(run_plots.gains(_federation(results)), "No site had labels to hold out, so no gain was measured.")


def plot_profiles(results: Results, features: int = 16) -> Plot:
    """The clusters' centres in the `features` features that differ most. A site's folder gives its own."""
    if not 1 <= features <= MOST_SIDE:
        raise InputError(f"features is {features!r}. Ask for 1 to {MOST_SIDE}.")
    if not isinstance(results, Mapping) and (Path(results) / overview.FILE).exists():
        profiles = read_overview(Path(results)).profiles
    else:
        profiles = read_run(results).shared_profiles
    why = "In the columns layout the centres stay at the sites. Pass a site's folder, such as results/sites/NAME."
    return _drawn(run_plots.profiles(profiles, features), why)


def plot_evidence(results: Results) -> Plot:
    """The BIC of each number of clusters that was tried, above the lowest."""
    why = "This run compared no numbers of clusters. Only the joint method in rows does, when labels do not set them."
    return _drawn(run_plots.evidence(read_run(results)), why)


def plot_sizes(results: Results) -> Plot:
    """How many objects each site has in each cluster."""
    return run_plots.sizes(read_run(results))


def plot_traffic(results: Results) -> Plot:
    """The bytes sent in each kind of message."""
    return _drawn(run_plots.traffic(read_run(results)), "This run sent no messages.")


def plot_projection(folder: str | Path) -> Plot:
    """A sample of one site's objects on a plane, from the folder that holds its memberships.csv."""
    if isinstance(folder, Mapping):
        raise InputError("A summary holds no objects. Pass a site's folder, such as results/sites/NAME.")
    return site_plots.projection(read_overview(Path(folder)))


def plot_comparison(results: Results, score: str | None = None) -> Plot:
    """A study's means and intervals, by setting and method. `score` is its headline unless given."""
    study = _study(results)
    return _drawn(study_plots.comparison(study, _one_of(study.scores, score or study.headline)), "Every trial failed.")


def plot_differences(results: Results, score: str | None = None) -> Plot:
    """The study's own method minus each of the others, paired by repeat."""
    study = _study(results)
    plot = study_plots.differences(study, _one_of(study.scores, score or study.headline))
    return _drawn(plot, "No other method has this score. Name some under compare.")


def plot_sweep(results: Results, score: str | None = None, key: str | None = None) -> Plot:
    """A score against a swept key, by default the one with most values, in a panel for each of the others' values."""
    study = _study(results)
    if not study.swept:
        raise InputError("This study has no sweep. Use plot_comparison.")
    score = _one_of(study.scores, score or study.headline)
    key = _one_of(study.swept, key or study_plots.main_key(study))
    return _drawn(study_plots.sweep(study, [score], key), "Every trial failed.")


def _federation(results: Results) -> Run:
    run = read_run(results)
    if len(run.sites) == 1:
        raise InputError("This plot needs at least two sites, and the run had one.")
    return run


def _study(results: Results) -> Study:
    if isinstance(summary := read_summary(results), Run):
        raise InputError("These are one run's results. A study is an experiment with repeats, sweep or compare.")
    return summary


def _one_of(known: Sequence[str], name: str) -> str:
    if name not in known:
        raise InputError(f"This study has no {name!r}. It has {in_words(known, 20) or 'no results'}.")
    return name


def _drawn(plot: Plot | None, why_not: str) -> Plot:
    if plot is None:
        raise InputError(why_not)
    return plot
