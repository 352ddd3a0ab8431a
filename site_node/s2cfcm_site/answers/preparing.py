"""Answers about a site's columns."""

import numpy as np
from numpy.typing import ArrayLike

from s2cfcm_common.arrays import Floats
from s2cfcm_common.features import Feature, Variable, unit, width
from s2cfcm_common.kernels.compiler import in_parallel
from s2cfcm_common.kernels.ranking import power_sums
from s2cfcm_common.kernels.scaling import plain_cells
from s2cfcm_common.protocol.forms import MalformedError
from s2cfcm_common.queries.preparing import MAGNITUDES, MAX_EXPONENT, Encode, Magnitudes, Marginals
from s2cfcm_common.scratch import blocks
from s2cfcm_site.answers.workspace import Workspace
from s2cfcm_site.preparing.encoding import columns_of, level_codes, transformed
from s2cfcm_site.tables import Coded


def magnitudes(workspace: Workspace, query: Magnitudes, _: tuple[str, ...]) -> dict[str, ArrayLike]:
    table = workspace.unencoded_table()
    counts = np.zeros((len(query.names), MAGNITUDES))
    for row, column in zip(counts, columns_of(table, [Feature(name) for name in query.names]), strict=True):
        assert not isinstance(column, Coded)
        for block in blocks(table.rows):
            present = ~np.isnan(column[block])
            cells = column[block][present]
            octaves = np.clip(np.frexp(cells)[1], -MAX_EXPONENT, MAX_EXPONENT) + MAX_EXPONENT + 1
            bins = MAGNITUDES // 2 + np.sign(cells).astype(np.int64) * octaves
            row += np.bincount(bins, workspace.weights[block][present], MAGNITUDES)
    return {"counts": counts}


def marginals(workspace: Workspace, query: Marginals, _: tuple[str, ...]) -> dict[str, ArrayLike]:
    _require_one_kind(query.variables)
    table, weights = workspace.unencoded_table(), workspace.weights
    pairs = list(zip(query.variables, columns_of(table, query.variables), strict=True))
    numbers = [(variable, column) for variable, column in pairs if variable.is_number and not isinstance(column, Coded)]
    others = [(variable, column) for variable, column in pairs if not variable.is_number]

    def add_up(block: slice) -> tuple[Floats, Floats]:
        weighing = plain_cells(weights[block])
        powers = [
            power_sums(plain_cells(transformed(column[block], own)), weighing, float(own.mean), unit(own), query.clip)
            for own, column in numbers
        ]
        counts = [
            np.bincount(level_codes(column, own, block) + 1, weighing, width(own) + 1)[1:] for own, column in others
        ]
        return np.reshape(powers, (-1, 5)), np.concatenate([np.empty(0), *counts])

    powers, counts = (np.sum(parts, 0) for parts in zip(*in_parallel(add_up, blocks(table.rows)), strict=True))
    sums = dict(zip(("present", "first", "second", "third", "whole"), powers.T, strict=True))
    return {**sums, "counts": counts, "site_present": sums["present"], "site_first": sums["first"]}


def encode(workspace: Workspace, query: Encode, _: tuple[str, ...]) -> dict[str, ArrayLike]:
    kinds = [variable.is_number for variable in query.variables]
    if kinds != sorted(kinds, reverse=True):
        raise MalformedError("Encode should list its numbers first")
    _require_one_kind(query.variables)
    workspace.encode(query)
    return {}


def _require_one_kind(variables: tuple[Variable, ...]) -> None:
    """Or an object of some categories would cause an error, and so tell of itself."""
    if any(own.binary and own.categorical for own in variables):
        raise MalformedError("a variable is both binary and categorical")
