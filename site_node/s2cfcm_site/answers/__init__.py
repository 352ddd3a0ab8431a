"""The exact statistics behind each query. Only `disclosure` lets any of them out."""

from collections.abc import Callable, Mapping
from typing import Any

from numpy.typing import ArrayLike

from s2cfcm_common.protocol.messages import Question
from s2cfcm_common.queries import classes as about_classes
from s2cfcm_common.queries import describing as about_clusters
from s2cfcm_common.queries import fitting as about_fits
from s2cfcm_common.queries import preparing as about_columns
from s2cfcm_site.answers import classes, describing, finishing, fitting, induced, performance, preparing
from s2cfcm_site.answers.workspace import Workspace

_ANSWERS: dict[type, Callable[[Workspace, Any, tuple[str, ...]], Mapping[str, ArrayLike]]] = {
    about_columns.Magnitudes: preparing.magnitudes,
    about_columns.Marginals: preparing.marginals,
    about_columns.Encode: preparing.encode,
    about_classes.ClassCounts: classes.class_counts,
    about_classes.ClassNames: classes.class_names,
    about_classes.BasisMoments: classes.basis_moments,
    about_classes.Residuals: classes.residuals,
    about_classes.Validate: classes.validate,
    about_classes.SiteHits: performance.site_hits,
    about_classes.Margins: performance.margins,
    about_fits.EStep: fitting.e_step,
    about_fits.ToolGroups: fitting.tool_groups,
    about_fits.Finish: finishing.finish,
    about_fits.HeldOutCounts: performance.held_out_counts,
    about_fits.InducedStep: induced.step,
    about_fits.InducedFinish: induced.finish,
    about_clusters.Tabulate: describing.by_cluster,
    about_clusters.EventCounts: describing.by_cluster,
    about_clusters.CoxScores: describing.by_cluster,
    about_clusters.Typicality: describing.typicality,
}


def compute(workspace: Workspace, question: Question) -> Mapping[str, ArrayLike]:
    return _ANSWERS[type(question.query)](workspace, question.query, question.classes)
