"""For a paper: tables as LaTeX, figures as PNG and PDF, and a methods paragraph."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from s2cfcm.report import classes, clusters, groups, outcomes, plots, sites
from s2cfcm.report.blocks import ReportTable
from s2cfcm.report.charts import Plot
from s2cfcm.report.latex import as_latex
from s2cfcm.report.methods import methods
from s2cfcm.report.phrases import sentences
from s2cfcm.report.records import Results, Run, StudyRecord, read_run, read_summary
from s2cfcm_common.errors import InputError
from s2cfcm_common.storage import whole_files

_MAX_CURVES = 8


def methods_paragraph(results: Results) -> str:
    """What was done, written from the run's own settings."""
    return sentences(*methods(read_run(results)))


def latex_tables(results: Results) -> dict[str, str]:
    """The tables that a run has, by name. They need the packages booktabs and graphicx."""
    run = read_run(results)
    tables: dict[str, list[ReportTable | None]] = {
        "table1": [clusters.table1(run, run.table1, "Characteristics by cluster")],
        "clusters": [clusters.sizes(run, run.totals, clusters.traits_of(run))],
        "sites": [clusters.by_site(run, range(len(run.sites))), sites.differences(run)],
        "evidence": [groups.evidence(run)],
        "stability": [groups.stability(run), groups.without_each_site(run)],
        "classes": [classes.by_class(run)],
        "outcomes": [outcomes.by_cluster(run, own) for own in run.outcomes],
        "outcomes_by_site": [outcomes.by_site(run, own) for own in run.outcomes],
        "validation": [*outcomes.beside_the_original(run)],
    }
    return {name: "\n".join(map(as_latex, filter(None, own))) for name, own in tables.items() if any(own)}


def figures(results: Results) -> dict[str, Plot]:
    """The figures for a paper that a run or study has, by name."""
    summary = read_summary(results)
    drawers: list[Callable[[Results], Plot]]
    if isinstance(summary, StudyRecord):
        drawers = [plots.plot_comparison, plots.plot_differences, plots.plot_sweep]
    else:
        drawers = [
            plots.plot_profiles,
            plots.plot_evidence,
            plots.plot_stability,
            plots.plot_outcomes,
            plots.plot_validation,
        ]
    found = {}
    for draw in drawers:
        with suppress(InputError):  # these results have no such figure
            found[draw.__name__.removeprefix("plot_")] = draw(summary)
    timed = [own.outcome for own in summary.outcomes if own.curves] if isinstance(summary, Run) else []
    for place, outcome in enumerate(timed[:_MAX_CURVES], 1):
        found["survival" if place == 1 else f"survival_{place}"] = plots.plot_survival(summary, outcome)
    return found


def paper_files(results: Results) -> dict[str, bytes]:
    """A study's tables are in its results.tex already."""
    summary = read_summary(results)
    drawn = figures(summary)
    texts = {"captions.txt": "".join(f"{name}: {plot.caption}\n\n" for name, plot in drawn.items())}
    if isinstance(summary, Run):
        texts["methods.txt"] = methods_paragraph(summary) + "\n"
        texts |= {f"{name}.tex": source for name, source in latex_tables(summary).items()}
    files = {name: text.encode(errors="replace") for name, text in texts.items()}
    for name, plot in drawn.items():
        files[f"{name}.png"] = plot.encoded("png")
        plot.set_layout_engine(None)  # the margins have been found
        files[f"{name}.pdf"] = plot.encoded("pdf")
    return files


def write_paper(results: Results, folder: str | Path) -> Path:
    """Write them all into `folder`, over any files of the same names, and return it."""
    with whole_files(Path(folder)) as draft:
        for name, content in paper_files(results).items():
            (draft / name).write_bytes(content)
    return Path(folder)
