"""How much labels count."""

import math
from dataclasses import dataclass

from s2cfcm_common.settings.method import Method


@dataclass(frozen=True)
class Pull:
    own: float
    other: float


def label_noise(method: Method) -> float:
    # In many dimensions, distances differ by hundreds of nats, and a gentler pull would not hold a label.
    certain = method.layout == "rows" and method.method == "joint"
    return method.model.label_noise or (1e-200 if certain else 1e-3)


def label_pull(method: Method, supervision: float, classes: int) -> Pull:
    """α / (1 + α) times ln ū, on the clusters of an object's own class and on the others."""
    share, noise = supervision / (1 + supervision), label_noise(method)
    if classes < 2:
        return Pull(0.0, 0.0)
    return Pull(share * math.log1p(-noise), share * math.log(noise / (classes - 1)))
