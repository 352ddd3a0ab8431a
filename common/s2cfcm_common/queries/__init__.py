"""All that the coordinator can ask of a site in the rows layout. Each query declares how its answer is protected.

To add one, declare it here and in queries.proto, and answer it in `s2cfcm_site.answers`.
"""

from typing import TypeAlias

from s2cfcm_common.queries.classes import BasisMoments, ClassCounts, ClassNames, Margins, Residuals, SiteHits, Validate
from s2cfcm_common.queries.describing import CoxScores, EventCounts, Tabulate, Typicality
from s2cfcm_common.queries.fitting import EStep, Finish, HeldOutCounts, InducedFinish, InducedStep, ToolGroups
from s2cfcm_common.queries.preparing import Encode, Magnitudes, Marginals

SetUp: TypeAlias = Magnitudes | Marginals | Encode
"""The queries that lead up to a site's one change of state, after which it holds points in place of its columns."""
Query: TypeAlias = (
    SetUp
    | ClassCounts
    | ClassNames
    | EStep
    | BasisMoments
    | Residuals
    | Validate
    | SiteHits
    | Margins
    | Finish
    | HeldOutCounts
    | InducedStep
    | InducedFinish
    | ToolGroups
    | Tabulate
    | EventCounts
    | CoxScores
    | Typicality
)
