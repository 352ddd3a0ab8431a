"""How much labels count."""

import math

from s2cfcm_common.protocol.messages import Pull


def label_pull(strength: float, noise: float, classes: int) -> Pull:
    """a·ln ū, on the clusters of an object's own class and on the others."""
    if classes < 2:
        return Pull(0.0, 0.0)
    return Pull(strength * math.log1p(-noise), strength * math.log(noise / (classes - 1)))
