"""Families of sites: those whose prototypes lean away from the pooled ones in the same way."""

import math

import numpy as np

from s2cfcm_common.arrays import Floats, Integers
from s2cfcm_common.queries.algorithms import Result
from s2cfcm_coordinator.rows.differences import BEYOND_CHANCE

_GAP = 3.0  # times any cost within a family; among like sites, one merge costs up to twice the one before


def find_families(prototypes: Result) -> list[Integers]:
    """Each family's sites, by Ward's merging of them. There are two or more families, or none.

    A site that is like no other is in no family.
    """
    mass = np.maximum(prototypes["site_mass"], 0) + 1e-9
    precisions = mass**2 / (mass + prototypes.noise["site_first"] ** 2)
    shifts = np.where(mass[..., None] > 1, prototypes["site_first"] / mass[..., None], 0)
    freedom = shifts[0].size
    # Between like sites a merge's cost is χ².
    chance = freedom + BEYOND_CHANCE * math.sqrt(2 * freedom)

    members = [[site] for site in range(len(mass))]
    costs = np.array([_merging_costs(site, shifts, precisions) for site in range(len(mass))])
    highest = 0.0
    for _ in range(len(mass) - 1):
        kept, joined = divmod(int(costs.argmin()), len(mass))
        cost = float(costs[kept, joined])
        families = [np.sort(own) for own in members if len(own) > 1]
        if len(families) > 1 and cost > max(chance, _GAP * highest):
            return families
        highest = max(highest, cost)
        pair = [kept, joined]
        shifts[kept] = (precisions[pair, :, None] * shifts[pair]).sum(0) / precisions[pair].sum(0)[:, None]
        precisions[kept] += precisions[joined]
        members[kept] += members[joined]
        members[joined] = []
        costs[joined] = costs[:, joined] = np.inf
        remaining = np.isfinite(costs[kept])
        costs[kept] = costs[:, kept] = np.where(remaining, _merging_costs(kept, shifts, precisions), np.inf)
    return []


def _merging_costs(site: int, shifts: Floats, precisions: Floats) -> Floats:
    """(sites,): χ² for the difference between this site's prototypes and each other's."""
    differences = shifts - shifts[site]
    costs: Floats = (np.vecdot(differences, differences) / (1 / precisions + 1 / precisions[site])).sum(1)
    costs[site] = np.inf
    return costs
