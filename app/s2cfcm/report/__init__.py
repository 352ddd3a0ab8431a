"""The HTML report, its plots as matplotlib figures, and tables and methods for a paper."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from s2cfcm.report.charts import Plot as Plot
    from s2cfcm.report.paper import *  # noqa: F403
    from s2cfcm.report.plots import *  # noqa: F403
    from s2cfcm.report.writing import report_html as report_html
    from s2cfcm.report.writing import write_report as write_report

_PLOTS = (
    "beta comparison differences evidence gains influence objective outcomes profiles projection sizes stability "
    "survival sweep terms traffic validation"
)
# Names load on first use, so that nothing waits for matplotlib or Jinja2 unless it draws.
_HOMES = {
    "Plot": "charts",
    **dict.fromkeys(("report_html", "write_report"), "writing"),
    **dict.fromkeys(("figures", "latex_tables", "methods_paragraph", "write_paper"), "paper"),
    **{f"plot_{name}": "plots" for name in _PLOTS.split()},
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return list(_HOMES)
