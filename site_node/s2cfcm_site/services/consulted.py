"""A tool's answer for the coordinator: the means of the groups that it finds, and never the peaks themselves."""

from s2cfcm_common.protocol.messages import Consult, Prototypes
from s2cfcm_site.preparing.encoding import encode
from s2cfcm_site.preparing.filling import fill
from s2cfcm_site.preparing.sampling import sample
from s2cfcm_site.rounds.offers import refined_peaks
from s2cfcm_site.tables import Table

_INITS = {"mountain": "mountain", "search": "genetic"}
_LEAST_GROUP = 2  # even with no min_support: a group of one is its peak


def consulted(table: Table, request: Consult, min_support: float) -> Prototypes:
    encoded = encode(table, request.features, "float64")
    if encoded.missing is not None:
        fill(encoded.tiles, encoded.missing)
    points = encoded.tiles.rows(sample(encoded.tiles))
    least = max(min_support, _LEAST_GROUP)
    return refined_peaks(points, table.rows, request.peaks, least, _INITS[request.tool], request.seed)[0]
