"""All that the coordinator can ask of a site in the rows layout. Each query declares how its answer is protected.

To add one, declare it here and in federation.proto, and answer it in `s2cfcm_site.answers`.
"""

from typing import TypeAlias

from s2cfcm_common.queries.classes import BasisMoments, ClassCounts, ClassNames, Residuals, Validate
from s2cfcm_common.queries.fitting import EStep, Finish, InducedFinish, InducedStep, ToolGroups
from s2cfcm_common.queries.preparing import Encode, Label, Magnitudes, Marginals

SetUp: TypeAlias = Encode | Label
"""The queries that change a site's state, and so the answers to later ones."""
Query: TypeAlias = (
    SetUp
    | Magnitudes
    | Marginals
    | ClassCounts
    | ClassNames
    | EStep
    | BasisMoments
    | Residuals
    | Validate
    | Finish
    | InducedStep
    | InducedFinish
    | ToolGroups
)
