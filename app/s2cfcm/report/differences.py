"""How the sites differ, for the terminal and the report."""

from s2cfcm.report.phrases import number, shortened, signed
from s2cfcm.report.records import Difference, Run

MEANING = (
    "An offset is how far a column runs above or below the federation's at one site, in its own units and in standard "
    "deviations. One that was removed is what the site's mix of clusters does not explain."
)


def coinciding(run: Run) -> str | None:
    if run.site_nmi is None or len(run.cluster_classes) == 1:
        return None
    return f"Clusters and sites have a normalised mutual information of {run.site_nmi:.2f}; at 1 they would coincide."


def largest(run: Run, most: int) -> tuple[list[str], list[list[str]]]:
    """A table's header and rows. Other units come first, since only the user can mend them."""
    order = sorted(run.differences, key=lambda own: (not own.factor, -abs(own.deviations)))
    rows = [
        [shortened(own.site), shortened(own.feature), _status(own), signed(own.offset, 2), signed(own.deviations, 2)]
        for own in order[:most]
    ]
    return ["site", "column", "", "offset", "deviations"], rows


def _status(difference: Difference) -> str:
    if difference.factor:
        return f"other units? × {number(difference.factor, 2)}"
    return "removed" if difference.removed else "in its mean"
