"""How much labels count."""

import math

from s2cfcm_common.protocol.messages import Clusters, Supervision


def supervision(weight: float, noise: float, clusters: Clusters) -> Supervision:
    """α, and a·ln ū on the clusters of an object's own class and on the others."""
    rivals, share = int(clusters.classes.max()), weight / (1 + weight)
    if not rivals:
        return Supervision(weight, 0.0, 0.0)
    return Supervision(weight, share * math.log1p(-noise), share * math.log(noise / rivals))
