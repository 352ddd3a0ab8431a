"""Answers that fit clusters."""

import math

import numpy as np
from numpy.typing import ArrayLike

from s2cfcm_common.arrays import Floats
from s2cfcm_common.clustering.starts import peak_groups
from s2cfcm_common.kernels import estep
from s2cfcm_common.mixture import em, gaussian
from s2cfcm_common.protocol.forms import MalformedError
from s2cfcm_common.queries.fitting import EStep, ToolGroups
from s2cfcm_site.answers.workspace import Workspace
from s2cfcm_site.preparing.encoding import encode
from s2cfcm_site.preparing.imputation import impute
from s2cfcm_site.preparing.sampling import sample

_NEED_FIRST = {"first", "counts", "site_first", "site_gradient"}
_MAX_CONDITION = 1e6
_MIN_GROUP = 2  # even with no min_support: a group of one is its peak


def require_sound(workspace: Workspace, mixture: em.Mixture, classes: tuple[str, ...] = ()) -> None:
    """Refuse, whatever the table holds, a mixture under which some objects would fail or break their bounds."""
    variables = workspace.encoding.variables
    coordinates = mixture.numbers + mixture.log_rates.shape[1]
    if mixture.numbers not in (sum(own.is_number for own in variables), coordinates) or len(classes) > mixture.clusters:
        raise MalformedError("a mixture does not fit the variables or the classes")
    if workspace.rules.budget and mixture.numbers and not gaussian.is_diagonal(mixture.whitening):
        mixture.require_fit(coordinates)
        if not np.linalg.cond(mixture.whitening).max() < _MAX_CONDITION:
            raise MalformedError("a mixture's covariance is too nearly singular")


def e_step(workspace: Workspace, query: EStep, classes: tuple[str, ...]) -> dict[str, ArrayLike]:
    mixture, wanted = query.mixture, set(query.wanted)
    require_sound(workspace, mixture)
    if mixture.log_rates.size and query.categorical < sum(not own.is_number for own in workspace.encoding.variables):
        raise MalformedError("an E-step understates how many categories one object has")
    tiles, elsewhere = workspace.tiles(classes, query.objects)
    if query.displacement:
        if query.objects != "sample" or workspace.rules.budget:
            raise MalformedError("only the sample can be displaced, and not under a budget")
        tiles, elsewhere = (
            workspace.displaced(tiles, query.displacement / gaussian.diagonals(mixture.whitening)[0]),
            None,
        )
    goal = estep.SECOND if "second" in wanted else estep.FIRST if wanted & _NEED_FIRST else estep.COST
    typical, bound = query.typical_cost, query.cost_bound
    cost_range = typical - bound, typical + bound
    found = em.e_step(tiles, mixture, query.pull if classes else 0.0, goal, cost_range, elsewhere, query.products)
    assert found.surprise is not None
    values: dict[str, ArrayLike] = {
        **vars(found.moments),
        "cost": found.cost,
        "counts": found.counts,
        "surprise": found.surprise,
        "site_mass": found.moments.mass,
        "site_first": found.moments.first,
        "site_surprise": found.surprise.sum(),
    }
    if "site_gradient" in wanted:
        values["site_gradient"] = _offset_gradient(mixture.whitening, found.moments.first)
    return values


def _offset_gradient(whitening: Floats, first: Floats) -> Floats:
    """The gradient of the log-likelihood in the site's offsets, whitened by the clusters' mean precision."""
    gradient = gaussian.apply(gaussian.transposed(whitening), first).sum(0, keepdims=True)
    whitened: Floats = gaussian.apply(gaussian.whitening_of(gaussian.mean_precision(whitening)), gradient)[0]
    return whitened


def tool_groups(workspace: Workspace, query: ToolGroups, _: tuple[str, ...]) -> dict[str, ArrayLike]:
    """The groups around a tool's peaks, and never the peaks themselves, which are records."""
    encoded = encode(workspace.unencoded_table(), query.features, "float64")
    if encoded.missing is not None:
        impute(encoded.tiles, encoded.missing)
    chosen = sample(encoded.tiles)
    points, least = encoded.tiles.rows(chosen), max(math.ceil(workspace.rules.min_support), _MIN_GROUP)
    groups = peak_groups(points, max(1, min(query.groups, len(points) // (2 * least))), least, query.init, query.seed)
    members = (groups == np.arange(query.groups)[:, None]) * workspace.weights[chosen] * (len(points) >= least)
    members *= encoded.tiles.objects / len(points)
    return {"site_mass": members.sum(1), "site_first": members @ points}
