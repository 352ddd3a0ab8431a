"""Secret offsets on a subgroup's Table 1 and outcomes, which last as long as its table.

The objects that a subgroup leaves out hardly blur the count of a rare level or event, and the noise of many runs
averages out. An offset goes by the subgroup and the column alone, so asking in other ways does not remove it.
"""

import math
from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from s2cfcm_common.arrays import Floats
from s2cfcm_common.names import caseless, fold
from s2cfcm_common.privacy.streams import Stream, subkey
from s2cfcm_common.queries import Query
from s2cfcm_common.queries.describing import CoxScores, EventCounts, Tabulate
from s2cfcm_site.disclosure import Disclosure


def with_offsets(values: Mapping[str, ArrayLike], query: Query, rules: Disclosure) -> Mapping[str, ArrayLike]:
    """A sum and the site's own copy of it get the same offset, or they could be averaged."""
    if not (rules.offsets and isinstance(query, Tabulate | EventCounts | CoxScores)):
        return values
    key = subkey(rules.table_key, b"offsets", str(rules.sharing).encode())
    moved = dict(values)
    for name, part in query.statistics().items():
        kind = name.removeprefix("site_")
        if not isinstance(query, Tabulate):
            draws = _draws(key, part.shape, kind, caseless(query.endpoint.column))
        elif kind == "levels":
            levels = [(own.name, level) for own in query.categories for level in (*own.levels, "\0other", "\0missing")]
            draws = np.transpose([_draws(key, part.shape[:1], caseless(own), fold(level)) for own, level in levels])
        else:
            draws = np.array([_draws(key, part.shape[1:], kind, caseless(own.name)) for own in query.numbers])
        deviation = rules.offsets * part.unit / math.sqrt(rules.sharing)
        moved[name] = np.reshape(values[name], part.shape) + deviation * draws.reshape(part.shape)
    return moved


def _draws(key: bytes, shape: tuple[int, ...], *subject: str) -> Floats:
    return Stream(subkey(key, *map(str.encode, subject))).normal(math.prod(shape)).reshape(shape)
