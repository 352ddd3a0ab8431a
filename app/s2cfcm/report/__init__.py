"""The HTML report, and its plots as functions."""

from s2cfcm.report.canvas import Plot
from s2cfcm.report.plots import (
    plot_beta,
    plot_comparison,
    plot_differences,
    plot_evidence,
    plot_gains,
    plot_influence,
    plot_objective,
    plot_profiles,
    plot_projection,
    plot_sizes,
    plot_sweep,
    plot_terms,
    plot_traffic,
)
from s2cfcm.report.writing import write_report

__all__ = [
    "Plot",
    "plot_beta",
    "plot_comparison",
    "plot_differences",
    "plot_evidence",
    "plot_gains",
    "plot_influence",
    "plot_objective",
    "plot_profiles",
    "plot_projection",
    "plot_sizes",
    "plot_sweep",
    "plot_terms",
    "plot_traffic",
    "write_report",
]
