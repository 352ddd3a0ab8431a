"""Federated semi-supervised fuzzy clustering."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from s2cfcm.estimators.classical import FuzzyCMeans as FuzzyCMeans
    from s2cfcm.estimators.federated import S2CFCM as S2CFCM
    from s2cfcm.estimators.semi_supervised import SemiSupervisedFCM as SemiSupervisedFCM
    from s2cfcm.experiments.running import run as run
    from s2cfcm_common.errors import InputError as InputError
    from s2cfcm_common.errors import RunError as RunError

# Names load on first use, so that the command line does not wait for scikit-learn.
_HOMES = {
    "FuzzyCMeans": "s2cfcm.estimators.classical",
    "InputError": "s2cfcm_common.errors",
    "RunError": "s2cfcm_common.errors",
    "S2CFCM": "s2cfcm.estimators.federated",
    "SemiSupervisedFCM": "s2cfcm.estimators.semi_supervised",
    "run": "s2cfcm.experiments.running",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
