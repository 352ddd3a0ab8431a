"""Federated semi-supervised fuzzy clustering.

Start with `FuzzyCMeans` for classical fuzzy c-means, `SemiSupervisedFCM` for one table with some labels,
`S2CFCM` for one table a site, `run` for an experiment, or `Federation` for real sites.
Plots are in `s2cfcm.report`.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from s2cfcm.deployment.federation import Federation as Federation
    from s2cfcm.estimators.classical import FuzzyCMeans as FuzzyCMeans
    from s2cfcm.estimators.discriminants import DiscriminantClassifier as DiscriminantClassifier
    from s2cfcm.estimators.discriminants import ThresholdUnit as ThresholdUnit
    from s2cfcm.estimators.federated import S2CFCM as S2CFCM
    from s2cfcm.estimators.genetic_clustering import GeneticFCM as GeneticFCM
    from s2cfcm.estimators.mountain import MountainClustering as MountainClustering
    from s2cfcm.estimators.mountain import SubtractiveClustering as SubtractiveClustering
    from s2cfcm.estimators.scales import ScaleSelector as ScaleSelector
    from s2cfcm.estimators.semi_supervised import SemiSupervisedFCM as SemiSupervisedFCM
    from s2cfcm.estimators.validity import validity_indices as validity_indices
    from s2cfcm.estimators.validity import xie_beni_scorer as xie_beni_scorer
    from s2cfcm.experiments.running import run as run
    from s2cfcm.segmentation.segmenting import segment_image as segment_image
    from s2cfcm_common.errors import InputError as InputError
    from s2cfcm_common.errors import RunError as RunError

# Names load on first use, so that the command line does not wait for scikit-learn.
_HOMES = {
    "DiscriminantClassifier": "s2cfcm.estimators.discriminants",
    "Federation": "s2cfcm.deployment.federation",
    "FuzzyCMeans": "s2cfcm.estimators.classical",
    "GeneticFCM": "s2cfcm.estimators.genetic_clustering",
    "InputError": "s2cfcm_common.errors",
    "MountainClustering": "s2cfcm.estimators.mountain",
    "RunError": "s2cfcm_common.errors",
    "S2CFCM": "s2cfcm.estimators.federated",
    "ScaleSelector": "s2cfcm.estimators.scales",
    "SemiSupervisedFCM": "s2cfcm.estimators.semi_supervised",
    "SubtractiveClustering": "s2cfcm.estimators.mountain",
    "ThresholdUnit": "s2cfcm.estimators.discriminants",
    "run": "s2cfcm.experiments.running",
    "segment_image": "s2cfcm.segmentation.segmenting",
    "validity_indices": "s2cfcm.estimators.validity",
    "xie_beni_scorer": "s2cfcm.estimators.validity",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version(__name__)
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
